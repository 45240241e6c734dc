// What generated cases do not reach: the library's own errors, and rows that need each kernel.
#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <utility>

#include <gmock/gmock.h>

#include "on_gpu.hpp"
#include "sparse_matmul/sparse_sparse/plan.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;
using testing::Each;
using testing::ElementsAre;
using testing::StartsWith;
using testing::ThrowsMessage;

struct Entry {
  int row;
  int column;
  int value;
};
using Entries = std::vector<Entry>;

class SparseSparseOnGpu : public OnGpu {
 protected:
  template <class T = float>
  SparseView coo(const Shape& shape, const Entries& entries) {
    std::vector<int> indices(2 * entries.size());
    std::vector<T> values;
    for (const auto& [row, column, value] : entries) {
      indices[values.size()] = row;
      indices[entries.size() + values.size()] = column;
      values.push_back(static_cast<T>(value));
    }
    const auto count = std::ssize(entries);
    return {SparsePattern::coo(shape, upload(indices, int32, {2, count})),
            upload(values, sizeof(T) == 4 ? float32 : float64, {count})};
  }

  SparseResult room_for(std::int64_t entries, DType dtype = float32) {
    return {allocate(dtype, {entries}), allocate(int32, {2, entries})};
  }

  SparseSparsePlan plan(const SparseView& x, const SparseView& y, std::size_t spare = 0) {
    const PlanBytes bytes = SparseSparsePlan::bytes(x.pattern, y.pattern);
    return {x.pattern, y.pattern, allocate(bytes.storage + spare), allocate(bytes.scratch),
            nullptr};
  }

  SparseSparseGradPlan plan(const SparseSparseGradPatterns& patterns) {
    const PlanBytes bytes = SparseSparseGradPlan::bytes(patterns);
    return {patterns, allocate(bytes.storage), allocate(bytes.scratch), nullptr};
  }

  /// x is one row with `segments` entries, and y's rows hold `terms` entries among `span` columns.
  /// Returns the kernel that formed the product.
  template <class T>
  int expect_row(int segments, int terms, int span) {
    std::minstd_rand random(terms + span);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    Entries x;
    Entries y;
    for (int k = 0; k < segments; ++k) x.push_back({0, k, below(5) - 2});
    std::map<int, T> sums;
    for (int k = 0; k < terms; ++k) {
      // A few columns take a quarter of the terms, and the first rows are the longest.
      const int column = k % 4 == 0 ? below(3) * ((span - 1) / 2) : below(span);
      y.push_back({below(below(segments) + 1), column, below(5) - 2});
      sums[column] += static_cast<T>(x[y.back().row].value * y.back().value);
    }
    std::vector<int> indices(sums.size(), 0);
    std::vector<T> values;
    for (const auto& [column, sum] : sums) {
      indices.push_back(column);
      values.push_back(sum);
    }

    SparseSparseArgs args{coo<T>({1, segments}, x), coo<T>({segments, span}, y), {}};
    SCOPED_TRACE(testing::Message() << terms << " terms in " << span << " columns");
    int bin = 0;
    for (const std::size_t spare : {0, 4096}) {
      bin = multiply(args, spare).at(0).bin;
      EXPECT_EQ(download<int>(args.out.indices.value_or(MutableTensorView{})), indices);
      EXPECT_EQ(download<T>(args.out.values), values);
    }
    return bin;
  }

  /// Sets `args.out`, and returns the launches that formed it.
  std::vector<sparse_sparse::Launch> multiply(SparseSparseArgs& args, std::size_t spare) {
    const SparseSparsePlan planned = plan(args.x, args.y, spare);
    args.out = room_for(planned.out_entries(), args.x.values.dtype);
    matmul_coo_coo(args, planned, allocate(workspace_bytes_with_plan(args)), nullptr);
    return PlannedProducts::of(planned).tasks.at("out").launches;
  }

  /// Rows of x have up to `segments` entries. Those of y have up to 11, or none, and share a few
  /// columns. The values are so large that products and sums round.
  template <class T>
  void expect_the_same_bits_with_places(int segments, int shared_columns, int span) {
    constexpr int kRows = 301;
    std::minstd_rand random(segments);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const auto value = [&] { return below(9) == 0 ? 0 : below(1 << 30) - (1 << 29); };
    Entries x;
    Entries y;
    for (int row = 0; row < kRows; ++row) {
      for (int k = below(segments + 1); k > 0; --k) x.push_back({row, below(kRows), value()});
      for (int k = below(12); k > 0; --k) {
        const int column =
            k % 2 == 0 ? below(shared_columns) * (span / shared_columns) : below(span);
        y.push_back({row, column, value()});
      }
    }
    SparseSparseArgs args{coo<T>({kRows, kRows}, x), coo<T>({kRows, span}, y), {}};
    const auto result = [&] {
      using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
      return std::pair(download<int>(args.out.indices.value_or(MutableTensorView{})),
                       download<Bits>(args.out.values));
    };
    multiply(args, 0);
    const auto sorted = result();
    SCOPED_TRACE(testing::Message() << segments << " segments, " << shared_columns << " shared");
    int placed_before = 0;
    for (const std::size_t spare : {9001, 2 << 20}) {
      int placed = 0;
      for (const auto& launch : multiply(args, spare)) {
        if (launch.places != nullptr) placed += launch.count;
      }
      EXPECT_GT(placed, std::exchange(placed_before, placed));
      EXPECT_TRUE(result() == sorted);
    }
  }
};

TEST_F(SparseSparseOnGpu, EveryKernelFormsItsRows) {
  std::set<int> bins;
  for (const int span : {90, 1500, 20'000, 100'000, 600'000, 1 << 26}) {
    for (int terms = 15; terms < (span < 1 << 26 ? 16'000 : 4000); terms *= 2) {
      bins.insert(expect_row<float>(terms / 8, terms, span));
      bins.insert(expect_row<double>(std::min(terms, 45), terms, span));
    }
  }
  bins.insert(expect_row<float>(2000, 100'000, 20'000));
  bins.insert(expect_row<double>(2000, 100'000, 20'000));
  bins.insert(expect_row<double>(20'000, 200'000, 20'000));
  bins.insert(expect_row<float>(40, 100'000, 20'000));
  EXPECT_THAT(bins, testing::SizeIs(sparse_sparse::kBins));
}

TEST_F(SparseSparseOnGpu, SpareStorageChangesNoBit) {
  for (const int segments : {80, 190, 900}) {
    for (const int shared_columns : {1, 5, 200}) {
      expect_the_same_bits_with_places<float>(segments, shared_columns, 100'000);
      // Wide keys, up to the longest rows that keep their places with them.
      expect_the_same_bits_with_places<double>(segments, shared_columns,
                                               segments < 200 ? 1 << 24 : 100'000);
    }
  }
}

TEST_F(SparseSparseOnGpu, OperandIntersectsRowsOfAnyLengthWithAPlanOrWithout) {
  constexpr int kCols = 9000;
  const std::vector<int> steps{1, 2, 31, 400, kCols};
  Entries x;
  Entries y;
  Entries out_grad;
  std::vector<float> x_grad;
  const auto rows = static_cast<int>(steps.size());
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < kCols; j += steps[i]) {
      y.push_back({i, j, j % 3 + 1});
      out_grad.push_back({i, j, i + 1});
    }
    for (int k = 0; k < rows; ++k) {
      x.push_back({i, k, 1});
      int sum = 0;
      for (int j = 0; j < kCols; j += steps[i]) sum += j % steps[k] == 0 ? j % 3 + 1 : 0;
      x_grad.push_back(static_cast<float>(sum * (i + 1)));
    }
  }
  SparseSparseGradArgs args{coo({rows, rows}, x), coo({rows, kCols}, y),
                            coo({rows, kCols}, out_grad), GradientPattern::operand};
  for (const bool has_plan : {true, false}) {
    const MutableTensorView result = allocate(float32, args.x.values.shape);
    args.x_grad = SparseResult{result};
    if (has_plan) {
      matmul_coo_coo_grad(args, plan(sparse_sparse::patterns_of(args)),
                          allocate(workspace_bytes_with_plan(args)), nullptr);
    } else {
      matmul_coo_coo_grad(args, allocate(workspace_bytes(args)), nullptr);
    }
    EXPECT_EQ(download<float>(result), x_grad);
  }
}

TEST_F(SparseSparseOnGpu, APlanNamesABadIndexAndMemoryThatIsTooSmall) {
  const SparseView x = coo({2, 2}, {{0, 1, 2}, {1, 0, 3}});
  EXPECT_THAT(
      [&] { plan(x, coo({2, 2}, {{0, 0, 1}, {1, 2, 1}})); },
      ThrowsMessage<InvalidArgument>("y.indices[1][1]: expected an index in [0, 2), got 2"));
  const PlanBytes bytes = SparseSparsePlan::bytes(x.pattern, x.pattern);
  const auto build = [&](std::size_t storage, std::size_t scratch) {
    return SparseSparsePlan(x.pattern, x.pattern, allocate(storage), allocate(scratch), nullptr);
  };
  EXPECT_THAT([&] { build(bytes.storage - 1, bytes.scratch); },
              ThrowsMessage<InvalidArgument>(StartsWith("storage: expected at least")));
  EXPECT_THAT([&] { build(bytes.storage, bytes.scratch - 1); },
              ThrowsMessage<InvalidArgument>(StartsWith("scratch: expected at least")));
}

TEST_F(SparseSparseOnGpu, AWrongPlanResultOrWorkspaceLeavesTheOutputAlone) {
  const SparseView x = coo({2, 2}, {{0, 1, 2}, {1, 0, 3}});
  const MutableTensorView values = upload<float>({7, 7}, float32, {2});
  SparseSparseGradArgs args{x, x, x, GradientPattern::full, {{values, allocate(int32, {2, 2})}}};
  const auto refuses = [&](const SparseSparseGradPatterns& patterns, std::size_t workspace,
                           const std::string& message) {
    EXPECT_THAT([&] { matmul_coo_coo_grad(args, plan(patterns), allocate(workspace), nullptr); },
                ThrowsMessage<InvalidArgument>(StartsWith(message)));
  };
  const SparsePattern& same = x.pattern;
  const std::size_t enough = workspace_bytes_with_plan(args);
  refuses({same, same, same}, enough - 1, "workspace: expected at least");
  refuses(
      {same, same, same, GradientPattern::operand}, enough,
      "plan: expected one for x_grad with pattern full, got one for x_grad with pattern operand");
  refuses({same, same, same, GradientPattern::full, false}, enough,
          "plan: expected one for x_grad with pattern full, got one without it");
  refuses({same, same, coo({2, 2}, {{0, 0, 1}}).pattern}, enough,
          "plan: expected one for out_grad of shape [2, 2] with 2 entries");
  refuses({same, same, coo({2, 2}, {{0, 0, 1}, {0, 0, 1}}).pattern}, enough,
          "x_grad: expected room for 1 entries, got 2");
  EXPECT_THAT([&] { matmul_coo_coo_grad(args, allocate(1 << 20), nullptr); },
              ThrowsMessage<InvalidArgument>(StartsWith("pattern: expected operand")));
  EXPECT_THAT([&] { matmul_csr_csr_grad(args, plan({same, same, same}), {}, nullptr); },
              ThrowsMessage<InvalidArgument>("x: expected CSR, got COO"));
  EXPECT_THAT(download<float>(values), Each(7));

  matmul_coo_coo_grad(args, plan({same, same, same}), allocate(enough), nullptr);
  EXPECT_THAT(download<float>(values), ElementsAre(4, 9));
}

TEST_F(SparseSparseOnGpu, AProductPastItsIndexTypeIsRefusedAndAWiderTypeCountsIt) {
  constexpr int kSide = 46'341;
  Entries column;
  Entries row;
  std::vector<std::int64_t> wide(std::size_t{2} * kSide, 0);
  for (int k = 0; k < kSide; ++k) {
    column.push_back({k, 0, 1});
    row.push_back({0, k, 1});
    wide[k] = k;
  }
  SparseView x = coo({kSide, 1}, column);
  const SparseView y = coo({1, kSide}, row);
  EXPECT_THAT([&] { plan(x, y); },
              ThrowsMessage<InvalidArgument>(
                  "out: expected at most 2^31 - 1 entries with int32 indices, got 2147488281"));
  x.pattern.indices = upload(wide, int64, {2, kSide});
  EXPECT_EQ(plan(x, y).out_entries(), std::int64_t{kSide} * kSide);
}

}  // namespace
}  // namespace backcheck::gpu
