#include <gtest/gtest.h>

#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/testing/files.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;

TEST(CaseFiles, GeneratedCasesComeBackBitForBit) {
  const testing::ScratchFolder folder;
  for (const Operator* op : test_registry().operators()) {
    for (std::int64_t i = 0; i < 120; ++i) {
      const Case c = generate_case(*op, {}, i).c;
      write_case(folder.path() / "case.npz", {op, c, "cuda"});
      const SavedCase saved = read_case(folder.path() / "case.npz", test_registry());
      ASSERT_TRUE(saved.c == c) << describe(c);
      ASSERT_EQ(saved.op, op);
      ASSERT_EQ(saved.implementation, "cuda");
    }
  }
}

}  // namespace
}  // namespace backcheck::properties
