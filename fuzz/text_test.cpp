#include <bit>

#include <gtest/gtest.h>

#include <backcheck/harness/declarations.hpp>
#include <backcheck/harness/known_failures.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/testing/files.hpp>

#include "files/lines.hpp"
#include "fuzzer.hpp"

namespace backcheck::fuzz {
namespace {

using namespace harness;
using namespace std::string_literals;
using Texts = std::vector<std::string>;

bool have_same_bits(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
}

void expect_same(const Pattern& a, const Pattern& b) {
  EXPECT_TRUE(a.rows == b.rows && a.cols == b.cols && a.row == b.row && a.col == b.col);
  EXPECT_TRUE(std::ranges::equal(a.values, b.values, have_same_bits));
}

/// Whatever is read must also be read the same with other line ends.
void fuzz_pattern(const std::string& name, const Texts& samples, Texts words, int usual_rounds) {
  words.insert(words.end(), {"nan", "-inf", "1e999", "1D-3", "2,5", "18446744073709551616", "\"\"",
                             " # ", "\r\n", "\xef\xbb\xbf", "\x1a"});
  const testing::ScratchFolder folder;
  fuzz_bytes(samples, words, usual_rounds, [&](const std::string& text) {
    const Pattern pattern = read_pattern(folder.write(name, text));
    expect_well_formed(pattern);
    if (text.find('\0') != std::string::npos || text.starts_with("\xff\xfe")) return;
    std::string old_mac = text;
    std::ranges::replace(old_mac, '\n', '\r');
    EXPECT_NO_THROW(expect_same(read_pattern(folder.write(name, old_mac)), pattern));
  });
}

TEST(Fuzz, MatrixMarket) {
  const std::string banner = "%%MatrixMarket matrix ";
  fuzz_pattern("a.mtx",
               {banner + "coordinate real general\n% c\n3 4 3\n1 1 2.5\n3 4 -1e3\n2 1 7\n",
                banner + "coordinate pattern symmetric\n3,3,2\n1,1\n3,2\n",
                "Title\n" + banner + "coordinate integer skew-symmetric\n3 3 1\n3 2 4\n",
                banner + "array real general\n2 1\n1\n2\n", banner + "array real general\n0 7\n",
                banner + "array real symmetric\n2 2\n1\n2\n3\n",
                banner + "array real skew-symmetric\n2 2\n1\n"},
               {"array", "coordinate", "pattern", "symmetric", "skew-", "hermitian", "complex"},
               2000);
}

TEST(Fuzz, EdgeLists) {
  fuzz_pattern("a.txt",
               {"0 1\n3 2\n1 1\n", "# src\tdst\n0\t1\n70000000\t2\n", ",0,1\n0,4,5\n1,5,6\n",
                "My graph\nweight;to;from;note\n2,5;1;0;x\n1;2;3;\n", "a b\nb c\nc a\n",
                "who,whom,n\n\"a, b\",c,1\nc,d,2\n", "id,p,q,r\n0,a,b,1\n1,b,c,2\n",
                "0 1 {'weight': 2}\n1 2 {}\n", "\377\376a\0 \0b\0\n\0b\0 \0\1\4"s},
               {"source", "target_name", "u v\n", "weight", "id", "#N/A", "{'weight': ", "\n\n",
                "%%MatrixMarket", "\0\330"s},
               4000);
}

TEST(Fuzz, Smtx) {
  fuzz_pattern("a.smtx", {"3, 4, 3\n0 2 2 3\n3 0 1\n", "1, 4, 0\n0 0\n", "0 0 0\n0"}, {}, 1000);
}

TEST(Fuzz, ADamagedGzipIsRefusedOrReadRight) {
  const testing::ScratchFolder folder;
  const std::string text = "from,to\n0,1\n3,2\n0,1\n0,1\n7,7\n";
  const Pattern original = read_pattern(folder.write("a.csv", text));
  fuzz_bytes({gzipped(text)}, {"\0\0\0\0"s}, 500, [&](const std::string& bytes) {
    const Pattern pattern = read_pattern(folder.write("a.gz", bytes));
    if (bytes.starts_with("\x1f\x8b")) expect_same(pattern, original);
  });
}

TEST(Fuzz, TheQuickWayWithALineAgreesWithTheCarefulOne) {
  const auto compare = [](const std::string& text, PlainLine plain) {
    Lines lines("", text, 0, text.size());
    if (!lines.next_plain(plain)) return;
    Fields fields;
    split_fields(lines.line(), plain.separator, fields);
    const int id_count = plain.has_ids ? 2 : 0;
    ASSERT_EQ(std::ssize(fields), id_count + (plain.has_value ? 1 : 0));
    for (int k = 0; k < id_count; ++k) EXPECT_EQ(parse_whole(fields[k]), plain.ids.at(k));
    EXPECT_TRUE(
        have_same_bits(plain.has_value ? parse_real(fields.back()).value_or(-7) : 1, plain.value));
  };
  fuzz_bytes({"1 2 3.5", "10,20", "1\t2\t-1e-3", " 4 ; 5 ; .5 ", "7.25",
              "1234567 123456789 -1.9339296434973036E-1"},
             {"nan(a)", "inf", "1e400"}, 10'000, [&](const std::string& line) {
               for (const char separator : {kBlanks, '\t', ',', ';'}) {
                 compare(line + "\n", {true, true, separator});
                 compare(line + "\n", {true, false, separator});
               }
               compare(line + "\n", {false, true, kBlanks});
             });
}

TEST(Fuzz, WhereClauses) {
  const Registry registry = properties::builtin_registry();
  fuzz_bytes({"reduce_op=min,MAX", "edges=0,33", "alpha=-1.5e3", "use_cvm=true,0"},
             {"x.shape", "index_dtype", "nan", "out_size"}, 2000, [&](const std::string& clause) {
               Where where;
               where.add(clause);
               check_where(registry.operators(), where);
               for (const Operator* op : registry.operators()) op->dtypes(where);
             });
}

TEST(Fuzz, Declarations) {
  fuzz_bytes({"tf32, flush_to_zero", "accumulator=float16 rounded_intermediates", ""},
             {"tensor_cores", "accumulator=", "storage", "int32"}, 2000,
             [](const std::string& words) {
               const auto arithmetic = parse_arithmetic(words);
               for (const DType dtype : {DType::float64, DType::float32, DType::bfloat16}) {
                 EXPECT_NO_THROW(describe(arithmetic(dtype)));
               }
             });
  fuzz_bytes({"zeroed_outputs,alignment=16", "requires=x_grad no_capture"},
             {"contiguous", "alignment=", "requires="}, 2000, [](const std::string& words) {
               const Habits habits = parse_habits(words);
               EXPECT_TRUE(habits.alignment == 0 || std::has_single_bit(habits.alignment));
               waivers_of(habits);
             });
}

TEST(Fuzz, KnownFailures) {
  const Registry registry = properties::builtin_registry();
  const testing::ScratchFolder folder;
  fuzz_bytes(
      {"# why\nsend_ue_recv on cpu: reduce_op=max; check=values\n", "addmm on cuda\n"},
      {"check=", ": ", " on ", "cvm"}, 1000, [&](const std::string& text) {
        for (const KnownFault& fault : read_known_failures(folder.write("a", text), registry)) {
          EXPECT_NO_THROW(registry.find_operator(fault.op));
        }
      });
}

}  // namespace
}  // namespace backcheck::fuzz
