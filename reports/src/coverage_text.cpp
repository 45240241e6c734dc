#include "coverage_text.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/reports/render.hpp>

namespace backcheck::reports {
namespace {

Coverage over_all_types(const std::map<std::string, Coverage>& by_type) {
  Coverage all;
  for (const auto& [dtype, coverage] : by_type) all += coverage;
  return all;
}

/// What `offered` has beyond `judged`. A size must be over `margin` times the largest judged.
std::vector<std::string> beyond(const Coverage& judged, const Coverage& offered, int margin) {
  std::vector<std::string> phrases;
  for (auto [name, values] : offered.settings) {
    if (const auto had = judged.settings.find(name); had != judged.settings.end()) {
      std::erase_if(values,
                    [&](const auto& value) { return std::ranges::count(had->second, value) > 0; });
    }
    if (!values.empty()) phrases.push_back(fmt::format("{}={}", name, fmt::join(values, ",")));
  }
  for (const auto& [name, range] : offered.sizes) {
    const auto had = judged.sizes.find(name);
    if (had == judged.sizes.end()) continue;
    const auto [least, most] = had->second;
    if (range[0] < least / margin) phrases.push_back(name + " below " + with_commas(least));
    if (range[1] / margin > most) phrases.push_back(name + " above " + with_commas(most));
  }
  return phrases;
}

}  // namespace

std::vector<std::string> sizes_judged(const Verification& v) {
  std::vector<std::string> phrases;
  for (const auto& [name, range] : over_all_types(v.judged).sizes) {
    phrases.push_back(name + " " + with_commas(range[0]) +
                      (range[1] > range[0] ? " to " + with_commas(range[1]) : ""));
  }
  return phrases;
}

std::vector<std::string> never_judged(const Verification& v) {
  std::vector<std::string> phrases;
  Coverage declined;
  for (const auto& [dtype, coverage] : v.declined) {
    if (v.judged.contains(dtype)) {
      declined += coverage;
    } else {
      phrases.push_back(dtype);
    }
  }
  const Coverage judged = over_all_types(v.judged);
  std::ranges::move(beyond(judged, declined, 1), std::back_inserter(phrases));
  for (const auto& [dtype, own] : v.judged) {
    const auto refused = v.declined.find(dtype);
    if (refused == v.declined.end()) continue;
    // What other types were judged on, and this one was offered. Sizes differ by chance too.
    Coverage elsewhere = refused->second;
    for (auto& [name, values] : elsewhere.settings) {
      const auto had = judged.settings.find(name);
      std::erase_if(values, [&](const auto& value) {
        return had == judged.settings.end() || std::ranges::count(had->second, value) == 0;
      });
    }
    for (auto& [name, range] : elsewhere.sizes) {
      const auto had = judged.sizes.find(name);
      if (had != judged.sizes.end())
        range = {std::max(range[0], had->second[0]), std::min(range[1], had->second[1])};
    }
    for (const std::string& phrase : beyond(own, elsewhere, 4)) {
      phrases.push_back(fmt::format("{} in {}", phrase, dtype));
    }
  }
  return phrases;
}

}  // namespace backcheck::reports
