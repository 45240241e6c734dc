#include "files/decimal.hpp"

#include <cmath>
#include <sstream>

#include <gtest/gtest.h>

#include <backcheck/harness/draw.hpp>

namespace backcheck::harness::decimal {
namespace {

/// With nothing after the number, and with enough for a whole word to be read.
constexpr std::array kEndings{"\n", " 12345678\n"};

void expect_as_from_chars(const std::string& number) {
  for (const char* ending : kEndings) {
    const std::string text = number + ending;
    const char* at = text.data();
    const char* const end = at + text.size();
    double expected = 0;
    const auto [stop, error] = std::from_chars(at, end, expected);
    double value = 0;
    ASSERT_EQ(pass_real(at, end, value), error == std::errc()) << number;
    if (error != std::errc()) continue;
    ASSERT_EQ(at, stop) << number;
    ASSERT_EQ(std::bit_cast<std::uint64_t>(value), std::bit_cast<std::uint64_t>(expected))
        << number;
  }
}

TEST(Decimal, AWholeNumberOfAnyLengthStopsAtAnyOtherByte) {
  const std::string digits = "98076543210918273645";
  for (std::size_t length = 0; length <= digits.size(); ++length) {
    for (int byte = 0; byte < 256; ++byte) {
      if (is_digit(static_cast<char>(byte))) continue;
      for (const char* ending : kEndings) {
        const std::string text = digits.substr(0, length) + static_cast<char>(byte) + ending;
        const char* at = text.data();
        std::uint64_t number = 0;
        const bool fits = length > 0 && length < digits.size();
        ASSERT_EQ(pass_whole(at, text.data() + text.size(), number), fits) << text;
        if (!fits) continue;
        ASSERT_EQ(at, text.data() + length) << text;
        ASSERT_EQ(number, std::stoull(digits.substr(0, length))) << text;
      }
    }
  }
}

TEST(Decimal, OddRealsAreReadAsFromCharsReadsThem) {
  for (const char* number : {"",
                             "-",
                             ".",
                             "-.",
                             "1.",
                             ".5",
                             "-0",
                             "-0.0e5",
                             "+1",
                             "1e",
                             "1e+",
                             "1e-",
                             "1e5x",
                             "1E+05",
                             "1e005",
                             "1e27",
                             "1e28",
                             "1e-27",
                             "1e-28",
                             "1e400",
                             "1e-400",
                             "inf",
                             "-inf",
                             "1.5D3",
                             "1..2",
                             "9007199254740993",
                             "9999999999999999999",
                             "99999999999999999999",
                             "0.1234567890123456789"}) {
    expect_as_from_chars(number);
  }
}

// Just beside halfway between two doubles, a first rounding to 64 bits lands on it.
TEST(Decimal, RealsNearHalfwayAreRoundedOnce) {
  Draw draw(1, "halfway");
  for (int i = 0; i < 20'000; ++i) {
    const auto significand = static_cast<long double>((draw.bits() >> 10) | 1 | 1ULL << 53);
    std::ostringstream text;
    text.precision(i % 2 == 0 ? kDigitsThatFit : 1 + draw.below(kDigitsThatFit));
    text << std::ldexp(i % 3 == 0 ? -significand : significand,
                       static_cast<int>(draw.below(160)) - 110);
    expect_as_from_chars(text.str());
  }
}

}  // namespace
}  // namespace backcheck::harness::decimal
