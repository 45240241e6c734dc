#include "products.hpp"

#include <array>

#include "blas/gemm.hpp"
#include "common/sizes.hpp"
#include "copies.hpp"

namespace backcheck::gpu::baseline {
namespace {

struct Scalars {
  const void* one;
  const void* zero;
  cudaDataType_t type;

  static Scalars of(DType dtype) {
    static constexpr std::array kFloats{1.0F, 0.0F};
    static constexpr std::array kDoubles{1.0, 0.0};
    if (dtype == DType::float64) return {&kDoubles[0], &kDoubles[1], CUDA_R_64F};
    return {&kFloats[0], &kFloats[1], CUDA_R_32F};
  }
};

cusparseOperation_t operation(bool transposes) {
  return transposes ? CUSPARSE_OPERATION_TRANSPOSE : CUSPARSE_OPERATION_NON_TRANSPOSE;
}

cusparseSpMatDescr_t describe(Recipe& recipe, const std::shared_ptr<const SortedMatrix>& matrix,
                              void* values, DType dtype, bool is_coo) {
  const SortedMatrix& m = *recipe.keep(std::const_pointer_cast<SortedMatrix>(matrix));
  recipe.bytes += m.memory.size();
  if (!is_coo) {
    return recipe.keep(describe_csr(m.rows, m.cols, m.entries, m.offsets, m.col_indices, values,
                                    library_type(dtype)));
  }
  cusparseSpMatDescr_t created = nullptr;
  check_sparse(
      cusparseCreateCoo(&created, m.rows, m.cols, m.entries, m.row_indices, m.col_indices, values,
                        CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, library_type(dtype)),
      "cusparseCreateCoo");
  return recipe.keep(SparseDescriptor(created));
}

cusparseDnVecDescr_t describe_vector(Recipe& recipe, const Dense& dense) {
  cusparseDnVecDescr_t created = nullptr;
  check_sparse(
      cusparseCreateDnVec(&created, dense.flat_rows(), dense.data, library_type(dense.dtype)),
      "cusparseCreateDnVec");
  return recipe.keep(Owned<cusparseDnVecDescr_t, cusparseDestroyDnVec>(created));
}

/// Sizes the buffer, preprocesses if asked to, and adds the call.
template <class... Arguments>
void add_call(Recipe& recipe, const char* name, auto size_buffer, auto preprocess, auto call,
              bool preprocesses, Arguments... arguments) {
  std::size_t size = 0;
  check_sparse(size_buffer(arguments..., &size), name);
  void* buffer = recipe.allocate(size);
  if (preprocesses) check_sparse(preprocess(arguments..., buffer), name);
  recipe.stages.emplace_back([=](cudaStream_t) { check_sparse(call(arguments..., buffer), name); });
}

void add_clearing(Recipe& recipe, void* data, std::size_t size) {
  recipe.stages.emplace_back([=](cudaStream_t stream) { fill_bytes(data, 0, size, stream); });
}

bool is_usable_in_place(const TensorView& values, const SortedMatrix& matrix, Staging staging) {
  return matrix.stored_at == nullptr && values.dtype == staging.dtype &&
         is_wide_aligned(values.data);
}

std::string notes_on(Staging staging, DType dtype, bool has_transposed_operand) {
  std::string notes = staging.dtype == dtype ? "" : ", in float32";
  if (has_transposed_operand) notes += staging.transposes ? ", transposed copy" : ", column-major";
  return notes;
}

}  // namespace

Recipe make_recipe(const Spmm& spmm, const Algorithm& algorithm, Staging staging,
                   const Library& library) {
  const SortedMatrix& matrix = *spmm.matrix;
  Recipe recipe{
      std::string(algorithm.for_vector ? "SpMV (" : "SpMM (") + algorithm.name +
      (spmm.transposes_matrix ? ", transposed op" : "") +
      (spmm.caches_values && matrix.stored_at != nullptr ? ", cached" : "") +
      notes_on(staging, spmm.out.dtype, spmm.dense.is_transposed || spmm.out.is_transposed) + ")"};
  void* values = const_cast<void*>(spmm.values.data);
  if (!is_usable_in_place(spmm.values, matrix, staging)) {
    values = recipe.allocate(matrix.entries * size_of(staging.dtype));
    const Copy copy{spmm.values.data, spmm.values.dtype, values,
                    staging.dtype,    matrix.entries,    matrix.stored_at};
    if (spmm.caches_values && matrix.stored_at != nullptr) {
      copy(library.stream);
    } else {
      recipe.stages.emplace_back(copy);
    }
  }
  const auto after = std::make_shared<Recipe>();
  const Dense dense = stage_input(recipe, spmm.dense, staging);
  const Dense out = stage_output(*after, spmm.out, staging);
  if (!library.is_racing) add_clearing(recipe, out.data, out.elements() * size_of(out.dtype));

  const auto [one, zero, type] = Scalars::of(staging.dtype);
  const auto sparse = describe(recipe, spmm.matrix, values, staging.dtype, algorithm.is_coo);
  const bool preprocesses = library.is_racing && !algorithm.is_coo;
  if (algorithm.for_vector) {
#if CUSPARSE_VERSION >= 12300
    constexpr auto kPreprocess = cusparseSpMV_preprocess;
#else
    constexpr auto kPreprocess = [](auto...) { return CUSPARSE_STATUS_SUCCESS; };
#endif
    add_call(recipe, "cusparseSpMV", cusparseSpMV_bufferSize, kPreprocess, cusparseSpMV,
             preprocesses, library.handle, operation(spmm.transposes_matrix), one, sparse,
             describe_vector(recipe, dense), zero, describe_vector(recipe, out), type,
             *algorithm.for_vector);
  } else {
    const cusparseOrder_t order = out.is_transposed ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW;
    const DescribedDense b = describe(recipe, dense, order);
    add_call(recipe, "cusparseSpMM", cusparseSpMM_bufferSize, cusparseSpMM_preprocess, cusparseSpMM,
             preprocesses, library.handle, operation(spmm.transposes_matrix),
             operation(b.is_transposed), one, sparse, b.descriptor, zero,
             describe(recipe, out, order).descriptor, type, algorithm.for_matrix);
  }
  recipe.bytes += after->bytes;
  recipe.stages.emplace_back([after](cudaStream_t stream) { after->run(stream); });
  return recipe;
}

Recipe make_recipe(const Sddmm& sddmm, Staging staging, const Library& library) {
  const SortedMatrix& matrix = *sddmm.matrix;
  const std::string notes = notes_on(staging, sddmm.out.dtype, sddmm.right.is_transposed);
  Recipe recipe{notes.empty() ? "SDDMM" : "SDDMM (" + notes.substr(2) + ")"};
  const auto left = describe(recipe, stage_input(recipe, sddmm.left, staging), CUSPARSE_ORDER_ROW);
  const auto right =
      describe(recipe, stage_input(recipe, sddmm.right, staging), CUSPARSE_ORDER_ROW);
  const std::size_t size = matrix.entries * size_of(staging.dtype);
  void* values =
      is_usable_in_place(sddmm.out, matrix, staging) ? sddmm.out.data : recipe.allocate(size);
  if (!library.is_racing) add_clearing(recipe, values, size);

  const auto [one, zero, type] = Scalars::of(staging.dtype);
  add_call(recipe, "cusparseSDDMM", cusparseSDDMM_bufferSize, cusparseSDDMM_preprocess,
           cusparseSDDMM, library.is_racing, library.handle, operation(left.is_transposed),
           operation(!right.is_transposed), one, left.descriptor, right.descriptor, zero,
           describe(recipe, sddmm.matrix, values, staging.dtype, false), type,
           CUSPARSE_SDDMM_ALG_DEFAULT);
  if (values != sddmm.out.data) {
    recipe.stages.emplace_back(Copy{values, staging.dtype, sddmm.out.data, sddmm.out.dtype,
                                    matrix.entries, nullptr, matrix.stored_at});
  }
  return recipe;
}

}  // namespace backcheck::gpu::baseline
