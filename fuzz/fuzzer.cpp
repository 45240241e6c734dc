#include "fuzzer.hpp"

#include <cstdlib>
#include <set>

#include <gtest/gtest.h>
#include <unistd.h>
#include <zlib.h>

#include <backcheck/core/error.hpp>

namespace backcheck::fuzz {
namespace {

using harness::Draw;

constexpr std::size_t kLongestInput = 4096;
constexpr std::int64_t kMostKept = 400;

/// Each round writes a file, which on a disk takes far longer than to parse it.
class ScratchInMemory : public ::testing::Environment {
  void SetUp() override {
    if (access("/dev/shm", W_OK) == 0)
      setenv("TMPDIR", "/dev/shm", 1);  // NOLINT(concurrency-mt-unsafe)
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): as every TEST registers itself
const auto* const kScratchInMemory = ::testing::AddGlobalTestEnvironment(new ScratchInMemory);

std::int64_t setting(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? 1 : std::stoll(text);
}

std::string draw_piece(Draw& draw, const std::vector<std::string>& words,
                       const std::vector<std::string>& kept) {
  constexpr std::string_view kMarks = " \t\r\n,;|\"'#%{}()=+-.eD019";
  switch (draw.below(6)) {
    case 0: return "";
    case 1: return {static_cast<char>(draw.bits())};
    case 2: return {kMarks[draw.below(kMarks.size())]};
    case 3: return std::to_string(draw.one_of(awkward_integers()));
    case 4: return draw.one_of(words);
    default: break;
  }
  const std::string& other = kept[draw.below(std::ssize(kept))];
  const std::int64_t start = draw.below(std::ssize(other) + 1);
  return other.substr(start, draw.below(40));
}

/// Binary formats mostly break if their length changes, so some edits keep it.
void edit(Draw& draw, std::string& input, const std::string& piece) {
  const std::int64_t at = draw.below(std::ssize(input) + 1);
  input.replace(
      at, draw.weighted<std::size_t>({{8, piece.size()}, {6, 0}, {4, 1}, {2, 5}, {1, SIZE_MAX}}),
      piece);
  if (input.size() > kLongestInput) input.resize(kLongestInput);
}

/// Without its numbers and its quotations.
std::string gist_of(std::string message) {
  message.resize(std::min(message.find('\''), message.size()));
  std::erase_if(message, [](char c) { return c < 'a' || c > 'z'; });
  return message;
}

}  // namespace

std::int64_t rounds(std::int64_t usual) { return usual * setting("BACKCHECK_FUZZ_SCALE"); }

Draw test_draw() {
  return Draw(setting("BACKCHECK_FUZZ_SEED"),
              ::testing::UnitTest::GetInstance()->current_test_info()->name());
}

void fuzz_bytes(std::vector<std::string> samples, const std::vector<std::string>& words,
                std::int64_t usual_rounds, const std::function<void(const std::string&)>& parse) {
  for (const std::string& sample : samples) ASSERT_NO_THROW(parse(sample)) << sample;
  Draw draw = test_draw();
  const std::int64_t sample_count = std::ssize(samples);
  std::vector<std::string> kept = std::move(samples);
  std::set<std::string> gists;
  for (std::int64_t round = rounds(usual_rounds); round > 0; --round) {
    std::string input = kept[draw.below(draw.percent(40) ? sample_count : std::ssize(kept))];
    do {
      edit(draw, input, draw_piece(draw, words, kept));
    } while (draw.percent(40));

    bool is_worth_keeping = true;
    try {
      parse(input);
    } catch (const InvalidArgument& error) {
      is_worth_keeping = gists.insert(gist_of(error.what())).second;
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    ASSERT_FALSE(::testing::Test::HasFailure()) << "on " << ::testing::PrintToString(input);
    if (!is_worth_keeping) continue;
    if (std::ssize(kept) < kMostKept) {
      kept.push_back(input);
    } else {
      kept[draw.between(sample_count, kMostKept - 1)] = input;
    }
  }
}

const std::vector<std::int64_t>& awkward_integers() {
  constexpr std::int64_t kOne = 1;
  static const std::vector<std::int64_t> all{
      0,         1,         2,          3,          7,          -1,        255,      65'536,
      INT32_MAX, INT32_MIN, kOne << 31, kOne << 32, kOne << 58, INT64_MAX, INT64_MIN};
  return all;
}

void expect_well_formed(const harness::Pattern& pattern) {
  ASSERT_EQ(pattern.col.size(), pattern.row.size());
  ASSERT_TRUE(pattern.values.empty() || pattern.values.size() == pattern.row.size());
  ASSERT_TRUE(pattern.rows >= 0 && pattern.cols >= 0);
  for (std::int64_t k = 0; k < pattern.entries(); ++k) {
    ASSERT_TRUE(pattern.row[k] >= 0 && pattern.row[k] < pattern.rows) << pattern.row[k];
    ASSERT_TRUE(pattern.col[k] >= 0 && pattern.col[k] < pattern.cols) << pattern.col[k];
  }
}

std::string gzipped(const std::string& text) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  z_stream stream{};
  EXPECT_EQ(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY),
            Z_OK);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace backcheck::fuzz
