#include "files/fields.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace backcheck::harness {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

std::string_view unquoted(std::string_view field) {
  const bool is_quoted =
      field.size() >= 2 && field.front() == field.back() && (field[0] == '"' || field[0] == '\'');
  return is_quoted ? trimmed(field.substr(1, field.size() - 2)) : field;
}

bool is_comment_mark(char c) { return c == '#' || c == '%'; }

/// Where the quotes or braces that open at `at` close. A doubled quote stands for itself.
std::size_t closing(std::string_view line, std::size_t at) {
  if (line[at] == '{') return line.find('}', at);
  at = line.find('"', at + 1);
  while (at != kNone && line.substr(at).starts_with("\"\"")) at = line.find('"', at + 2);
  return at;
}

/// A name may hold a mark, as in "Issue #7", unless blanks end it.
bool starts_comment(std::string_view line, std::size_t at, char separator) {
  if (!is_comment_mark(line[at]) || at == 0 || !is_blank(line[at - 1])) return false;
  while (at > 0 && is_blank(line[at - 1])) --at;
  return separator == kBlanks || at == 0 || is_digit(line[at - 1]);
}

template <class Number>
std::from_chars_result read_number(std::string_view text, Number& value) {
  const bool has_plus = text.size() > 1 && text[0] == '+' && text[1] != '-';
  return std::from_chars(text.begin() + (has_plus ? 1 : 0), text.end(), value);
}

/// The same number with an `e`, if `exponent` is one of Fortran's: D3, Q3, or -100 with no letter.
std::optional<std::string> with_plain_exponent(std::string_view mantissa,
                                               std::string_view exponent) {
  const bool has_letter = std::string_view("dDqQ").find(exponent[0]) != kNone;
  const bool is_bare = (exponent[0] == '-' || exponent[0] == '+') && exponent.size() == 4 &&
                       mantissa.find('.') != kNone;
  if (!has_letter && !is_bare) return std::nullopt;
  return std::string(mantissa).append("e").append(exponent.substr(has_letter ? 1 : 0));
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

bool is_comment(std::string_view line) {
  line = trimmed(line);
  if (line.starts_with('#')) {
    // A spreadsheet's error in the first cell must not make its line vanish.
    constexpr std::array kErrors{"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                 "#NAME?", "#NUM!",   "#NULL!"};
    return std::ranges::none_of(kErrors,
                                [&](const char* error) { return line.starts_with(error); });
  }
  // Spreadsheets put quotes around a comment that holds their separator.
  if (line.starts_with("\"# ") || line.starts_with("\"%")) return true;
  return line.starts_with('%') || line.starts_with("//") || line.starts_with("```");
}

char separator_of(std::string_view line) {
  constexpr std::string_view kRanked = "\t;,|";
  std::size_t best = kNone;
  line = trimmed(line);
  for (std::size_t at = 0; at < line.size() && !starts_comment(line, at, kBlanks); ++at) {
    if (line[at] == '"' || line[at] == '{') {
      at = closing(line, at);
      if (at == kNone) break;
    }
    const bool only_pads = line[at] == '\t' && kRanked.find(line[at - 1], 1) != kNone;
    if (!only_pads) best = std::min(best, kRanked.find(line[at]));
  }
  return best == kNone ? kBlanks : kRanked[best];
}

void split_fields(std::string_view line, char separator, Fields& fields, std::size_t least) {
  fields.clear();
  const auto separates = [&](char c) {
    return separator == kBlanks ? is_blank(c) : c == separator;
  };
  bool may_close = true;
  for (std::size_t begin = 0; begin <= line.size();) {
    std::size_t end = begin;
    while (end < line.size() && is_blank(line[end]) && !separates(line[end])) ++end;
    if (may_close && end < line.size() && (line[end] == '"' || line[end] == '{')) {
      const std::size_t close = closing(line, end);
      may_close = close != kNone;
      if (may_close) end = close;
    }
    while (end < line.size() && !separates(line[end]) && !starts_comment(line, end, separator)) {
      ++end;
    }
    if (end < line.size() && !separates(line[end])) line = line.substr(0, end);
    if (separator != kBlanks || end > begin) {
      fields.push_back(unquoted(trimmed(line.substr(begin, end - begin))));
    }
    begin = end + 1;
  }
  if (std::ranges::all_of(fields, &std::string_view::empty)) fields.clear();
  while (fields.size() > least && fields.back().empty()) fields.pop_back();
}

std::optional<double> parse_real(std::string_view text) {
  double value = 0;
  const auto [end, error] = read_number(text, value);
  if (error == std::errc::invalid_argument) return std::nullopt;
  if (end == text.end()) {
    // Past the range, round to 0 or to infinity as any reader of doubles does.
    return error == std::errc() ? value : std::strtod(std::string(text).c_str(), nullptr);
  }
  const auto plain = with_plain_exponent({text.begin(), end}, {end, text.end()});
  return plain ? parse_real(*plain) : std::nullopt;
}

std::optional<std::uint64_t> parse_whole(std::string_view text) {
  std::uint64_t whole = 0;
  const auto [end, error] = read_number(text, whole);
  if (error == std::errc() && end == text.end()) return whole;
  // From 10^11 on, spreadsheets save six digits, as in 1.23457E+11.
  constexpr std::size_t kEveryDigit = 18;
  const double limit = text.size() >= kEveryDigit ? 0x1p53 : 1e11;
  const double real = parse_real(text).value_or(-1);
  if (real >= 0 && real < limit && real == std::floor(real))
    return static_cast<std::uint64_t>(real);
  return std::nullopt;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kShown = 60;
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string shown;
  for (const unsigned char c : text.substr(0, kShown)) {
    if (c == '\t' || (c >= ' ' && c <= '~')) {
      shown += static_cast<char>(c);
    } else {
      shown.append({'\\', 'x', kHex[c >> 4], kHex[c & 15]});
    }
  }
  return text.size() > kShown ? shown + "..." : shown;
}

}  // namespace backcheck::harness
