#include "blas/blas.hpp"

#include <algorithm>
#include <limits>

#include "blas/join_parts.hpp"
#include "blas/lt_problem.hpp"

namespace backcheck::gpu {
namespace {

/// A context forgets cuBLASLt's choices when it holds this many.
constexpr std::size_t kRememberedChoices = 1024;
/// A matrix times a vector with this many rows fills the device without a split of its sum.
constexpr std::int64_t kUnsplitRows = 1 << 16;

/// A sum is split until so many results keep the device busy. A part that is shorter than this
/// takes longer to store than to multiply.
constexpr double kBusyResults = 8 << 20;
constexpr double shortest_part(DType dtype) { return size_of(dtype) == 2 ? 512 : 64; }
/// The most is NVIDIA's advice for Hopper.
constexpr std::size_t kLeastBytes = 1 << 20;
constexpr std::size_t kMostBytes = 32 << 20;

/// alpha or beta, in the accumulator's type.
class Scalar {
 public:
  Scalar(double value, DType dtype)
      : wide_(value), narrow_(static_cast<float>(value)), is_wide_(dtype == DType::float64) {}

  const void* address() const { return is_wide_ ? static_cast<const void*>(&wide_) : &narrow_; }

 private:
  double wide_;
  float narrow_;
  bool is_wide_;
};

int kind_of(const Fusion& fusion) {
  if (fusion.addend != nullptr) return 1;
  if (fusion.bias != nullptr) return 2;
  return fusion.column_sums != nullptr ? 3 : 0;
}

Gemm member_of(Gemm gemm, std::int64_t member) {
  gemm.advance(member * gemm.a.batch_stride, member * gemm.b.batch_stride,
               member * gemm.c.batch_stride);
  gemm.batch = 1;
  return gemm;
}

LtChoice choose(cublasLtHandle_t handle, const BlasFaults& faults, LtProblem& problem,
                const Gemm& gemm, bool is_fused, std::size_t workspace_bytes) {
  // The other schemes add the parts of a split sum in the output's type.
  const bool is_narrow = size_of(gemm.c_dtype()) == 2;
  const std::uint32_t splitting =
      is_narrow ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : CUBLASLT_REDUCTION_SCHEME_MASK;
  // Algorithm 66 needs 16 bytes, so the last search finds others where it fills the first two.
  for (const LtSearch search :
       {LtSearch{splitting}, LtSearch{CUBLASLT_REDUCTION_SCHEME_NONE}, LtSearch{splitting, 8}}) {
    for (const auto& algorithm : problem.candidates(handle, workspace_bytes, search)) {
      const int id = setting(algorithm, CUBLASLT_ALGO_CONFIG_ID);
      const int splits = setting(algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM);
      if (faults.is_sound(id, splits, gemm)) return {algorithm};
      // If only the split is at fault, the same split into equal parts is nearly as fast.
      if (is_narrow && gemm.batch == 1 && faults.is_sound(id, 1, gemm) &&
          static_cast<std::size_t>(splits * gemm.m * gemm.n) * sizeof(float) <= workspace_bytes &&
          gemm.k / splits >= 8) {
        return {.parts = is_fused ? 0 : splits};
      }
    }
  }
  return {};
}

}  // namespace

std::size_t Blas::bytes_for(const Gemm& gemm) {
  const double results = static_cast<double>(gemm.m) * gemm.n * gemm.batch;
  const double parts = std::min(gemm.k / shortest_part(gemm.dtype), kBusyResults / results);
  const double bytes = parts < 2 ? 0 : parts * results * accumulator_size(gemm.dtype);
  return static_cast<std::size_t>(std::clamp<double>(bytes, kLeastBytes, kMostBytes));
}

Blas::Blas(BlasContext& context, DeviceBytes workspace, cudaStream_t stream)
    : handle_(context.handle_.get()),
      state_(state_of(context)),
      workspace_(workspace),
      stream_(stream) {}

void Blas::multiply(const Gemm& gemm) const {
  if (state_.faults.can_batch(gemm)) return multiply_batch(gemm);
  for (std::int64_t i = 0; i < gemm.batch; ++i) multiply_batch(member_of(gemm, i));
}

void Blas::multiply_batch(const Gemm& gemm) const {
  const BlasFaults& faults = state_.faults;
  // cuBLAS is better at a matrix times a vector, and with this many rows has no cause to split.
  const bool is_long_vector = gemm.n == 1 && gemm.m >= kUnsplitRows && gemm.k <= gemm.m &&
                              faults.is_sound(kHopperAlgorithm, 1, gemm);
  if (size_of(gemm.dtype) > 2 || is_long_vector) {
    multiply_uninspected(gemm, faults.compute_type(gemm.dtype));
  } else if (!try_multiply(gemm, {})) {
    // As for sizes past 32 bits. A pedantic product uses no tensor cores, and so no algorithm 66.
    multiply_uninspected(gemm, CUBLAS_COMPUTE_32F_PEDANTIC);
  }
}

void Blas::multiply_uninspected(const Gemm& g, cublasComputeType_t compute_type) const {
  const auto operation = [](const auto& operand) {
    return operand.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const cudaDataType_t type = library_type(g.dtype);
  // In this order, since setting the stream resets the workspace.
  check_status(cublasSetStream(handle_, stream_), "setting cuBLAS's stream");
  check_status(cublasSetWorkspace(handle_, workspace_.data, workspace_.size),
               "setting cuBLAS's workspace");
  // cuBLAS is column-major, so it is asked for the transpose, bT aT.
  check_status(cublasGemmStridedBatchedEx_64(
                   handle_, operation(g.b), operation(g.a), g.n, g.m, g.k,
                   Scalar(g.alpha, g.dtype).address(), g.b.data, type, g.b.row_stride,
                   g.b.batch_stride, g.a.data, type, g.a.row_stride, g.a.batch_stride,
                   Scalar(g.beta, g.dtype).address(), g.c.data, library_type(g.c_dtype()),
                   g.c.row_stride, g.c.batch_stride, g.batch, compute_type, CUBLAS_GEMM_DEFAULT),
               "cuBLAS's product");
}

LtChoice Blas::choice_for(const Gemm& g, const Fusion& fusion, std::size_t workspace_bytes) const {
  const BlasFaults& faults = state_.faults;
  const std::int64_t largest = std::max({g.m, g.n, g.k, g.batch, longest_row(g)});
  if (largest > std::numeric_limits<std::int32_t>::max() || !faults.can_batch(g)) return {};
  const LtAlignments alignments(g, fusion);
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
      packed({alignments.a, alignments.b, alignments.c, alignments.d}),
      static_cast<std::int64_t>(workspace_bytes)};
  auto& choices = state_.choices;
  if (const auto known = choices.find(key); known != choices.end()) return known->second;
  if (choices.size() >= kRememberedChoices) choices.clear();
  LtProblem problem(g, fusion, faults.compute_type(g.dtype));
  return choices[key] =
             choose(lt_handle(), faults, problem, g, kind_of(fusion) != 0, workspace_bytes);
}

bool Blas::fuses_in_kernel(const Gemm& gemm, const Fusion& fusion) const {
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

bool Blas::try_multiply(const Gemm& gemm, const Fusion& fusion, DeviceBytes workspace) const {
  const auto [algorithm, parts] = choice_for(gemm, fusion, workspace.size);
  if (!algorithm) return parts > 1 && try_in_parts(gemm, parts);

  LtProblem problem(gemm, fusion, state_.faults.compute_type(gemm.dtype));
  const cublasStatus_t status = cublasLtMatmul(
      lt_handle(), &problem.operation, Scalar(gemm.alpha, gemm.dtype).address(), gemm.b.data,
      &problem.a, gemm.a.data, &problem.b, Scalar(gemm.beta, gemm.dtype).address(),
      fusion.addend != nullptr ? fusion.addend : gemm.c.data, &problem.c, gemm.c.data, &problem.d,
      &*algorithm, workspace.data, workspace.size, stream_);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check_status(status, "cuBLASLt's product");
  return true;
}

bool Blas::try_in_parts(const Gemm& gemm, int parts) const {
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

}  // namespace backcheck::gpu
