#pragma once

#include <array>

#include <backcheck/core/error.hpp>

#include "files/decimal.hpp"
#include "files/fields.hpp"

namespace backcheck::harness {

/// What nearly every line of a large file is: two whole numbers, a real, or both.
struct PlainLine {
  bool has_ids;
  bool has_value;
  char separator;
  std::array<std::uint64_t, 2> ids{};
  double value = 1;
};

/// A place in some lines of a file. It owns nothing, and a copy can look ahead.
class Lines {
 public:
  /// `text` is empty or ends with a line end, and follows `number` other lines.
  Lines(std::string_view file_name, std::string_view text, std::int64_t number, std::size_t longest)
      : file_name_(file_name), rest_(text), number_(number), longest_(longest) {}

  /// Moves to the next line that is not blank; false at the end. Throws InvalidArgument for one
  /// that is too long or is not text.
  bool next();
  /// Goes back to just before this line.
  void put_back();

  /// A quick way to take the next line, which declines any that is not of the plain form.
  [[gnu::always_inline]] bool next_plain(PlainLine& plain) {
    if (rest_.empty()) return false;
    const char separator = plain.separator;
    const char* const end = rest_.end();
    const char* at = past_padding(rest_.begin(), separator);
    if (plain.has_ids) {
      if (!decimal::pass_whole(at, end, plain.ids[0]) || !pass_gap(at, separator) ||
          !decimal::pass_whole(at, end, plain.ids[1])) {
        return false;
      }
      if (plain.has_value && !pass_gap(at, separator)) return false;
    }
    if (plain.has_value && !decimal::pass_real(at, end, plain.value)) return false;
    if (*at != '\n') {
      at = past_padding(at, separator);
      if (!ends_line(*at)) return false;
    }
    const std::size_t length = at - rest_.begin();
    if (length > longest_) return false;
    take(length);
    return true;
  }

  std::string_view line() const { return line_; }
  std::int64_t number() const { return number_; }
  std::string_view rest() const { return rest_; }

  /// Names the file, the line and its text.
  InvalidArgument error(std::string_view problem) const;
  /// Names the file alone.
  InvalidArgument file_error(std::string_view problem) const;

  static bool ends_line(char c) { return c == '\n' || c == '\r'; }

 private:
  static const char* past_padding(const char* at, char separator) {
    if (*at > ' ') return at;
    while (*at == ' ' || (*at == '\t' && separator != '\t')) ++at;
    return at;
  }
  [[gnu::always_inline]] static bool pass_gap(const char*& at, char separator) {
    if (*at == separator && at[1] > ' ') [[likely]] {
      ++at;
      return true;
    }
    const char* start = at;
    at = past_padding(at, separator);
    if (separator == kBlanks) return at > start;
    if (*at != separator) return false;
    at = past_padding(at + 1, separator);
    return true;
  }
  void take(std::size_t length) {
    const bool is_crlf =
        rest_[length] == '\r' && length + 1 < rest_.size() && rest_[length + 1] == '\n';
    line_ = {rest_.begin(), rest_.begin() + length};
    rest_.remove_prefix(length + (is_crlf ? 2 : 1));
    ++number_;
  }

  std::string_view file_name_;
  std::string_view rest_;
  std::string_view line_;
  std::int64_t number_;
  std::size_t longest_;
};

}  // namespace backcheck::harness
