#include <algorithm>
#include <mutex>
#include <ostream>
#include <set>

#include <fmt/format.h>

#include <backcheck/harness/inspection.hpp>

#include "files/archive.hpp"
#include "files/hosted_case.hpp"
#include "files/npy.hpp"
#include "files/pattern_formats.hpp"

namespace backcheck::harness {
namespace {

/// Goes by the arrays' names, and unpacks none.
bool holds_case(const Archive& archive, const Registry& registry) {
  if (archive.contains("operator")) return true;
  // A graph may come with its nodes' features, as x.
  if (archive.contains("edge_index")) return false;
  return std::ranges::any_of(registry.operators(), [&](const Operator* op) {
    return archive.contains(op->inputs.front().name);
  });
}

}  // namespace

std::variant<Pattern, SavedCase> read_pattern_or_case(const std::filesystem::path& path,
                                                      const Registry& registry) {
  const auto is_hosted = [&] {
    const Archive archive(path);
    return archive.contains("conduct.signature") || archive.contains("check.signature");
  };
  if (is_archive(path) && naming(path, is_hosted)) {
    const Arrays arrays = read_npz(path);
    const auto op = naming(path, [&] { return described_operator(arrays); });
    SavedCase saved = read_case(path, registry, op.get());
    saved.described = op;
    return saved;
  }
  if (is_archive(path) && naming(path, [&] { return holds_case(Archive(path), registry); })) {
    return read_case(path, registry);
  }
  Pattern pattern = read_any_pattern(path);
  std::string obstacle = why_too_sparse(pattern);
  if (!obstacle.empty()) pattern.assumptions.push_back(std::move(obstacle));
  return pattern;
}

std::string describe_reading(const std::filesystem::path& path, const Pattern& pattern) {
  std::string text = fmt::format("{}: {}, {} by {}, {} entries\n", path.string(), pattern.format,
                                 pattern.rows, pattern.cols, pattern.entries());
  for (const std::string& assumption : pattern.assumptions) {
    text += fmt::format("  assumed: {}\n", assumption);
  }
  return text;
}

Pattern read_pattern_aloud(const std::filesystem::path& path, std::ostream& out) {
  Pattern pattern = read_pattern(path);
  // A suite's file is read again for each workload and each type.
  static std::mutex mutex;
  static std::set<std::string> described;
  const std::scoped_lock lock(mutex);
  const auto [text, is_new] = described.insert(describe_reading(path, pattern));
  if (is_new) out << *text << std::flush;
  return pattern;
}

}  // namespace backcheck::harness
