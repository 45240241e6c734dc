#include <algorithm>

#include <backcheck/cuda/baseline/sparse_dense.hpp>
#include <backcheck/cuda/baseline/sparse_sparse.hpp>
#include <backcheck/cuda/sparse_dense.hpp>
#include <backcheck/cuda/sparse_sparse.hpp>

#include "common/cuda_binding.hpp"
#include "sparse_matmul/family.hpp"

namespace backcheck::properties::sparse_matmul {
namespace {

template <class Args>
constexpr bool kIsAllSparse =
    std::same_as<Args, SparseSparseArgs> || std::same_as<Args, SparseSparseGradArgs>;

bool is_csr(const SparseView& matrix) { return matrix.pattern.format() == SparseFormat::csr; }

void run(const SparseDenseArgs& args, const auto&... rest) {
  is_csr(args.x) ? gpu::matmul_csr_dense(args, rest...) : gpu::matmul_coo_dense(args, rest...);
}
void run(const SparseDenseGradArgs& args, const auto&... rest) {
  is_csr(args.x) ? gpu::matmul_csr_dense_grad(args, rest...)
                 : gpu::matmul_coo_dense_grad(args, rest...);
}
void run(const MaskedMatmulArgs& args, const auto&... rest) {
  gpu::masked_matmul_csr(args, rest...);
}
void run(const MaskedMatmulGradArgs& args, const auto&... rest) {
  gpu::masked_matmul_csr_grad(args, rest...);
}
void run(const SparseSparseArgs& args, const auto&... rest) {
  is_csr(args.x) ? gpu::matmul_csr_csr(args, rest...) : gpu::matmul_coo_coo(args, rest...);
}
void run(const SparseSparseGradArgs& args, const auto&... rest) {
  is_csr(args.x) ? gpu::matmul_csr_csr_grad(args, rest...)
                 : gpu::matmul_coo_coo_grad(args, rest...);
}

/// Returns `body(std::type_identity<Plan>{}, patterns...)`, for the plan that these arguments take.
template <class Args>
auto with_patterns(const Args& args, const auto& body) {
  if constexpr (std::same_as<Args, SparseSparseArgs>) {
    return body(std::type_identity<gpu::SparseSparsePlan>(), args.x.pattern, args.y.pattern);
  } else if constexpr (std::same_as<Args, SparseSparseGradArgs>) {
    return body(std::type_identity<gpu::SparseSparseGradPlan>(),
                gpu::SparseSparseGradPatterns{args.x.pattern, args.y.pattern, args.out_grad.pattern,
                                              args.pattern, args.x_grad.has_value(),
                                              args.y_grad.has_value()});
  } else if constexpr (std::same_as<Args, MaskedMatmulArgs>) {
    return body(std::type_identity<gpu::SparsePlan>(), args.mask);
  } else if constexpr (std::same_as<Args, MaskedMatmulGradArgs>) {
    return body(std::type_identity<gpu::SparsePlan>(), args.out_grad.pattern);
  } else {
    return body(std::type_identity<gpu::SparsePlan>(), args.x.pattern);
  }
}

/// A full result cannot be sized without a plan, so there "no plan" builds one in each call.
template <class Args>
bool needs_a_plan(const Args& args) {
  if constexpr (std::same_as<Args, SparseSparseGradArgs>) {
    return args.pattern == GradientPattern::full;
  }
  return std::same_as<Args, SparseSparseArgs>;
}

template <class Args>
ScratchOf<std::size_t> bytes_with_plan(const Args& args) {
  const gpu::PlanBytes plan = with_patterns(
      args,
      []<class Plan>(std::type_identity<Plan>, const auto&... p) { return Plan::bytes(p...); });
  return {plan.storage, plan.scratch, gpu::workspace_bytes_with_plan(args)};
}

/// About the terms of a product, if entries are spread evenly over its `inner` size.
double evenly_spread_terms(const SparsePattern& a, const SparsePattern& b, std::int64_t inner) {
  return static_cast<double>(a.entries()) * static_cast<double>(b.entries()) /
         std::max(static_cast<double>(a.members()) * static_cast<double>(inner), 1.0);
}

/// What a caller who keeps a plan for a full result adds to its storage, for the terms' places.
template <class Args>
std::size_t spare_storage(const Args& args) {
  constexpr double kBytesPerTerm = 4;
  constexpr double kMost = 1 << 30;
  double terms = 0;
  if constexpr (std::same_as<Args, SparseSparseArgs>) {
    terms = evenly_spread_terms(args.x.pattern, args.y.pattern, args.x.pattern.cols());
  }
  if constexpr (std::same_as<Args, SparseSparseGradArgs>) {
    const SparsePattern& out = args.out_grad.pattern;
    terms = evenly_spread_terms(out, args.y.pattern, out.cols()) +
            evenly_spread_terms(args.x.pattern, out, out.rows());
  }
  return needs_a_plan(args) ? static_cast<std::size_t>(std::min(kBytesPerTerm * terms, kMost)) : 0;
}

template <class Args>
ScratchOf<std::size_t> scratch_bytes(const Args& args, bool keeps_plan) {
  if constexpr (!std::same_as<Args, SparseSparseArgs>) {
    if (!keeps_plan && !needs_a_plan(args)) return {.workspace = gpu::workspace_bytes(args)};
  }
  const ScratchOf<std::size_t> bytes = bytes_with_plan(args);
  if (keeps_plan) return {bytes.plan + spare_storage(args), bytes.plan_scratch, bytes.workspace};
  return {.workspace = bytes.plan + bytes.plan_scratch + bytes.workspace};
}

template <class Args>
auto make_plan(const Args& args, const ScratchOf<std::span<std::byte>>& scratch,
               cudaStream_t stream) {
  return with_patterns(args, [&]<class Plan>(std::type_identity<Plan>, const auto&... p) {
    return Plan(p..., bytes_of(scratch.plan), bytes_of(scratch.plan_scratch), stream);
  });
}

template <class Args>
Launch prepare(const Args& args, bool keeps_plan, const Call& call) {
  const std::span<std::byte> workspace = call.scratch.workspace;
  cudaStream_t stream = stream_of(call);
  if (keeps_plan) {
    const auto plan = make_plan(args, call.scratch, stream);
    return [=] { run(args, plan, bytes_of(workspace), stream); };
  }
  if constexpr (!std::same_as<Args, SparseSparseArgs>) {
    if (!needs_a_plan(args)) return [=] { run(args, bytes_of(workspace), stream); };
  }
  const ScratchOf<std::size_t> bytes = bytes_with_plan(args);
  const ScratchOf<std::span<std::byte>> parts{workspace.first(bytes.plan),
                                              workspace.subspan(bytes.plan, bytes.plan_scratch),
                                              workspace.last(bytes.workspace)};
  return [=] { run(args, make_plan(args, parts, stream), bytes_of(parts.workspace), stream); };
}

template <class Args>
Launch prepare_cusparse(const Args& args, const std::string& name, const Call& call) {
  cudaStream_t stream = stream_of(call);
  if constexpr (kIsAllSparse<Args>) {
    using enum gpu::baseline::SpGemmSteps;
    const auto whole = call.choice != nullptr ? all : all_untuned;
    const auto product = std::make_shared<gpu::baseline::SparseSparse>(
        args, stream, name == kCusparseReuse ? values : whole);
    if (call.choice != nullptr) *call.choice = {product->algorithms(), product->bytes()};
    return [=] { product->run(stream); };
  } else {
    const auto product = std::make_shared<gpu::baseline::SparseDenseProduct>(
        args, gpu::baseline::SparseDenseOptions{name == kCusparse, call.choice != nullptr}, stream);
    if (call.choice != nullptr) *call.choice = {product->choice(), product->bytes()};
    return [=] { product->run(stream); };
  }
}

template <class Args>
void bind_with_blas(const std::function<Args(const Call&)>& args_of,
                    Implementation& implementation) {
  implementation.scratch_bytes = [=](const Call& call) {
    const Args args = args_of(call);
    ScratchOf<std::size_t> bytes = bytes_with_plan(args);
    bytes.workspace = gpu::workspace_bytes_with_plan(args, gpu::Cublas::allowed);
    return bytes;
  };
  implementation.prepare = [=](const Call& call) -> Launch {
    const Args args = args_of(call);
    cudaStream_t stream = stream_of(call);
    return [args, stream, plan = make_plan(args, call.scratch, stream),
            workspace = bytes_of(call.scratch.workspace),
            blas = &context_for(call.stream)] { run(args, plan, workspace, stream, blas); };
  };
}

template <class Args>
void bind(const Kind& kind, Args (*args_of)(const Kind&, const Call&),
          Implementation& implementation) {
  if (implementation.role == Role::library) {
    implementation.prepare = [=, name = implementation.name](const Call& call) {
      return prepare_cusparse(args_of(kind, call), name, call);
    };
    return;
  }
  if constexpr (!kIsAllSparse<Args>) {
    if (implementation.name == kCudaBlas) {
      return bind_with_blas<Args>(std::bind_front(args_of, kind), implementation);
    }
  }
  const bool keeps_plan = implementation.name == kCuda;
  implementation.scratch_bytes = [=](const Call& call) {
    return scratch_bytes(args_of(kind, call), keeps_plan);
  };
  implementation.prepare = [=](const Call& call) {
    return prepare(args_of(kind, call), keeps_plan, call);
  };
}

}  // namespace

void bind_cuda(Implementation& implementation) {
  const std::vector<Kind> kinds = all_kinds();
  const Kind kind = *std::ranges::find(kinds, implementation.op, &Kind::name);
  const auto bind_either = [&](auto forward_args, auto backward_args) {
    kind.pass == Pass::forward ? bind(kind, forward_args, implementation)
                               : bind(kind, backward_args, implementation);
  };
  switch (kind.operands) {
    case Operands::sparse_dense: return bind_either(sparse_dense_args, sparse_dense_grad_args);
    case Operands::masked: return bind_either(masked_args, masked_grad_args);
    case Operands::sparse_sparse: return bind_either(sparse_sparse_args, sparse_sparse_grad_args);
  }
}

}  // namespace backcheck::properties::sparse_matmul
