// The parts of a line of text, and the numbers in them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace backcheck::harness {

using Fields = std::vector<std::string_view>;

/// As a separator: any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
std::string_view trimmed(std::string_view text);

/// Whether the whole line is one.
bool is_comment(std::string_view line);

/// A tab, a semicolon, a comma or a bar, in that order of rank, or else kBlanks.
char separator_of(std::string_view line);

/// Quotes around a field go, and so does a comment at the end. A {dictionary} is one field. Empty
/// fields at the end, which spreadsheets add, go until `least` are left; if all are empty, all go.
void split_fields(std::string_view line, char separator, Fields& fields, std::size_t least = 0);

/// These take the whole of `text` or nothing. A real may have a Fortran exponent, as in 1.5D3.
std::optional<double> parse_real(std::string_view text);
/// Not negative. It may be written as a real, as numpy.savetxt does, if that cost it no digits.
std::optional<std::uint64_t> parse_whole(std::string_view text);

/// The start of a file's text for a message, with any byte that might not show written as \xNN.
std::string excerpt(std::string_view text);

}  // namespace backcheck::harness
