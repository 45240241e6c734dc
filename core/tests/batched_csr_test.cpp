#include <vector>

#include <gtest/gtest.h>

#include <backcheck/core/batched_csr.hpp>
#include <backcheck/core/error.hpp>

namespace backcheck {
namespace {

using Narrow = std::vector<std::int32_t>;
using Wide = std::vector<std::int64_t>;

template <class Index>
MutableTensorView view_of(std::vector<Index>& offsets) {
  return {offsets.data(), sizeof(Index) == 4 ? DType::int32 : DType::int64, {std::ssize(offsets)}};
}

/// The message, for a batch of two members with two rows each.
std::string refusal_of(Wide restarting, std::int64_t entries) {
  Narrow running(5, -1);
  try {
    to_running_offsets({2, 2, 9}, entries, view_of(restarting), view_of(running));
  } catch (const InvalidArgument& error) {
    EXPECT_EQ(running, Narrow(5, -1));
    return error.what();
  }
  return "";
}

TEST(BatchedCsr, ConvertsMembersOfUnequalCountsBothWays) {
  Wide restarting{0, 1, 3, 0, 0, 0, 0, 2, 2};
  Narrow running(7);
  to_running_offsets({3, 2, 4}, 5, view_of(restarting), view_of(running));
  EXPECT_EQ(running, (Narrow{0, 1, 3, 3, 3, 5, 5}));
  Wide back(9, -1);
  to_restarting_offsets({3, 2, 4}, 5, view_of(running), view_of(back));
  EXPECT_EQ(back, restarting);
}

TEST(BatchedCsr, TakesOneMatrixNoMembersAndNoRows) {
  const auto expect_pair = [](const Shape& shape, Wide restarting, Wide running) {
    Wide result(running.size(), -1);
    to_running_offsets(shape, running.back(), view_of(restarting), view_of(result));
    EXPECT_EQ(result, running);
    result.assign(restarting.size(), -1);
    to_restarting_offsets(shape, running.back(), view_of(running), view_of(result));
    EXPECT_EQ(result, restarting);
  };
  expect_pair({2, 4}, {0, 1, 3}, {0, 1, 3});
  expect_pair({0, 2, 4}, {}, {0});
  expect_pair({3, 0, 4}, {0, 0, 0}, {0});
}

TEST(BatchedCsr, NamesTheFirstBadOffsetAndWritesNothing) {
  EXPECT_EQ(refusal_of({0, 1, 2, 2, 3, 4}, 4),
            "restarting[3]: expected 0, where a member starts, got 2");
  EXPECT_EQ(refusal_of({0, 1, 2, 0, 2, 1}, 4), "restarting[5]: expected 2 to 2, got 1");
  EXPECT_EQ(refusal_of({0, 1, 2, 0, 1, 1}, 4), "restarting: expected 4 entries in all, got 3");
  EXPECT_EQ(refusal_of({0, 1, 2, 3, 4}, 4), "restarting: expected shape [6], got [5]");
  EXPECT_EQ(refusal_of({0, 0, INT32_MAX, 0, 0, 1}, std::int64_t{1} << 31),
            "running: expected at most 2^31 - 1 entries with int32 indices, got 2147483648");

  Wide falling{0, 2, 1, 3, 4};
  Wide restarting(6);
  EXPECT_THROW(to_restarting_offsets({2, 2, 9}, 4, view_of(falling), view_of(restarting)),
               InvalidArgument);
}

}  // namespace
}  // namespace backcheck
