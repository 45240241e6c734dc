// Each call is one or two of cuSPARSE's products; this lists the ways to compute each.
#include <array>

#include <backcheck/cuda/baseline/sparse_dense.hpp>

#include "common/sizes.hpp"
#include "products.hpp"
#include "race.hpp"
#include "sparse_matmul/dense/pointers.hpp"
#include "sparse_matmul/pattern_checks.hpp"

namespace backcheck::gpu::baseline {
namespace {

/// The first is the fixed choice.
constexpr std::array<Algorithm, 8> kAlgorithms{{
    {"CSR_ALG2", false, CUSPARSE_SPMM_CSR_ALG2},
    {"CSR_ALG3", false, CUSPARSE_SPMM_CSR_ALG3},
    {"COO_ALG4", true, CUSPARSE_SPMM_COO_ALG4},
    {"CSR_ALG1", false, CUSPARSE_SPMM_CSR_ALG1},
    {"COO_ALG1", true, CUSPARSE_SPMM_COO_ALG1},
    {.name = "CSR_ALG1", .for_vector = CUSPARSE_SPMV_CSR_ALG1},
    {.name = "CSR_ALG2", .for_vector = CUSPARSE_SPMV_CSR_ALG2},
    {.name = "COO_ALG1", .is_coo = true, .for_vector = CUSPARSE_SPMV_COO_ALG1},
}};

/// With very many dense columns SpMM is wrong and reports no error; this stays well below that.
constexpr std::int64_t kMaxDenseWidth = std::int64_t{4} * 65535;

void require_takeable(const Dense& dense) {
  if (dense.width > kMaxDenseWidth || dense.elements() > std::numeric_limits<int>::max()) {
    throw Unsupported("cuSPARSE is trusted with dense matrices up to " +
                      std::to_string(kMaxDenseWidth) + " wide and 2^31 - 1 elements, got " +
                      to_string({dense.flat_rows(), dense.width}));
  }
}

}  // namespace

struct SparseDenseProduct::Steps {
  SparsePattern pattern;
  SparseDenseOptions options;
  cudaStream_t stream;
  SparseHandle handle;
  std::vector<Recipe> recipes;

  template <class Args>
  Steps(const Args& args, SparseDenseOptions options, cudaStream_t stream)
      : pattern(pattern_of(args)), options(options), stream(stream) {
    check(args);
    require_sparse_dense_pointers(args);
    check_nothing_is_pending();
    const DeviceBuffer slot(sizeof(unsigned long long));
    require_contents("pattern", pattern, slot.data<unsigned long long>(), stream);
    handle = make_handle(stream);
    add_products(args);
    check_status(cudaStreamSynchronize(stream), "preparing the products");
  }

  void add_products(const SparseDenseArgs& args) {
    add_spmm(args.x.values, false, Dense::of(args.y, false), Dense::of(args.out, false));
  }

  void add_products(const SparseDenseGradArgs& args) {
    const Dense out_grad = Dense::of(args.out_grad, false);
    if (args.x_grad) add_sddmm(out_grad, Dense::of(args.y, false), *args.x_grad);
    if (args.y_grad) add_spmm(args.x.values, true, out_grad, Dense::of(*args.y_grad, false));
  }

  void add_products(const MaskedMatmulArgs& args) {
    add_sddmm(Dense::of(args.x, false), Dense::of(args.y, true), args.out);
  }

  void add_products(const MaskedMatmulGradArgs& args) {
    const TensorView& values = args.out_grad.values;
    if (args.x_grad) {
      add_spmm(values, false, Dense::of(args.y, true), Dense::of(*args.x_grad, false));
    }
    if (args.y_grad) {
      add_spmm(values, true, Dense::of(args.x, false), Dense::of(*args.y_grad, true));
    }
  }

  Library library() const { return {handle.get(), stream, options.takes_fastest}; }

  std::shared_ptr<const SortedMatrix> sorted(bool by_column, const Dense& on_rows,
                                             const Dense& on_columns) const {
    require_takeable(on_rows);
    require_takeable(on_columns);
    const EntryOrder order{by_column, on_rows.members == 1, on_columns.members == 1};
    return std::make_shared<const SortedMatrix>(pattern, order, stream);
  }

  /// The fixed choice computes 16-bit types in float32, and transposes explicitly.
  std::vector<Staging> stagings(const Dense& a, const Dense& b) const {
    const DType wide = size_of(a.dtype) == 2 ? DType::float32 : a.dtype;
    std::vector<Staging> all{{wide, true}};
    if (!options.takes_fastest) return all;
    if (wide != a.dtype) all.push_back({a.dtype, true});
    if ((a.is_transposed && a.members == 1) || (b.is_transposed && b.members == 1)) {
      all.push_back({a.dtype, false});
    }
    return all;
  }

  void add_clearing(const MutableTensorView& view) {
    recipes.push_back({"clear", {[view](cudaStream_t stream) { clear(view, stream); }}});
  }

  void add_spmm(const TensorView& values, bool transposes, const Dense& dense, const Dense& out) {
    if (pattern.entries() == 0 || dense.width == 0) {
      return add_clearing({out.data, out.dtype, {out.elements()}});
    }
    std::vector<Spmm> forms;
    if (!transposes || options.caches_transpose) {
      forms.push_back(
          {sorted(transposes, out, dense), false, values, options.caches_transpose, dense, out});
    }
    if (transposes && (forms.empty() || options.takes_fastest)) {
      forms.push_back(
          {sorted(false, dense, out), true, values, options.caches_transpose, dense, out});
    }
    std::vector<Candidate> candidates;
    for (const Spmm& spmm : forms) {
      for (const Staging staging : stagings(dense, out)) {
        for (const Algorithm& algorithm : kAlgorithms) {
          if (algorithm.for_vector && dense.width != 1) continue;
          // cuSPARSE prints a complaint before it declines this one.
          const bool is_plain = !spmm.transposes_matrix && size_of(staging.dtype) > 2;
          if (algorithm.for_matrix == CUSPARSE_SPMM_CSR_ALG3 && !is_plain) continue;
          candidates.emplace_back(
              [&, staging] { return make_recipe(spmm, algorithm, staging, library()); });
        }
      }
    }
    add_one_of(candidates);
  }

  void add_sddmm(const Dense& left, const Dense& right, const MutableTensorView& out) {
    if (pattern.entries() == 0 || left.width == 0) return add_clearing(out);
    const Sddmm sddmm{sorted(false, left, right), left, right, out};
    std::vector<Candidate> candidates;
    for (const Staging staging : stagings(left, right)) {
      if (staging.dtype == DType::bfloat16) continue;  // SDDMM has no such kernel for CSR
      candidates.emplace_back([&, staging] { return make_recipe(sddmm, staging, library()); });
    }
    add_one_of(candidates);
  }

  void add_one_of(std::span<const Candidate> candidates) {
    recipes.push_back(options.takes_fastest ? fastest_of(candidates, stream)
                                            : candidates.front()());
  }
};

SparseDenseProduct::SparseDenseProduct(const SparseDenseArgs& args, SparseDenseOptions options,
                                       cudaStream_t stream)
    : steps_(std::make_unique<Steps>(args, options, stream)) {}
SparseDenseProduct::SparseDenseProduct(const SparseDenseGradArgs& args, SparseDenseOptions options,
                                       cudaStream_t stream)
    : steps_(std::make_unique<Steps>(args, options, stream)) {}
SparseDenseProduct::SparseDenseProduct(const MaskedMatmulArgs& args, SparseDenseOptions options,
                                       cudaStream_t stream)
    : steps_(std::make_unique<Steps>(args, options, stream)) {}
SparseDenseProduct::SparseDenseProduct(const MaskedMatmulGradArgs& args, SparseDenseOptions options,
                                       cudaStream_t stream)
    : steps_(std::make_unique<Steps>(args, options, stream)) {}
SparseDenseProduct::SparseDenseProduct(SparseDenseProduct&&) noexcept = default;
SparseDenseProduct& SparseDenseProduct::operator=(SparseDenseProduct&&) noexcept = default;
SparseDenseProduct::~SparseDenseProduct() = default;

void SparseDenseProduct::run(cudaStream_t stream) {
  check_nothing_is_pending();
  check_sparse(cusparseSetStream(steps_->handle.get(), stream), "cusparseSetStream");
  for (const Recipe& recipe : steps_->recipes) recipe.run(stream);
}

std::string SparseDenseProduct::choice() const {
  std::string names;
  for (const Recipe& recipe : steps_->recipes) names += (names.empty() ? "" : " + ") + recipe.name;
  return names;
}

std::size_t SparseDenseProduct::bytes() const {
  std::size_t total = 0;
  for (const Recipe& recipe : steps_->recipes) total += recipe.bytes;
  return total;
}

}  // namespace backcheck::gpu::baseline
