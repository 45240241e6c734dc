// Pooled rows and wide slices, which generated cases seldom reach, in each layout of a result.
#include <array>
#include <map>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "on_gpu.hpp"
#include "sparse_matmul/sparse_sparse/plan.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;

/// Values by member, row and column.
using Batch = std::map<std::array<int, 3>, int>;

struct Sizes {
  int members;
  int inner;
  int cols;
  int most_in_a_row_of_y;
};

constexpr int kRows = 3;

/// y has empty rows, and its first member starts at a column that is no multiple of a slice.
std::pair<Batch, Batch> draw_factors(const Sizes& sizes) {
  std::minstd_rand random(sizes.cols);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  Batch x;
  Batch y;
  for (int member = 0; member < sizes.members; ++member) {
    const int first = member == 0 ? 37 : 0;
    for (int k = 0; k < sizes.inner; ++k) {
      for (int row = 0; row < kRows; ++row) {
        if (below(row * row + 1) == 0) x[{member, row, k}] = below(5) - 2;
      }
      for (int left = k % 7 == 3 ? 0 : below(sizes.most_in_a_row_of_y); left > 0; --left) {
        y[{member, k, first + below(sizes.cols - first)}] = below(5) - 2;
      }
    }
  }
  return {x, y};
}

Batch product_of(const Batch& x, const Batch& y) {
  Batch product;
  for (const auto& [at, scale] : x) {
    const auto [member, row, k] = at;
    const auto end = y.lower_bound({member, k + 1, 0});
    for (auto entry = y.lower_bound({member, k, 0}); entry != end; ++entry) {
      product[{member, row, entry->first[2]}] += scale * entry->second;
    }
  }
  return product;
}

template <class T, class Index>
struct Arrays {
  std::vector<T> values;
  std::vector<Index> indices;
  std::vector<Index> offsets;

  Arrays(const Batch& batch, int members, int rows, SparseFormat format)
      : offsets(members * rows + 1) {
    for (int axis = format == SparseFormat::csr ? 2 : 0; axis < 3; ++axis) {
      for (const auto& [at, value] : batch) indices.push_back(at.at(axis));
    }
    for (const auto& [at, value] : batch) {
      values.push_back(static_cast<T>(value));
      ++offsets[at[0] * rows + at[1] + 1];
    }
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  }
};

class HeavyRowsOnGpu : public OnGpu {
 protected:
  void expect_in_every_layout(const Sizes& sizes, int bin) {
    SCOPED_TRACE(testing::Message() << sizes.inner << " rows of " << sizes.cols << " columns");
    expect_product<float, int>(sizes, bin, SparseFormat::csr);
    expect_product<double, std::int64_t>(sizes, bin, SparseFormat::csr);
    expect_product<float, std::int64_t>(sizes, bin, SparseFormat::coo);
    expect_product<double, int>(sizes, bin, SparseFormat::coo);
  }

 private:
  template <class T, class Index>
  SparseView upload_batch(const Batch& batch, int members, int rows, int cols,
                          SparseFormat format) {
    const Arrays<T, Index> arrays(batch, members, rows, format);
    const DType index_dtype = sizeof(Index) == 4 ? int32 : int64;
    const Shape shape{members, rows, cols};
    const auto count = std::ssize(batch);
    const TensorView values = upload(arrays.values, sizeof(T) == 4 ? float32 : float64, {count});
    if (format == SparseFormat::coo) {
      return {SparsePattern::coo(shape, upload(arrays.indices, index_dtype, {3, count})), values};
    }
    return {
        SparsePattern::csr(shape, upload(arrays.offsets, index_dtype, {std::ssize(arrays.offsets)}),
                           upload(arrays.indices, index_dtype, {count})),
        values};
  }

  template <class T, class Index>
  void expect_product(const Sizes& sizes, int bin, SparseFormat format) {
    const auto [x, y] = draw_factors(sizes);
    SparseSparseArgs args{
        upload_batch<T, Index>(x, sizes.members, kRows, sizes.inner, format),
        upload_batch<T, Index>(y, sizes.members, sizes.inner, sizes.cols, format)};
    const PlanBytes bytes = SparseSparsePlan::bytes(args.x.pattern, args.y.pattern);
    const SparseSparsePlan plan(args.x.pattern, args.y.pattern, allocate(bytes.storage),
                                allocate(bytes.scratch), nullptr);
    EXPECT_THAT(PlannedProducts::of(plan).tasks.at("out").launches,
                testing::Contains(testing::Field(&sparse_sparse::Launch::bin, bin)));

    const Arrays<T, Index> expected(product_of(x, y), sizes.members, kRows, format);
    const bool is_csr = format == SparseFormat::csr;
    const DType index_dtype = args.x.pattern.indices.dtype;
    const std::int64_t count = plan.out_entries();
    const MutableTensorView indices =
        allocate(index_dtype, is_csr ? Shape{count} : Shape{3, count});
    const MutableTensorView offsets = allocate(index_dtype, {std::ssize(expected.offsets)});
    args.out = {allocate(args.x.values.dtype, {count}), indices};
    if (is_csr) args.out.row_offsets = offsets;
    (is_csr ? matmul_csr_csr : matmul_coo_coo)(args, plan,
                                               allocate(workspace_bytes_with_plan(args)), nullptr);
    EXPECT_TRUE(download<T>(args.out.values) == expected.values);
    EXPECT_TRUE(download<Index>(indices) == expected.indices);
    EXPECT_TRUE(!is_csr || download<Index>(offsets) == expected.offsets);
  }
};

TEST_F(HeavyRowsOnGpu, PooledRowsAreExactWholeAndInParts) {
  expect_in_every_layout({2, 5, 700, 3000}, sparse_sparse::kPooledBin);
  expect_in_every_layout({3, 9, 6145, 1500}, sparse_sparse::kPooledBin);
  expect_in_every_layout({2, 45, 20'011, 4000}, sparse_sparse::kPooledBin);
}

TEST_F(HeavyRowsOnGpu, WideSlicesAreExactWithATableOfCutsAndWithout) {
  expect_in_every_layout({2, 900, 5003, 50}, sparse_sparse::kWideBin);
  expect_in_every_layout({2, 9000, 9001, 8}, sparse_sparse::kWideBin);
}

}  // namespace
}  // namespace backcheck::gpu
