// Between a planned pattern's values and a dense matrix.
#pragma once

#include "walk/planned_rows.hpp"
#include "walk/product.hpp"

namespace backcheck::gpu {

/// Its rows start at multiples of 16 bytes.
struct DenseMatrix {
  void* data;
  DType dtype;
  int rows;
  int cols;
  int row_stride;
};

/// The pattern repeats no entry.
void densify(const PlannedRows& by_row, const void* values, const DenseMatrix& matrix,
             cudaStream_t stream);

/// After the dense products: picks the dots from `matrix`, and mends the sums, where a zero of the
/// matrix may have met an infinity or a NaN. `walked` is the pattern in the product's order.
void finish_densified(const Product& product, const PlannedRows& walked, const PlannedRows& by_row,
                      const DenseMatrix& matrix, cudaStream_t stream);

/// Sets `*found` if two entries share a place. `seen` has a bit for each place.
void find_repeats(const SortedEdges& by_row, int cols, unsigned* seen, int* found,
                  cudaStream_t stream);

}  // namespace backcheck::gpu
