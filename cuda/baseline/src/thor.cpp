// A product with matrix_a takes a whole padded row of blocks, and one with matrix_g takes regrouped
// blocks, each in one piece. So each product is one strided batch.
#include <array>

#include <backcheck/cuda/baseline/thor.hpp>

#include "blas/blas.hpp"
#include "common/status.hpp"
#include "thor/checked_call.hpp"
#include "thor/dispatch.hpp"
#include "thor_restage.hpp"

namespace backcheck::gpu::baseline {
namespace {

struct Workspace {
  std::array<void*, 3> stages{};  ///< each as large as the padded gradient
  void* padded_a = nullptr;
  void* padded_g = nullptr;
  DeviceBytes blas;

  template <class Args>
  Workspace(const Args& args, Carver& memory) {
    const BlockGrid grid(args.factors);
    if (grid.blocks() == 0) return;
    const auto take = [&](std::int64_t elements) {
      return memory.take<std::byte>(elements * size_of(grid.dtype));
    };
    for (int n = 0; n < (std::is_same_v<Args, ThorArgs> ? 2 : 3); ++n) {
      stages.at(n) = take(grid.blocks() * grid.down.block * grid.across.block);
    }
    if (grid.down.is_ragged()) padded_a = take(args.factors.matrix_a.shape.elements());
    if (grid.across.is_ragged()) padded_g = take(args.factors.matrix_g.shape.elements());
    blas = Blas::carve(memory, blas_bytes(grid));
  }
};

class Pipeline {
 public:
  Pipeline(const ThorFactors& factors, BlasContext& context, const Workspace& workspace,
           cudaStream_t stream)
      : grid_(factors),
        workspace_(workspace),
        blas_(context, workspace.blas, stream),
        stream_(stream) {}

  void launch(const ThorArgs& args) const {
    const auto& [first, second, unused] = workspace_.stages;
    const Blocks x = pad(like_gradient(args.factors.gradient.data, grid_), first);
    multiply_rows(in_rows(second), padded_a(args.factors), x);
    restage(grid_, in_rows(second), in_blocks(first), true, stream_);
    multiply_blocks(in_blocks(second), in_blocks(first), padded_g(args.factors));
    restage(grid_, in_blocks(second), like_gradient(args.out.data, grid_), false, stream_);
  }

  void launch(const ThorGradArgs& args) const {
    const auto& [first, second, third] = workspace_.stages;
    const Blocks x = like_gradient(args.factors.gradient.data, grid_);
    const Blocks out_grad = like_gradient(args.out_grad.data, grid_);
    const Blocks a = args.gradient_grad || args.matrix_g_grad ? padded_a(args.factors) : Blocks{};
    if (args.matrix_a_grad || args.gradient_grad) {
      restage(grid_, out_grad, in_blocks(first), true, stream_);
      multiply_blocks(in_blocks(second), in_blocks(first), padded_g(args.factors).transposed());
      restage(grid_, in_blocks(second), in_rows(third), true, stream_);
    }
    if (args.matrix_a_grad) {
      const MutableBlocks a_grad = like_matrix_a(args.matrix_a_grad->data, grid_);
      multiply_rows(a_grad, in_rows(third), pad(x, first).transposed());
      if (grid_.down.is_ragged()) pad_matrix_a(a_grad, a_grad);
    }
    if (args.gradient_grad) {
      const MutableBlocks x_grad = like_gradient(args.gradient_grad->data, grid_);
      multiply_rows(is_ragged() ? in_rows(first) : x_grad, a.transposed(), in_rows(third));
      if (is_ragged()) restage(grid_, in_rows(first), x_grad, false, stream_);
    }
    if (args.matrix_g_grad) {
      const MutableBlocks g_grad = like_matrix_g(args.matrix_g_grad->data, grid_);
      multiply_rows(in_rows(second), a.transposed(), pad(out_grad, first));
      restage(grid_, in_rows(second), in_blocks(third), true, stream_);
      restage(grid_, x, in_blocks(first), true, stream_);
      multiply_blocks(g_grad, in_blocks(first).transposed(), in_blocks(third));
      if (grid_.across.is_ragged()) restage(grid_, g_grad, g_grad, true, stream_);
    }
  }

 private:
  bool is_ragged() const { return grid_.down.is_ragged() || grid_.across.is_ragged(); }
  std::int64_t padded_width() const { return grid_.across.count * grid_.across.block; }

  MutableBlocks in_rows(void* stage) const {
    return {stage,        padded_width(), grid_.down.block * padded_width(), grid_.across.block,
            Side::height, Side::width};
  }

  MutableBlocks in_blocks(void* stage) const {
    const std::int64_t size = grid_.down.block * grid_.across.block;
    return {stage, grid_.across.block, grid_.across.count * size, size, Side::height, Side::width};
  }

  Blocks pad(const Blocks& matrix, void* stage) const {
    if (!is_ragged()) return matrix;
    restage(grid_, matrix, in_rows(stage), true, stream_);
    return in_rows(stage);
  }

  void pad_matrix_a(const Blocks& from, const MutableBlocks& to) const {
    BlockGrid one_column = grid_;
    one_column.across.count = 1;
    restage(one_column, from, to, true, stream_);
  }

  Blocks padded_a(const ThorFactors& factors) const {
    const Blocks a = like_matrix_a(factors.matrix_a.data, grid_);
    if (!grid_.down.is_ragged()) return a;
    const MutableBlocks padded = like_matrix_a(workspace_.padded_a, grid_);
    pad_matrix_a(a, padded);
    return padded;
  }

  Blocks padded_g(const ThorFactors& factors) const {
    const Blocks g = like_matrix_g(factors.matrix_g.data, grid_);
    if (!grid_.across.is_ragged()) return g;
    const MutableBlocks padded = like_matrix_g(workspace_.padded_g, grid_);
    restage(grid_, g, padded, true, stream_);
    return padded;
  }

  /// One batch, whose members are padded rows of blocks, or regrouped blocks.
  void multiply(const MutableBlocks& result, const Blocks& left, const Blocks& right,
                bool is_by_rows) const {
    const std::int64_t width = is_by_rows ? padded_width() : grid_.across.block;
    const auto length = [&](Side side) { return side == Side::height ? grid_.down.block : width; };
    const auto matrices = [&]<class Void>(const BasicBlocks<Void>& blocks) {
      return BasicMatrices<Void>{blocks.data, blocks.row_stride,
                                 is_by_rows ? blocks.down_stride : blocks.across_stride,
                                 blocks.is_transposed};
    };
    blas_.multiply({grid_.dtype, length(result.rows), length(result.cols), length(left.depth()),
                    matrices(left), matrices(right), matrices(result),
                    is_by_rows ? grid_.down.count : grid_.blocks()});
  }
  void multiply_rows(const MutableBlocks& result, const Blocks& left, const Blocks& right) const {
    multiply(result, left, right, true);
  }
  void multiply_blocks(const MutableBlocks& result, const Blocks& left, const Blocks& right) const {
    multiply(result, left, right, false);
  }

  BlockGrid grid_;
  Workspace workspace_;
  Blas blas_;
  cudaStream_t stream_;
};

template <class Args>
void run(const Args& args, BlasContext& context, DeviceBytes buffer, cudaStream_t stream) {
  const auto workspace = checked_workspace<Workspace>(args, buffer);
  if (args.factors.gradient.shape.elements() > 0) {
    Pipeline(args.factors, context, workspace, stream).launch(args);
  } else if constexpr (std::is_same_v<Args, ThorGradArgs>) {
    if (args.matrix_a_grad) clear(*args.matrix_a_grad, stream);
  }
}

}  // namespace

std::size_t workspace_bytes(const ThorArgs& args) { return checked_bytes<Workspace>(args); }
std::size_t workspace_bytes(const ThorGradArgs& args) { return checked_bytes<Workspace>(args); }

void update_thor_gradient(const ThorArgs& args, BlasContext& context, DeviceBytes workspace,
                          cudaStream_t stream) {
  run(args, context, workspace, stream);
}

void update_thor_gradient_grad(const ThorGradArgs& args, BlasContext& context,
                               DeviceBytes workspace, cudaStream_t stream) {
  run(args, context, workspace, stream);
}

}  // namespace backcheck::gpu::baseline
