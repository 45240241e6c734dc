// Each allocation of a read fails in turn. In the sanitizer build, a leak of memory fails the test.
#include <gtest/gtest.h>

#include <backcheck/harness/case_file.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/testing/files.hpp>

#include "failing_allocator.hpp"
#include "fuzzer.hpp"

namespace backcheck::fuzz {
namespace {

using namespace harness;

std::int64_t open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// Every `step`th allocation, for a read that takes long.
void expect_clean_failures(const std::function<std::int64_t()>& read, std::int64_t step = 1) {
  const std::int64_t whole = read();
  const std::int64_t files = open_files();
  int failures = 0;
  bool has_failed = true;
  for (std::int64_t count = 0; has_failed; count += step) {
    std::int64_t result = whole;
    fail_allocation_after(count);
    try {
      result = read();
    } catch (const std::bad_alloc&) {
      ++failures;
    }
    has_failed = fail_allocation_after(-1) < 0;
    ASSERT_EQ(result, whole) << "allocation " << count;
  }
  EXPECT_GT(failures, 3);
  EXPECT_EQ(open_files(), files);
}

TEST(OutOfMemory, InTextIsReportedAsSuch) {
  const testing::ScratchFolder folder;
  for (const auto& path :
       {folder.write("a.gz", gzipped("source,target\nann,bob\nbob,cy\n")),
        folder.write("a.txt", "1 99999999999 2.5\n"), folder.write("a.smtx", "1, 4, 1\n0 1\n3\n"),
        folder.write("a.mtx", "%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n3\n")}) {
    expect_clean_failures([&] { return read_pattern(path).entries(); });
  }
}

TEST(OutOfMemory, InOneThreadStopsTheOthers) {
  const testing::ScratchFolder folder;
  std::string text;
  for (int k = 0; k < 150; ++k) text += "1 2\n";
  for (int k = 0; k < 150; ++k) text += "1 2" + std::string(8000, ' ') + "\n";
  const auto path = folder.write("a.txt", text);
  expect_clean_failures([&] { return read_pattern(path).entries(); }, 3);
}

TEST(OutOfMemory, InACaseIsReportedAsSuch) {
  const Registry registry = properties::builtin_registry();
  const Operator& op = registry.find_operator("send_ue_recv_grad");
  const testing::ScratchFolder folder;
  const auto path = folder.path() / "a.npz";
  write_case(path, {&op, op.pinned.front(), "cpu"});
  expect_clean_failures([&] { return read_case(path, registry).c.input_elements(); });
}

}  // namespace
}  // namespace backcheck::fuzz
