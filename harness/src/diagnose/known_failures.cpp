#include <fstream>

#include <fmt/format.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/known_failures.hpp>

#include "diagnose/traits.hpp"

namespace backcheck::harness {
namespace {

constexpr std::string_view kBetween = " on ";
constexpr std::string_view kCheck = "check=";

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

KnownFault parse_line(std::string_view line, const Registry& registry) {
  // An implementation's name may hold a colon, as in module:function.
  const std::size_t colon = std::min(line.find(": "), line.size() - (line.ends_with(':') ? 1 : 0));
  const std::string_view subject = line.substr(0, colon);
  const std::size_t between = subject.find(kBetween);
  if (between == std::string_view::npos) {
    throw InvalidArgument("entry", "OPERATOR on IMPLEMENTATION: CONDITION; CONDITION",
                          "'" + std::string(line) + "'");
  }
  const Operator& op = registry.find_operator(trimmed(subject.substr(0, between)));
  KnownFault fault{op.name, std::string(trimmed(subject.substr(between + kBetween.size())))};
  for (std::size_t begin = colon + 1; begin < line.size();) {
    const std::size_t end = std::min(line.find(';', begin), line.size());
    const std::string_view text = trimmed(line.substr(begin, end - begin));
    if (text.starts_with(kCheck)) {
      fault.check = text.substr(kCheck.size());
    } else if (!text.empty()) {
      fault.conditions.push_back(Condition::parse(op, text).text());
    }
    begin = end + 1;
  }
  return fault;
}

}  // namespace

std::vector<KnownFault> read_known_failures(const std::filesystem::path& path,
                                            const Registry& registry) {
  std::ifstream file(path);
  if (!file || std::filesystem::is_directory(path)) {
    throw InvalidArgument(path.string() + ": cannot be read");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::vector<KnownFault> faults;
  std::string text;
  for (int number = 1; std::getline(file, text); ++number) {
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    const std::string_view line = trimmed(std::string_view(text).substr(0, text.find('#')));
    if (line.empty()) continue;
    const std::string place = fmt::format("{}:{}", path.string(), number);
    try {
      faults.push_back(parse_line(line, registry));
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(place + ": " + error.what());
    }
    faults.back().label = fmt::format("{} ({})", place, trimmed(text));
  }
  return faults;
}

}  // namespace backcheck::harness
