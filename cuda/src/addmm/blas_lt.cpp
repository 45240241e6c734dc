#include "addmm/blas_lt.hpp"

#include <algorithm>
#include <limits>

#include "addmm/lt_problem.hpp"
#include "addmm/tuning.hpp"

namespace backcheck::gpu::affine {
namespace {

constexpr std::int64_t kMaxSize = std::numeric_limits<std::int32_t>::max();

/// Families of 16-bit kernels. On Hopper the first is the faster, but for the longest sums.
constexpr int kHopperAlgorithm = 66;
constexpr int kAmpereAlgorithm = 21;

std::int64_t longest_row(const Gemm& gemm) {
  return std::max({gemm.a.row_stride, gemm.b.row_stride, gemm.c.row_stride});
}

cublasLtHandle_t lt_handle(const Blas& blas) {
  return reinterpret_cast<cublasLtHandle_t>(blas.handle());
}

int kind_of(const Fusion& fusion) {
  if (fusion.addend) return fusion.addend->row_stride == 0 ? 1 : 2;
  if (fusion.bias != nullptr) return 3;
  return fusion.column_sums != nullptr ? 4 : 0;
}

LtChoice choose(cublasLtHandle_t handle, LtProblem& problem, const Gemm& gemm, bool is_fused,
                std::size_t workspace_bytes) {
  // The other schemes add the parts of a split sum in the output's type.
  const bool is_narrow = size_of(gemm.dtype) == 2 && !gemm.c_is_accumulator;
  const std::uint32_t splitting =
      is_narrow ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : CUBLASLT_REDUCTION_SCHEME_MASK;
  for (const std::uint32_t schemes : {splitting, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_NONE}}) {
    for (const auto& algorithm : problem.candidates(handle, workspace_bytes, schemes)) {
      const int id = setting(algorithm, CUBLASLT_ALGO_CONFIG_ID);
      const int splits = setting(algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM);
      if (is_sound(id, splits, gemm)) return {algorithm};
      // If only the split is at fault, the same split into equal parts is nearly as fast.
      if (is_narrow && gemm.batch == 1 && is_sound(id, 1, gemm) &&
          static_cast<std::size_t>(splits * gemm.m * gemm.n) * sizeof(float) <= workspace_bytes &&
          gemm.k / splits >= 8) {
        return {.parts = is_fused ? 0 : splits};
      }
    }
  }
  return {};
}

}  // namespace

bool is_sound(int algorithm, int splits, const Gemm& gemm) {
  if (algorithm != kHopperAlgorithm) return true;
  const std::int64_t row_bytes = longest_row(gemm) * static_cast<std::int64_t>(size_of(gemm.dtype));
  return (splits <= 1 || gemm.k % splits == 0) && row_bytes <= kMaxSize;
}

LtChoice BlasLt::choice_for(const Gemm& g, const Fusion& fusion,
                            std::size_t workspace_bytes) const {
  if (std::max({g.m, g.n, g.k, g.batch, longest_row(g)}) > kMaxSize) return {};
  LtProblem problem(g, fusion);
  const auto packed = [](std::initializer_list<std::int64_t> small_numbers) {
    std::int64_t all = 0;
    for (const std::int64_t number : small_numbers) all = all << 10 | number;
    return all;
  };
  const std::array<std::int64_t, 15> key{
      g.m,
      g.n,
      g.k,
      g.batch,
      g.a.row_stride,
      g.b.row_stride,
      g.c.row_stride,
      g.a.batch_stride,
      g.b.batch_stride,
      g.c.batch_stride,
      static_cast<int>(g.dtype),
      kind_of(fusion),
      packed({g.a.is_transposed, g.b.is_transposed, g.c_is_accumulator}),
      packed({problem.a.alignment, problem.b.alignment, problem.c.alignment, problem.d.alignment}),
      static_cast<std::int64_t>(workspace_bytes)};
  auto& choices = Blas::state_of(context_).choices;
  if (const auto known = choices.find(key); known != choices.end()) return known->second;
  if (choices.size() >= tuning::kRememberedChoices) choices.clear();
  return choices[key] = choose(lt_handle(blas_), problem, g, kind_of(fusion) != 0, workspace_bytes);
}

bool BlasLt::fuses_in_kernel(const Gemm& gemm, const Fusion& fusion) const {
  const auto first_choice = [&](const Fusion& with) {
    const auto algorithm = choice_for(gemm, with, workspace_.size).algorithm;
    if (!algorithm) return std::array{-1, 0, 0};
    return std::array{setting(*algorithm, CUBLASLT_ALGO_CONFIG_ID),
                      setting(*algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM),
                      setting(*algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID)};
  };
  // These are the kernels that were seen to do it.
  if (fusion.column_sums == nullptr) {
    const auto [id, splits, tile] = first_choice(fusion);
    return id == kHopperAlgorithm && splits <= 1;
  }
  const auto plain = first_choice({});
  return plain[0] == kAmpereAlgorithm && first_choice(fusion) == plain;
}

void BlasLt::multiply(const Gemm& gemm) const {
  // cuBLAS is better at a matrix times a vector, and with this many rows has no cause to split.
  const bool is_long_vector = gemm.n == 1 && gemm.m >= tuning::kUnsplitRows && gemm.k <= gemm.m &&
                              is_sound(kHopperAlgorithm, 1, gemm);
  if (size_of(gemm.dtype) > 2 || is_long_vector || !try_multiply(gemm, {})) blas_.multiply(gemm);
}

bool BlasLt::try_multiply(const Gemm& gemm, const Fusion& fusion, DeviceBytes workspace) const {
  const auto [algorithm, parts] = choice_for(gemm, fusion, workspace.size);
  if (!algorithm) return parts > 1 && try_in_parts(gemm, parts);

  LtProblem problem(gemm, fusion);
  const auto alpha = static_cast<float>(gemm.alpha);
  const auto beta = static_cast<float>(gemm.beta);
  const auto scalar = [&](const double& wide, const float& narrow) -> const void* {
    return gemm.dtype == DType::float64 ? static_cast<const void*>(&wide) : &narrow;
  };
  const cublasStatus_t status = cublasLtMatmul(
      lt_handle(blas_), &problem.operation, scalar(gemm.alpha, alpha), gemm.b.data,
      &problem.a.layout, gemm.a.data, &problem.b.layout, scalar(gemm.beta, beta),
      fusion.addend ? fusion.addend->data : gemm.c.data, &problem.c.layout, gemm.c.data,
      &problem.d.layout, &*algorithm, workspace.data, workspace.size, stream_);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check_status(status, "cuBLASLt's product");
  return true;
}

bool BlasLt::try_in_parts(const Gemm& gemm, int parts) const {
  // Where the terms are neighbours, each part must start at 16 bytes as the whole does.
  const int granule = gemm.a.is_transposed && !gemm.b.is_transposed ? 1 : 8;
  Gemm each = gemm;
  each.k = gemm.k / parts / granule * granule;
  each.batch = parts;
  each.a.batch_stride = each.k * (gemm.a.is_transposed ? gemm.a.row_stride : 1);
  each.b.batch_stride = each.k * (gemm.b.is_transposed ? 1 : gemm.b.row_stride);
  each.c = {workspace_.data, gemm.n, gemm.m * gemm.n};
  each.c_is_accumulator = true;
  each.alpha = 1;
  each.beta = 0;
  if (!try_multiply(each, {}, {})) return false;
  join_parts(gemm, static_cast<const float*>(workspace_.data), parts, each.k * parts, stream_);
  return true;
}

}  // namespace backcheck::gpu::affine
