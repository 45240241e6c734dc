// The rules for outputs, which case files cannot break. cli/tests covers those for inputs.
#include <gmock/gmock.h>

#include <backcheck/core/error.hpp>
#include <backcheck/core/sparse_matmul.hpp>

namespace backcheck {
namespace {

using enum DType;

MutableTensorView view(DType dtype, const Shape& shape) { return {nullptr, dtype, shape}; }

SparseView csr(const Shape& shape, std::int64_t entries) {
  return {SparsePattern::csr(shape, view(int32, {shape[0] + 1}), view(int32, {entries})),
          view(float32, {entries})};
}

SparseResult csr_result(std::int64_t rows, std::int64_t entries) {
  return {view(float32, {entries}), view(int32, {entries}), view(int32, {rows + 1})};
}

template <class Args>
std::string refusal(const Args& args) {
  try {
    check(args);
  } catch (const InvalidArgument& error) {
    return error.what();
  }
  return "accepted";
}

TEST(SparseSparse, AFullResultHasItsOwnIndicesAndMustBeCountable) {
  const auto with = [](const SparseResult& out) {
    return refusal(SparseSparseArgs{csr({2, 3}, 4), csr({3, 5}, 6), out});
  };
  EXPECT_EQ(with(csr_result(2, 7)), "accepted");
  EXPECT_EQ(with({view(float32, {7})}), "out.col_indices: expected a tensor, got none");
  EXPECT_EQ(with(csr_result(3, 7)), "out.row_offsets: expected shape [3], got [4]");
  EXPECT_EQ(with(csr_result(2, 1LL << 31)),
            "out: expected at most 2^31 - 1 entries with int32 indices, got 2147483648");
}

TEST(SparseSparse, AGradientAtTheOperandsEntriesIsItsValuesAlone) {
  SparseSparseGradArgs args{csr({2, 3}, 4), csr({3, 5}, 6), csr({2, 5}, 1),
                            GradientPattern::operand, SparseResult{view(float32, {4})}};
  EXPECT_EQ(refusal(args), "accepted");
  args.y_grad = csr_result(3, 6);
  EXPECT_EQ(refusal(args), "y_grad: expected values alone with pattern operand, got indices too");
}

TEST(SparseDense, OnlyABatchTakesABatchOfDenseMatrices) {
  EXPECT_EQ(
      refusal(SparseDenseArgs{csr({2, 3}, 4), view(float32, {1, 3, 5}), view(float32, {2, 5})}),
      "y: expected shape [3, 5], got [1, 3, 5]");
}

}  // namespace
}  // namespace backcheck
