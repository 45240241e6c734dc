#include <fmt/format.h>

#include <backcheck/core/detail/checks.hpp>

#include "files/archive.hpp"
#include "files/npy.hpp"
#include "files/pattern_formats.hpp"
#include "files/text_file.hpp"

namespace backcheck::harness {
namespace {

/// Moves to a Matrix Market banner, if one lies just below a title.
bool find_banner(Lines& lines) {
  constexpr int kMostTitleLines = 20;
  Lines ahead = lines;
  for (int i = 0; i <= kMostTitleLines && ahead.next(); ++i) {
    if (!is_matrix_market_banner(ahead.line())) continue;
    lines = ahead;
    return true;
  }
  return false;
}

Pattern read_text(const std::filesystem::path& path) {
  TextFile file(path);
  Lines& lines = file.lines();
  std::string comment;
  for (;; comment = lines.line()) {
    if (!file.next_line()) {
      throw lines.file_error(comment.empty() ? "is empty" : "has comments but no entries");
    }
    if (is_matrix_market_banner(lines.line())) return read_matrix_market(file);
    if (!is_comment(lines.line())) break;
  }
  if (const std::string_view line = trimmed(lines.line());
      line == "{" || line.starts_with("{\"") || line.starts_with("[{")) {
    throw lines.error("this is JSON, which is not read as a graph or a matrix");
  }
  lines.put_back();
  // Read as edges, these two could give a wrong graph without a word.
  const auto has_ending = [name = detail::lower_case(path.string())](const std::string& ending) {
    return name.ends_with(ending) || name.ends_with(ending + ".gz");
  };
  if (has_ending(".smtx")) return read_smtx(file);
  file.look_ahead();
  if (find_banner(lines)) return read_matrix_market(file);
  if (!has_ending(".mtx")) return read_edge_list(file, comment);
  lines.next();
  throw lines.error("expected a %%MatrixMarket banner before this");
}

}  // namespace

Pattern read_any_pattern(const std::filesystem::path& path) {
  if (is_archive(path)) return naming(path, [&] { return pattern_of_archive(Archive(path)); });
  if (!is_npy(path)) return read_text(path);
  return naming(path, [&] { return pattern_of_array(numbers_of("the array", read_npy(path))); });
}

std::string why_too_sparse(const Pattern& pattern) {
  const std::int64_t most = kInputSide.given(pattern.entries());
  if (pattern.rows <= most && pattern.cols <= most) return "";
  return fmt::format(
      "{} by {} is too large to make cases on: with {} entries, the limit is {} rows or columns",
      pattern.rows, pattern.cols, pattern.entries(), most);
}

Pattern read_pattern(const std::filesystem::path& path) {
  Pattern pattern = read_any_pattern(path);
  const std::string obstacle = why_too_sparse(pattern);
  if (!obstacle.empty()) throw InvalidArgument(path.string() + ": " + obstacle);
  return pattern;
}

}  // namespace backcheck::harness
