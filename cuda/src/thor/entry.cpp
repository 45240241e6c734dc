// The public calls: check, lay out the workspace, and state each result as products of blocks.
//
// With X for the gradient and D for out_grad, the product that the 16-bit types round is A X for
// out, D GT for matrix_a_grad, AT D for matrix_g_grad, and either of those two for gradient_grad.
#include <array>

#include <backcheck/cuda/thor.hpp>

#include "common/status.hpp"
#include "thor/checked_call.hpp"
#include "thor/dispatch.hpp"
#include "thor/launchers.hpp"

namespace backcheck::gpu {
namespace {

struct Needs {
  bool intermediate;
  bool blas;
};

Needs needs_of(const ThorArgs& /*args*/, BlockKernel kernel) {
  return {!fuses(kernel), kernel == BlockKernel::library};
}

Needs needs_of(const ThorGradArgs& args, BlockKernel kernel) {
  const bool intermediate =
      args.matrix_a_grad || args.matrix_g_grad || (args.gradient_grad && !fuses(kernel));
  return {intermediate, args.matrix_a_grad || (intermediate && kernel == BlockKernel::library)};
}

struct Workspace {
  void* intermediate = nullptr;  ///< a product of two factors, in the gradient's shape
  DeviceBytes blas;

  template <class Args>
  Workspace(const Args& args, Carver& memory) {
    const BlockGrid grid(args.factors);
    if (grid.blocks() == 0) return;
    const Needs needs = needs_of(args, block_kernel(grid));
    if (needs.intermediate) {
      intermediate =
          memory.take<std::byte>(args.factors.gradient.shape.elements() * size_of(grid.dtype));
    }
    if (needs.blas) blas = Blas::carve(memory, blas_bytes(grid));
  }
};

class Call {
 public:
  Call(const ThorFactors& factors, BlasContext& context, const Workspace& workspace,
       cudaStream_t stream)
      : grid_(factors),
        a_(like_matrix_a(factors.matrix_a.data, grid_)),
        x_(like_gradient(factors.gradient.data, grid_)),
        g_(like_matrix_g(factors.matrix_g.data, grid_)),
        intermediate_(like_gradient(workspace.intermediate, grid_)),
        context_(context),
        blas_bytes_(workspace.blas),
        stream_(stream) {}

  void launch(const ThorArgs& args) const {
    if (grid_.blocks() > 0) multiply_three(like_gradient(args.out.data, grid_), a_, x_, g_);
  }

  void launch(const ThorGradArgs& args) const {
    if (grid_.blocks() == 0) {
      if (args.matrix_a_grad) clear(*args.matrix_a_grad, stream_);
      return;
    }
    const Blocks out_grad = like_gradient(args.out_grad.data, grid_);
    if (try_in_one_pass(args, out_grad)) return;
    if (args.matrix_a_grad) {
      const MutableBlocks a_grad = like_matrix_a(args.matrix_a_grad->data, grid_);
      multiply({grid_, intermediate_, out_grad, g_.transposed()});
      multiply_block_rows({grid_, a_grad, intermediate_, x_.transposed()}, blas());
      clear_padding(grid_, a_grad, stream_);
    }
    if (args.gradient_grad) {
      const MutableBlocks x_grad = like_gradient(args.gradient_grad->data, grid_);
      if (args.matrix_a_grad) {
        multiply({grid_, x_grad, a_.transposed(), intermediate_});
      } else {
        multiply_three(x_grad, a_.transposed(), out_grad, g_.transposed());
      }
    }
    if (args.matrix_g_grad) {
      const MutableBlocks g_grad = like_matrix_g(args.matrix_g_grad->data, grid_);
      multiply({grid_, intermediate_, a_.transposed(), out_grad});
      multiply({grid_, g_grad, x_.transposed(), intermediate_});
      clear_padding(grid_, g_grad, stream_);
    }
  }

 private:
  Blas blas() const { return {context_, blas_bytes_, stream_}; }

  /// With two gradients or more, every operand is read and there is an intermediate.
  bool try_in_one_pass(const ThorGradArgs& args, const Blocks& out_grad) const {
    const std::array wanted{args.matrix_a_grad, args.gradient_grad, args.matrix_g_grad};
    const auto data = [&](int i) { return wanted.at(i).value_or(MutableTensorView()).data; };
    if (block_kernel(grid_) != BlockKernel::tensor_cores ||
        std::ranges::count_if(wanted, [](const auto& view) { return view.has_value(); }) < 2) {
      return false;
    }
    const FusedGradient call{grid_,
                             a_,
                             x_,
                             g_,
                             out_grad,
                             like_matrix_a(data(0), grid_),
                             like_gradient(data(1), grid_),
                             like_matrix_g(data(2), grid_),
                             fused_stretches(grid_),
                             static_cast<float*>(intermediate_.data)};
    if (call.stretches == 0 || !try_fused_gradient(call, stream_)) return false;
    if (args.matrix_a_grad) clear_padding(grid_, call.matrix_a_grad, stream_);
    if (args.matrix_g_grad) clear_padding(grid_, call.matrix_g_grad, stream_);
    return true;
  }

  void multiply(const BlockProduct& product) const {
    if (block_kernel(grid_) == BlockKernel::library && prefers_own_kernel(product)) {
      return multiply_large_blocks(product, stream_);
    }
    switch (block_kernel(grid_)) {
      case BlockKernel::elementwise: return multiply_elementwise(product, stream_);
      case BlockKernel::tensor_cores: return multiply_on_tensor_cores(product, stream_);
      case BlockKernel::fma: return multiply_with_fma(product, stream_);
      case BlockKernel::library: return multiply_with_library(product, blas());
    }
  }

  void multiply_three(const MutableBlocks& result, const Blocks& left, const Blocks& right,
                      const Blocks& factor) const {
    if (fuses(block_kernel(grid_))) return multiply({grid_, result, left, right, factor});
    multiply({grid_, intermediate_, left, right});
    multiply({grid_, result, intermediate_, factor});
  }

  BlockGrid grid_;
  Blocks a_;
  Blocks x_;
  Blocks g_;
  MutableBlocks intermediate_;
  BlasContext& context_;
  DeviceBytes blas_bytes_;
  cudaStream_t stream_;
};

template <class Args>
void run(const Args& args, BlasContext& context, DeviceBytes buffer, cudaStream_t stream) {
  const auto workspace = checked_workspace<Workspace>(args, buffer);
  Call(args.factors, context, workspace, stream).launch(args);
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

}  // namespace backcheck::gpu
