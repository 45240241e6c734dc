// NumPy itself writes and reads these files in cli/tests.
#include <gmock/gmock.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/npz.hpp>
#include <backcheck/harness/output_file.hpp>
#include <backcheck/testing/files.hpp>

namespace backcheck::harness {
namespace {

using enum DType;

Arrays examples() {
  return {{"half", Tensor(float16, {2, 2}, {1, -0.0L, HUGE_VALL, 0x1p-24L})},
          {"scalar", Tensor(int64, {}, {0x1p62L + 1})},
          {"empty", Tensor(float64, {0, 3})},
          {"text", "mean"}};
}

TEST(Npz, ArraysComeBackBitForBit) {
  const testing::ScratchFolder folder;
  write_npz(folder.path() / "a.npz", examples());
  EXPECT_EQ(read_npz(folder.path() / "a.npz"), examples());
}

TEST(Npz, ADamagedFileIsRefusedOrReadRightNeverMisread) {
  const testing::ScratchFolder folder;
  const Arrays original{{"a", Tensor(float32, {3}, {1, 2, 3})}};
  write_npz(folder.path() / "a.npz", original);
  const std::string bytes = testing::read_file(folder.path() / "a.npz");
  int refused = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 0x10;
    try {
      for (const auto& [name, array] : read_npz(folder.write("b.npz", damaged))) {
        EXPECT_EQ(array, original.at("a")) << "byte " << at;
      }
    } catch (const InvalidArgument&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 140);
}

TEST(OutputFile, AFailedWriteLeavesNothingBehind) {
  const testing::ScratchFolder folder;
  std::filesystem::create_directory(folder.path() / "taken");
  EXPECT_THROW(require_writable(folder.path() / "taken"), InvalidArgument);
  EXPECT_THROW(require_writable(folder.path() / "missing" / "a"), InvalidArgument);
  EXPECT_THROW(write_whole_file(folder.path() / "taken", "text"), InvalidArgument);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(OutputFile, ALinkIsFollowedNotReplaced) {
  const testing::ScratchFolder folder;
  std::filesystem::create_symlink(folder.write("target", "old"), folder.path() / "link");
  write_whole_file(folder.path() / "link", "new");
  EXPECT_EQ(testing::read_file(folder.path() / "target"), "new");
}

}  // namespace
}  // namespace backcheck::harness
