#include "operands.hpp"

#include "blas/gemm.hpp"
#include "common/sizes.hpp"
#include "copies.hpp"
#include "sparse_matmul/dense/transpose.hpp"

namespace backcheck::gpu::baseline {
namespace {

/// Makes `to` hold the matrix that `from` holds; they differ in layout or in type, not both.
void add_move(Recipe& recipe, const Dense& from, const Dense& to) {
  if (from.is_transposed == to.is_transposed) {
    recipe.stages.emplace_back(Copy{from.data, from.dtype, to.data, to.dtype, from.elements()});
    return;
  }
  Transposition transposition{from.data, to.data, from.dtype, from.members, from.rows, from.width};
  if (from.is_transposed) std::swap(transposition.rows, transposition.cols);
  recipe.stages.emplace_back([transposition](cudaStream_t stream) {
    LaunchChain alone{stream};
    transpose_beside(transposition, alone);
  });
}

/// The operand, then each copy on its way to cuSPARSE, which can misbehave off 16-byte alignment.
std::vector<Dense> copies_of(Recipe& recipe, Dense dense, Staging staging) {
  std::vector<Dense> copies{dense};
  const auto add_copy = [&] {
    dense.data = recipe.allocate(dense.elements() * size_of(dense.dtype));
    copies.push_back(dense);
  };
  if (dense.is_transposed && staging.transposes) {
    dense.is_transposed = false;
    add_copy();
  }
  if (dense.dtype != staging.dtype || !is_wide_aligned(dense.data)) {
    dense.dtype = staging.dtype;
    add_copy();
  }
  return copies;
}

}  // namespace

SortedMatrix::SortedMatrix(const SparsePattern& pattern, EntryOrder order, cudaStream_t stream)
    : cols((order.merges_neighbors ? 1 : pattern.members()) *
           (order.by_column ? pattern.rows() : pattern.cols())),
      entries(pattern.entries()) {
  SortedEdges edges;
  SortScratch scratch;
  const auto carve = [&](Carver carver) {
    edges = carve_entries(carver, pattern, order);
    scratch = SortScratch::carve(carver, edges.edge_count);
    return carver.bytes();
  };
  const DeviceBuffer temporary(carve(Carver()));
  carve(Carver(temporary.bytes()));
  rows = edges.row_count;
  if (entries > rows * cols) {
    throw Unsupported("cuSPARSE takes at most rows x cols entries, got " + std::to_string(entries) +
                      " in " + to_string({rows, cols}));
  }

  int* positions = nullptr;
  const auto carve_own = [&](Carver carver) {
    edges.offsets = offsets = carver.take<int>(rows + 1);
    edges.rows = row_indices = carver.take<int>(entries);
    col_indices = carver.take<int>(entries);
    positions = carver.take<int>(entries);
    return carver.bytes();
  };
  memory = DeviceBuffer(carve_own(Carver()));
  carve_own(Carver(memory.bytes()));
  sort_entries_into(pattern, order, edges, scratch, stream);
  stored_at = split_links(edges, col_indices, positions, stream) ? nullptr : positions;
}

Dense Dense::of(const TensorView& view, bool is_transposed) {
  const int rank = view.shape.rank();
  Dense dense{const_cast<void*>(view.data), view.dtype,           rank == 3 ? view.shape[0] : 1,
              view.shape[rank - 2],         view.shape[rank - 1], is_transposed};
  if (is_transposed) std::swap(dense.rows, dense.width);
  if (dense.rows == 1 || dense.width == 1) dense.is_transposed = false;
  return dense;
}

Dense stage_input(Recipe& recipe, const Dense& dense, Staging staging) {
  const auto copies = copies_of(recipe, dense, staging);
  for (std::size_t i = 1; i < copies.size(); ++i) add_move(recipe, copies[i - 1], copies[i]);
  return copies.back();
}

Dense stage_output(Recipe& after, const Dense& dense, Staging staging) {
  const auto copies = copies_of(after, dense, staging);
  for (std::size_t i = copies.size() - 1; i > 0; --i) add_move(after, copies[i], copies[i - 1]);
  return copies.back();
}

DescribedDense describe(Recipe& recipe, const Dense& dense, cusparseOrder_t order) {
  const bool flips = dense.is_transposed != (order == CUSPARSE_ORDER_COL);
  return {recipe.keep(describe_dense(flips ? dense.width : dense.flat_rows(),
                                     flips ? dense.flat_rows() : dense.width, dense.data,
                                     library_type(dense.dtype), order)),
          flips};
}

}  // namespace backcheck::gpu::baseline
