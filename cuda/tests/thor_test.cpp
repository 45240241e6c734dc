// Dispatch, the library's own errors, and the paths that need more blocks than a GPU holds at once.
#include <array>
#include <cmath>
#include <random>

#include <cuda_fp16.h>
#include <gmock/gmock.h>

#include <backcheck/cuda/thor.hpp>

#include "on_gpu.hpp"
#include "thor/dispatch.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;
using testing::Each;
using testing::StartsWith;
using testing::ThrowsMessage;

ThorFactors shapes(DType dtype, std::int64_t height, std::int64_t width, std::int64_t split_dim) {
  const Cut down(height, split_dim);
  const Cut across(width, split_dim);
  return {{nullptr, dtype, {down.count, down.block, down.block}},
          {nullptr, dtype, {height, width}},
          {nullptr, dtype, {down.count, across.count, across.block, across.block}},
          split_dim};
}

BlockGrid grid_of(std::int64_t height, std::int64_t width, std::int64_t split_dim = 128) {
  return BlockGrid(shapes(float16, height, width, split_dim));
}

TEST(ThorBlocks, OnlyTheLastBlockOfASideIsShort) {
  const Cut cut(257, 128);
  EXPECT_EQ(cut.count, 3);
  EXPECT_EQ(cut.extent(1), 128);
  EXPECT_EQ(cut.extent(2), 1);
  EXPECT_EQ(cut.size(), 257);
  EXPECT_FALSE(Cut(256, 128).is_ragged());
  EXPECT_FALSE(Cut(5, std::numeric_limits<std::int64_t>::max()).is_ragged());
  EXPECT_EQ(Cut(0, 128).count, 0);
}

TEST(ThorBlocks, OffsetsPassThirtyTwoBits) {
  const BlockGrid grid = grid_of(1 << 17, 1 << 16);
  const void* none = nullptr;
  EXPECT_EQ(like_gradient(none, grid).offset(1023, 511), (1023LL << 23) + 511LL * 128);
  EXPECT_EQ(like_matrix_g(none, grid).offset(1023, 511), (1LL << 33) - 128LL * 128);
  EXPECT_EQ(like_matrix_a(none, grid).offset(1023, 511), 1023 * 128 * 128);
}

TEST(ThorDispatch, TheLongerSideOfABlockChoosesTheKernel) {
  EXPECT_EQ(block_kernel(grid_of(1000, 1000, 16)), BlockKernel::elementwise);
  EXPECT_EQ(block_kernel(grid_of(1, 17)), BlockKernel::tensor_cores);
  EXPECT_EQ(block_kernel(grid_of(128, 128, 500)), BlockKernel::tensor_cores);
  EXPECT_EQ(block_kernel(grid_of(129, 1, 500)), BlockKernel::library);
  EXPECT_EQ(block_kernel(BlockGrid(shapes(float32, 1000, 1000, 128))), BlockKernel::fma);
}

TEST(ThorDispatch, OnlyAForwardOfWholePacketsStreams) {
  alignas(16) const std::array<std::uint16_t, 2> memory{};
  const auto streams = [&](const BlockGrid& grid, int offset, bool transposes) {
    const void* data = &memory.at(offset);
    const Blocks a = like_matrix_a(data, grid);
    return can_stream({grid,
                       {},
                       transposes ? a.transposed() : a,
                       like_gradient(data, grid),
                       like_matrix_g(data, grid)});
  };
  EXPECT_TRUE(streams(grid_of(1000, 2048), 0, false));
  EXPECT_FALSE(streams(grid_of(1000, 2048), 1, false));
  EXPECT_FALSE(streams(grid_of(1000, 2048), 0, true));
  EXPECT_FALSE(streams(grid_of(1001, 2048), 0, false));
  EXPECT_FALSE(streams(grid_of(1000, 2044), 0, false));
}

TEST(ThorDispatch, SlabsAreThinOnlyWhereThatEvensTheLoad) {
  EXPECT_TRUE(prefers_thin_slabs(1, 128, 64, 132));
  EXPECT_FALSE(prefers_thin_slabs(1024, 128, 64, 132));
}

TEST(ThorWorkspace, TheForwardNeedsNoneAtTheDefaultSplit) {
  for (const DType dtype : {float64, float32, float16, bfloat16}) {
    for (const std::int64_t size : {0, 1, 16, 17, 128, 1000}) {
      const ThorArgs args{shapes(dtype, size, size, 128), {nullptr, dtype, {size, size}}};
      EXPECT_EQ(workspace_bytes(args), 0) << name_of(dtype) << ", size " << size;
    }
  }
}

class ThorOnGpu : public OnGpu {
 protected:
  /// matrix_a turns each block's rows by one place, and matrix_g its columns by a number that
  /// differs between blocks. Their padding is NaN.
  template <class T>
  void expect_turned_blocks(DType dtype, std::int64_t height, std::int64_t width,
                            std::int64_t side) {
    ThorFactors f = shapes(dtype, height, width, side);
    const BlockGrid grid(f);
    std::vector<T> a(f.matrix_a.shape.elements(), T(NAN));
    std::vector<T> g(f.matrix_g.shape.elements(), T(NAN));
    std::vector<T> x(height * width);
    std::vector<float> expected(x.size());
    std::minstd_rand random(width);
    for (T& value : x) value = T(static_cast<float>(random() % 2000));
    const auto turn = [&](T* factor, std::int64_t size, std::int64_t by) {
      for (std::int64_t n = 0; n < size * size; ++n) {
        factor[n / size * side + n % size] = T((n / size + by) % size == n % size ? 1.0F : 0.0F);
      }
    };
    for (std::int64_t block = 0; block < grid.blocks(); ++block) {
      const std::int64_t i = block / grid.across.count, j = block % grid.across.count;
      const std::int64_t rows = grid.down.extent(i), cols = grid.across.extent(j);
      if (j == 0) turn(&a[i * side * side], rows, 1);
      turn(&g[block * side * side], cols, block);
      const std::int64_t corner = (i * width + j) * side;
      for (std::int64_t n = 0; n < rows * cols; ++n) {
        const std::int64_t r = n / cols, c = n % cols;
        expected[corner + r * width + (c + block) % cols] = x[corner + (r + 1) % rows * width + c];
      }
    }
    f.matrix_a = upload(a, dtype, f.matrix_a.shape);
    f.gradient = upload(x, dtype, f.gradient.shape);
    f.matrix_g = upload(g, dtype, f.matrix_g.shape);
    const ThorArgs args{f, allocate(dtype, f.gradient.shape)};
    BlasContext context;
    update_thor_gradient(args, context, {}, nullptr);
    const std::vector<T> out = download<T>(args.out);
    EXPECT_TRUE(std::vector<float>(out.begin(), out.end()) == expected) << side << ", " << width;
  }
};

TEST_F(ThorOnGpu, TensorCoresTakeSeveralWavesOfBlocks) {
  for (const std::int64_t side : {32, 64, 128}) {
    expect_turned_blocks<__half>(float16, 520, 7208, side);
  }
  expect_turned_blocks<__half>(float16, 520, 7201, 128);
}

TEST_F(ThorOnGpu, ThickSlabsTakeManyBlocks) {
  expect_turned_blocks<float>(float32, 1000, 12008, 128);
  expect_turned_blocks<float>(float32, 1000, 12001, 128);
}

TEST_F(ThorOnGpu, BadInputLeavesTheOutputsAlone) {
  BlasContext context;
  const TensorView one = upload<float>({2}, float32, {1, 1, 1});
  const TensorView x = upload<float>({3}, float32, {1, 1});
  const MutableTensorView out = upload<float>({7}, float32, {1, 1});
  const auto forward = [&](const ThorFactors& factors) {
    update_thor_gradient({factors, out}, context, {}, nullptr);
  };
  EXPECT_THAT([&] { forward({one, x, one, 0}); },
              ThrowsMessage<InvalidArgument>(StartsWith("split_dim: expected")));
  EXPECT_THAT([&] { forward({x, x, one, 128}); },
              ThrowsMessage<InvalidArgument>(StartsWith("matrix_a: expected")));
  const ThorGradArgs args{{one, x, one, 128}, x, {}, out, allocate(float32, {1, 1, 1})};
  const auto backward = [&](std::size_t bytes) {
    update_thor_gradient_grad(args, context, allocate(bytes), nullptr);
  };
  EXPECT_THAT([&] { backward(workspace_bytes(args) - 1); },
              ThrowsMessage<InvalidArgument>(StartsWith("workspace: expected at least")));
  EXPECT_THAT(download<float>(out), Each(7));

  backward(workspace_bytes(args));
  EXPECT_THAT(download<float>(out), Each(12));
}

}  // namespace
}  // namespace backcheck::gpu
