// Numbers as comparisons and reports show them.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include <backcheck/reports/render.hpp>

namespace backcheck::reports {

inline std::string in_digits(double value, int digits) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr};
}

/// To this many significant digits, so that it is short in JSON.
inline double rounded(double value, int digits) {
  const std::string text = in_digits(value, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// The least of the peers' medians.
std::optional<double> best_peer_us(const Measurement& measurement);

/// Three significant digits, or a whole number with commas.
inline std::string figure(double value) {
  const double size = std::abs(value);
  return size >= 999.5 && size < 1e9 ? with_commas(std::llround(value)) : in_digits(value, 3);
}

}  // namespace backcheck::reports
