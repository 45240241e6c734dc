#include "addmm/tall.hpp"

#include "addmm/products.hpp"
#include "addmm/tuning.hpp"
#include "common/sizes.hpp"

namespace backcheck::gpu::affine {
namespace {

/// No tile has fewer rows or columns.
constexpr int kMinTile = 32;

int padded(std::int64_t width, int most = tuning::kMaxTallWidth) {
  return std::max(kMinTile, 1 << ceil_log2(std::min<std::int64_t>(width, most)));
}

/// How y is cut.
struct Slabs {
  int k, n;
  std::int64_t across_k, across_n;

  explicit Slabs(const Batches& sizes) : Slabs(sizes, tuning::kSmallSlabWidth) {
    if (terms(sizes.m) > tuning::kMostSmallSlabTerms) *this = {sizes, tuning::kMaxTallWidth};
  }

  std::int64_t count() const { return across_k * across_n; }
  /// Of one product, with the padding.
  double terms(std::int64_t rows) const {
    return static_cast<double>(ceil_div(rows, tuning::kSmallSlabWidth) * tuning::kSmallSlabWidth) *
           static_cast<double>(count()) * k * n;
  }
  std::int64_t x_partial_floats(std::int64_t rows) const {
    return across_n > 1 ? across_n * rows * across_k * k : 0;
  }

 private:
  Slabs(const Batches& sizes, int width)
      : k(padded(sizes.k, width)),
        n(padded(sizes.n, width)),
        across_k(ceil_div(sizes.k, k)),
        across_n(ceil_div(sizes.n, n)) {}
};

bool sums_bias_grad(const AddmmGradArgs& args) {
  return args.input_grad && args.product.beta != 0 && is_bias(args.product);
}

template <class Void>
TallMatrix<Void> matrix(Void* data, std::int64_t width, DType dtype) {
  return {data, static_cast<int>(width),
          common_alignment(reinterpret_cast<std::uintptr_t>(data) | (width * size_of(dtype)))};
}

/// A 16-bit tile is read flat where no asynchronous copy fits its rows, and is written flat where
/// the warps' stores would share sectors.
void flatten(TallPass& pass) {
  const auto mark = [&](auto& matrix, int slabs, bool pays) {
    matrix.is_flat = pays && slabs == 1 && size_of(pass.dtype) == 2 && matrix.data != nullptr &&
                     is_wide_aligned(matrix.data);
  };
  mark(pass.out_grad, pass.n_slabs, pass.out_grad.unit == 2);
  mark(pass.x, pass.k_slabs, pass.x.unit == 2);
  mark(pass.x_grad, pass.k_slabs, pass.x_grad.unit < kWideBytes);
}

std::int64_t rows_that_pay(const AddmmGradArgs& args, bool has_bias, std::int64_t k,
                           std::int64_t n) {
  const bool is_small = padded(k) * padded(n) <= tuning::kSmallTallArea;
  const tuning::TallRows rows = args.out_grad.dtype == DType::float32
                                    ? tuning::float32_rows(k, n, is_small)
                                    : tuning::tensor_core_rows(k, n, is_small);
  if (args.x_grad && args.y_grad) return has_bias ? rows.all : rows.x_and_y;
  if (has_bias && (args.x_grad || args.y_grad)) return rows.bias_and_one;
  return args.y_grad ? rows.y_alone : tuning::kNever;
}

}  // namespace

bool is_bias(const AffineProduct& product) {
  const std::int64_t n = size_from_end(product.y.shape, 0);
  return product.input.shape.elements() == n && size_from_end(product.input.shape, 0) == n;
}

bool suits_tall_pass(const AddmmGradArgs& args) {
  const AffineProduct& p = args.product;
  const Batches sizes(p);
  const auto& [m, k, n, axes] = sizes;
  const bool has_bias = sums_bias_grad(args);
  if (p.x.dtype == DType::float64 || p.alpha == 0 || !axes.empty() || std::min({m, k, n}) == 0) {
    return false;
  }
  const bool is_narrow = std::max(k, n) <= tuning::kMaxTallWidth;
  if (is_narrow && m >= rows_that_pay(args, has_bias, k, n)) return true;
  const Slabs slabs(sizes);
  if (!args.y_grad || !(args.x_grad || has_bias) || std::min(k, n) == 1 ||
      slabs.count() > tuning::kMostSlabs ||
      (args.x_grad && slabs.x_partial_floats(m) > tuning::kMostXPartialFloats)) {
    return false;
  }
  return slabs.terms(m) <= tuning::kMostLaunchBoundTerms ||
         (!is_narrow && tuning::slabs_pay(k, n, size_of(p.x.dtype) == 2));
}

std::optional<TallPass> plan_tall_pass(const AddmmGradArgs& args, Carver& memory) {
  if (!suits_tall_pass(args)) return {};
  const AffineProduct& p = args.product;
  const DType dtype = p.x.dtype;
  const Batches sizes(p);
  const auto& [m, k, n, axes] = sizes;
  const Slabs slabs(sizes);
  TallPass pass{.dtype = dtype,
                .rows = m,
                .x = matrix(args.y_grad ? p.x.data : nullptr, k, dtype),
                .y = matrix(args.x_grad ? p.y.data : nullptr, n, dtype),
                .out_grad = matrix(args.out_grad.data, n, dtype),
                .x_grad = matrix(args.x_grad ? args.x_grad->data : nullptr, k, dtype),
                .y_grad = args.y_grad ? args.y_grad->data : nullptr,
                // NOLINTNEXTLINE(bugprone-unchecked-optional-access): sums_bias_grad checks it
                .bias_grad = sums_bias_grad(args) ? args.input_grad->data : nullptr,
                .alpha = static_cast<float>(p.alpha),
                .beta = static_cast<float>(p.beta),
                .padded_k = slabs.k,
                .padded_n = slabs.n,
                .k_slabs = static_cast<int>(slabs.across_k),
                .n_slabs = static_cast<int>(slabs.across_n)};
  flatten(pass);
  const auto tile_of = dtype == DType::float32 ? tuning::float32_tile : tuning::tensor_core_tile;
  const tuning::TallTile tile = tile_of(pass.padded_k, pass.padded_n);
  const int resident = tuning::kMostMultiprocessors * tile.blocks_per_multiprocessor;
  pass.max_blocks =
      static_cast<int>(std::min(ceil_div(m, tile.rows), ceil_div(resident, slabs.count())));
  pass.partials = memory.take<float>(std::int64_t{pass.max_blocks} * pass.block_floats());
  if (args.x_grad) pass.x_partials = memory.take<float>(slabs.x_partial_floats(m));
  return pass;
}

bool try_tall_forward(const AddmmArgs& args, cudaStream_t stream) {
  const AffineProduct& p = args.product;
  const DType dtype = p.x.dtype;
  const auto [m, k, n, axes] = Batches(p);
  const auto alpha = static_cast<float>(p.alpha);
  const auto beta = static_cast<float>(p.beta);
  if (size_of(dtype) != 2 || alpha == 0 || (beta != 0 && !is_bias(p)) || !axes.empty() ||
      std::min(k, n) < 2 || std::max(k, n) > tuning::kMaxTallWidth ||
      m < tuning::forward_rows(k, n)) {
    return false;
  }
  TallPass pass{.dtype = dtype,
                .rows = m,
                .y = matrix(p.y.data, n, dtype),
                .out_grad = matrix(p.x.data, k, dtype),
                .x_grad = matrix(args.out.data, n, dtype),
                .alpha = alpha,
                .beta = beta,
                .padded_k = padded(n),
                .padded_n = padded(k),
                .max_blocks = std::numeric_limits<int>::max(),
                .bias = beta != 0 ? p.input.data : nullptr};
  flatten(pass);
  const auto launch = dtype == DType::float16 ? launch_float16_forward : launch_bfloat16_forward;
  return launch(pass, stream) > 0;
}

bool try_tall_pass(const TallPass& pass, cudaStream_t stream) {
  const int blocks = pass.dtype == DType::float32   ? launch_float32_pass(pass, stream)
                     : pass.dtype == DType::float16 ? launch_float16_pass(pass, stream)
                                                    : launch_bfloat16_pass(pass, stream);
  if (blocks > 0) launch_tall_join(pass, blocks, stream);
  return blocks > 0;
}

}  // namespace backcheck::gpu::affine
