#include <array>
#include <numeric>

#include <gmock/gmock.h>

#include <backcheck/harness/limits.hpp>

#include "pattern_reading.hpp"

namespace backcheck::harness {
namespace {

using ::testing::HasSubstr;

std::string market(const std::string& rest) { return reading("%%MatrixMarket matrix " + rest); }

TEST(Smtx, IsThreeLinesOfCsr) {
  EXPECT_EQ(reading("3, 4, 3\r\n0 2 2 3 \r\n3 0 1 \r\n", "a.smtx"), "3x4 0,3=1 0,0=1 2,1=1");
  EXPECT_EQ(reading("1, 4, 0\n0 0\n", "a.smtx"), "1x4");
  EXPECT_THAT(reading("2, 4, 1\n0 1\n3\n", "a.smtx"), HasSubstr("line 2: expected 3 row offsets"));
  EXPECT_THAT(reading("2, 4, 1\n0 2 1\n3\n", "a.smtx"),
              HasSubstr("line 2: row offsets[2]: expected"));
  EXPECT_THAT(reading("1, 4, 1\n0 1\n4\n", "a.smtx"),
              HasSubstr("line 3: column indices[0]: expected"));
  EXPECT_THAT(reading("1, 4, 1\n0 1\n", "a.smtx"), HasSubstr("ends before its column indices"));
}

TEST(MatrixMarket, ExpandsSymmetriesAndKeepsRepeats) {
  EXPECT_EQ(market("coordinate real general\n2 3 2\n1 3 4\n1 3 0\n"), "2x3 0,2=4 0,2=0");
  EXPECT_EQ(market("coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n"), "2x2 0,0=1 1,0=1 0,1=1");
  EXPECT_EQ(market("array integer skew-symmetric\n2 2\n7\n"), "2x2 1,0=7 0,1=-7");
  EXPECT_EQ(market("array real general\n2 2\n1\n2\n3\n4\n"), "2x2 0,0=1 1,0=2 0,1=3 1,1=4");
}

TEST(MatrixMarket, ReadsTheSameHoweverItWasSaved) {
  for (const char* text :
       {"My matrix\n\n%%matrixmarket MATRIX Coordinate REAL General\n2 3 1\n1 3 0.25D+01 % last",
        "%%MatrixMarket,matrix,coordinate,real,general\n\"% a, b\",,,,\n2,3,1,,\n1,3,2.5,,\n",
        "%%MatrixMarket matrix coordinate double general\r2;3;1\r# c\r\"1\";\"3\";\"+2.5\"\r",
        "%MatrixMarket\tmatrix coordinate real general\n2\t3\t1\n1.0e+00\t\t3.0 25e-1\n"}) {
    EXPECT_EQ(reading(text, "a.mtx"), "2x3 0,2=2.5") << text;
  }
}

TEST(MatrixMarket, ABrokenFileIsNamedWithItsLine) {
  const std::string general = "coordinate real general\n";
  EXPECT_THAT(market(general + "2 2 1\n3 1 1\n"), HasSubstr("line 3: expected a row, from 1 to 2"));
  EXPECT_THAT(market(general + "2 2 1\n1 0 1\n"), HasSubstr("line 3: expected a column"));
  EXPECT_THAT(market(general + "2 2 1\n1 1 one\n"), HasSubstr("line 3: the value is not a number"));
  EXPECT_THAT(market(general + "2 2 1\n1 1 1\n2 2 1\n"), HasSubstr("line 4: more entries"));
  EXPECT_THAT(market(general + "2 2 2000000000\n1 1 1\n"), HasSubstr("ends at line 3 after 1"));
  EXPECT_THAT(market("coordinate real skew-symmetric\n2 2 1\n1 1 5\n"),
              HasSubstr("line 3: a skew-symmetric matrix has only zeros"));
  EXPECT_THAT(market("array real general\n1 1\n2,5\n"), HasSubstr("line 3: expected one value"));
  EXPECT_THAT(market("coordinate complex general\n"), HasSubstr("line 1: complex values"));
  EXPECT_THAT(reading("2 2 1\n1 1 1\n", "a.mtx"), HasSubstr("line 1: expected a %%MatrixMarket"));
}

/// Enough lines for several blocks, the first `padding` bytes longer than the rest.
std::string many_entries(int count, const std::string& line_end, int padding = 0) {
  std::string text(padding, ' ');
  for (int k = 0; k < count; ++k) text += std::to_string(k % 9 + 1) + " 1.0" + line_end;
  return text;
}

TEST(LargeText, KeepsItsOrderAndItsLineNumbersAcrossBlocks) {
  constexpr int kCount = 150'000;
  const std::string banner = "%%MatrixMarket matrix coordinate pattern general\n9 1 ";
  const testing::ScratchFolder folder;
  const Pattern p =
      read_pattern(folder.write("a.mtx", banner + "150000\n" + many_entries(kCount, "\r")));
  ASSERT_EQ(p.entries(), kCount);
  for (int k = 0; k < kCount; ++k) ASSERT_EQ(p.row[k], k % 9) << k;
  EXPECT_THAT(reading(banner + "149000\n" + many_entries(kCount, "\n") + "x\n"),
              HasSubstr("line 149003: more entries"));
  // The padding makes the first block end between a CR and its LF.
  EXPECT_THAT(reading(many_entries(kCount, "\r\n", 3) + "x\n" + many_entries(kCount, "\n") + "y"),
              HasSubstr("line 150001: expected 2 fields"));
}

TEST(LargeText, MayOpenWithBlocksOfCommentsOrHaveLinesLongerThanOne) {
  const std::string comment = "%" + std::string(kMostLineBytes - 1, '-') + "\n";
  EXPECT_EQ(reading(comment + "to from\n1 0\n"), "2x2 0,1=1");
  EXPECT_THAT(reading("0 1\n%" + comment), HasSubstr("line 2: the line is past the limit"));
  EXPECT_THAT(reading("0 1\n0" + std::string(2 * kMostLineBytes, ' ') + "1\n"),
              HasSubstr("line 2: the line is past the limit"));
}

TEST(PublicFiles, GiveTheirPublishedReadings) {
  const auto folder = testing::public_data() / "formats";
  std::ifstream table(folder / "expected.tsv");
  std::string line;
  if (!std::getline(table, line)) GTEST_SKIP() << "no public data";
  while (std::getline(table, line)) {
    std::istringstream fields(line);
    std::string file;
    std::array<std::int64_t, 3> sizes{};
    double sum = 0;
    if (!(fields >> file >> sizes[0] >> sizes[1] >> sizes[2] >> sum)) {
      EXPECT_THROW(read_pattern(folder / file), InvalidArgument) << file;
      continue;
    }
    const Pattern p = read_pattern(folder / file);
    EXPECT_EQ((std::array{p.rows, p.cols, p.entries()}), sizes) << file;
    double found = 0;
    for (std::int64_t k = 0; k < p.entries(); ++k) found += p.value(k);
    EXPECT_NEAR(found, sum, 1e-9) << file;
  }
}

}  // namespace
}  // namespace backcheck::harness
