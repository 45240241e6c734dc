#include <algorithm>

#include <fmt/format.h>

#include <backcheck/harness/sparse_argument.hpp>

#include "files/pattern_formats.hpp"
#include "files/text_file.hpp"

namespace backcheck::harness {
namespace {

bool next_content(TextFile& file) {
  while (file.next_line()) {
    if (!is_comment(file.lines().line())) return true;
  }
  return false;
}

/// The next line, as exactly `count` integers. A list of none may have no line.
std::vector<std::int64_t> read_integers(TextFile& file, std::int64_t count, std::string_view what) {
  if (count == 0) return {};
  constexpr std::int64_t kBytesPerInteger = 32;
  file.allow_lines_of(kMostLineBytes + kBytesPerInteger * count);
  const Lines& lines = file.lines();
  if (!next_content(file)) throw lines.file_error(fmt::format("ends before its {}", what));

  const auto separates = [](char c) { return is_blank(c) || c == ',' || c == ';' || c == '"'; };
  const std::string_view line = lines.line();
  std::vector<std::int64_t> numbers;
  numbers.reserve(std::min(count, std::ssize(line) / 2 + 1));
  std::int64_t found = 0;
  for (const char* end = line.begin();;) {
    const char* begin = std::find_if_not(end, line.end(), separates);
    if (begin == line.end()) break;
    end = std::find_if(begin, line.end(), separates);
    const std::uint64_t number = parse_whole({begin, end}).value_or(UINT64_MAX);
    if (number > kMostSide) {
      throw lines.error(fmt::format("expected {} from 0 to {}, got '{}'", what, kMostSide,
                                    excerpt({begin, end})));
    }
    if (++found <= count) numbers.push_back(static_cast<std::int64_t>(number));
  }
  if (found != count) throw lines.error(fmt::format("expected {} {}, got {}", count, what, found));
  return numbers;
}

/// Puts the line before what `check` throws.
template <class Check>
void on_this_line(const Lines& lines, const Check& check) {
  try {
    check();
  } catch (const InvalidArgument& error) {
    throw lines.error(error.what());
  }
}

}  // namespace

Pattern read_smtx(TextFile& file) {
  const Lines& lines = file.lines();
  const auto sizes = read_integers(file, 3, "sizes (rows, columns and entries)");
  Pattern pattern{
      .rows = sizes[0], .cols = sizes[1], .format = "smtx", .assumptions = {"every value is 1"}};

  const auto offsets = read_integers(file, pattern.rows + 1, "row offsets");
  on_this_line(lines, [&] { require_offsets("row offsets", offsets, sizes[2]); });
  pattern.col = read_integers(file, sizes[2], "column indices");
  on_this_line(lines, [&] { require_in_range("column indices", pattern.col, pattern.cols); });
  if (next_content(file)) throw lines.error("expected the file to end after the column indices");

  pattern.row.reserve(pattern.col.size());
  for (std::int64_t row = 0; row < pattern.rows; ++row) pattern.row.resize(offsets[row + 1], row);
  return pattern;
}

}  // namespace backcheck::harness
