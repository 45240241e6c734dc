// The public calls: check, lay out the workspace, fuse what can be fused, and stage the rest.
#include <backcheck/cuda/addmm.hpp>

#include "addmm/column_sums.hpp"
#include "addmm/padded.hpp"
#include "addmm/side_stream.hpp"
#include "addmm/small_members.hpp"
#include "addmm/staged.hpp"
#include "addmm/tall.hpp"
#include "blas/blas.hpp"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu {
namespace {

using namespace affine;

void run_series(const GemmSeries& series, const Blas& blas) {
  if (has_small_members(series)) return multiply_small_members(series.product(), blas.stream());
  series.run([&](const Gemm& gemm) { blas.multiply(gemm); }, blas.stream());
}

/// Adds `input` in the product's epilogue, which saves writing `out` and reading it back.
bool try_fused_input(const AffineProduct& p, const Product& product, const Blas& blas) {
  std::optional<Gemm> gemm = product.as_one_gemm();
  if (!gemm || gemm->n == 1 || p.beta == 0 || !is_wide_aligned(p.input.data)) return false;
  gemm->beta = p.beta;
  const bool is_narrow = size_of(gemm->dtype) == 2;
  Fusion fusion;
  if (p.input.shape.elements() == product.result.shape.elements()) {
    fusion.addend = p.input.data;
  } else if (is_bias(p) && (is_narrow ? static_cast<float>(p.beta) == 1 : p.beta == 1)) {
    fusion.bias = p.input.data;
    gemm->beta = 0;
  } else {
    return false;
  }
  return (!is_narrow || blas.fuses_in_kernel(*gemm, fusion)) && blas.try_multiply(*gemm, fusion);
}

/// Sums out_grad's columns while y_grad's product reads them.
bool try_fused_bias_grad(const AddmmGradArgs& args, const StagedBackward& steps, const Blas& blas) {
  const AffineProduct& p = args.product;
  if (!args.input_grad || !steps.y_grad || !is_bias(p) || p.beta != 1 || size_of(p.x.dtype) != 2 ||
      !is_wide_aligned(args.input_grad->data)) {
    return false;
  }
  const std::optional<Gemm> gemm = steps.y_grad->product().as_one_gemm();
  const Fusion fusion{.column_sums = args.input_grad->data};
  return gemm && gemm->batch == 1 && blas.fuses_in_kernel(*gemm, fusion) &&
         blas.try_multiply(*gemm, fusion);
}

/// Sums out_grad's columns on the multiprocessors that the products leave idle. y_grad has the
/// fewest tiles, so it starts first, and the sums queue behind its blocks.
template <class Sums>
void run_beside_products(const Sums& sums, const StagedBackward& steps, const Blas& blas,
                         BlasContext& context) {
  const SideStream side(Blas::state_of(context), blas.stream());
  const auto& first = steps.y_grad ? steps.y_grad : steps.x_grad;
  if (first) run_series(*first, blas);
  sums.run(side.get());
  if (steps.y_grad && steps.x_grad) run_series(*steps.x_grad, blas);
  side.join();
}

class Forward {
 public:
  Forward(const AddmmArgs& args, Carver& memory) : args_(args), steps_(args, memory) {}

  void launch(BlasContext& context, cudaStream_t stream) const {
    if (try_tall_forward(args_, stream)) return;
    const Blas blas(context, steps_.blas_workspace, stream);
    if (try_fused_input(args_.product, steps_.out.product(), blas)) return;
    steps_.run([&](const GemmSeries& series) { run_series(series, blas); }, stream);
  }

 private:
  const AddmmArgs& args_;
  StagedForward steps_;
};

class Backward {
 public:
  Backward(const AddmmGradArgs& args, Carver& memory)
      : args_(args),
        tall_(plan_tall_pass(args, memory)),
        steps_(args, memory, tall_.has_value()),
        column_sums_(tall_ ? std::nullopt : ColumnSums::plan(args, memory)) {}

  void launch(BlasContext& context, cudaStream_t stream) {
    if (tall_ && try_tall_pass(*tall_, stream)) {
      if (steps_.input_grad && tall_->bias_grad == nullptr) steps_.input_grad->run(stream);
      return;
    }
    const Blas blas(context, steps_.blas_workspace, stream);
    if (try_fused_bias_grad(args_, steps_, blas)) {
      steps_.y_grad.reset();
      steps_.input_grad.reset();
    } else if (column_sums_ && is_wide_aligned(args_.out_grad.data)) {
      if (hides_bias_grad(args_)) return run_beside_products(*column_sums_, steps_, blas, context);
      column_sums_->run(stream);
      steps_.input_grad.reset();
    } else if (steps_.input_grad && hides_bias_grad(args_)) {
      return run_beside_products(*steps_.input_grad, steps_, blas, context);
    }
    steps_.run([&](const GemmSeries& series) { run_series(series, blas); }, stream);
  }

 private:
  const AddmmGradArgs& args_;
  std::optional<TallPass> tall_;
  StagedBackward steps_;
  std::optional<ColumnSums> column_sums_;
};

template <class Call, class Args>
std::size_t bytes_for(const Args& args) {
  check(args);
  Carver memory;
  const auto copies = padded(args, memory);
  [[maybe_unused]] const Call call(copies ? copies->args : args, memory);
  return memory.bytes();
}

template <class Call, class Args>
void run(const Args& args, BlasContext& context, DeviceBytes workspace, cudaStream_t stream) {
  check(args);
  Carver memory(workspace);
  const auto copies = padded(args, memory);
  Call call(copies ? copies->args : args, memory);
  require_pointers(args);
  memory.require_fit("workspace");
  check_nothing_is_pending();

  if (!copies) return call.launch(context, stream);
  resize(copies->before, stream);
  call.launch(context, stream);
  resize(copies->after, stream);
}

}  // namespace

std::size_t workspace_bytes(const AddmmArgs& args) { return bytes_for<Forward>(args); }
std::size_t workspace_bytes(const AddmmGradArgs& args) { return bytes_for<Backward>(args); }

void addmm(const AddmmArgs& args, BlasContext& context, DeviceBytes workspace,
           cudaStream_t stream) {
  run<Forward>(args, context, workspace, stream);
}

void addmm_grad(const AddmmGradArgs& args, BlasContext& context, DeviceBytes workspace,
                cudaStream_t stream) {
  run<Backward>(args, context, workspace, stream);
}

}  // namespace backcheck::gpu
