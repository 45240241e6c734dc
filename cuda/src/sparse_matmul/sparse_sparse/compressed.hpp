// The form in which the kernels read a matrix or its transpose: rows with rising columns and no
// repeats. A batch is one block-diagonal matrix, as in entries.hpp.
#pragma once

#include <optional>

#include "sparse_matmul/entries.hpp"
#include "sparse_matmul/sparse_sparse/prefix_sums.hpp"

namespace backcheck::gpu::sparse_sparse {

/// Arrays have room for every stored entry. The number left after merging is the last offset.
struct Compressed {
  int* offsets = nullptr;  ///< [row_count + 1]
  int* columns = nullptr;
  int* rows = nullptr;  ///< of each entry; only where they were asked for
  /// The stored positions, in this order. Null if the entries are stored in this order.
  int* sources = nullptr;
  /// Where each entry's repeats start in `sources`. Null if none repeats.
  int* firsts = nullptr;
  int row_count = 0;
  int stored_count = 0;

  int mean_length() const { return row_count == 0 ? 0 : stored_count / row_count; }

  static Compressed carve(Carver& memory, const SparsePattern& pattern, bool transposed,
                          bool with_rows);
};

/// Whichever of the two a computation reads.
struct Orientations {
  std::optional<Compressed> plain;
  std::optional<Compressed> transposed;

  bool is_wanted() const { return plain || transposed; }
};

struct CompressScratch {
  SortedEdges edges;
  SortScratch spare;
  PrefixSums<int> positions;
  int* disorder = nullptr;

  static CompressScratch carve(Carver& memory, const SparsePattern& pattern);
};

/// With `may_wait`, it waits for the stream to learn whether the entries are sorted, and if so
/// skips that work and sets the arrays that it did not need to null.
void compress(std::string_view argument, const SparsePattern& pattern, Orientations& wanted,
              const CompressScratch& scratch, bool may_wait, cudaStream_t stream);

/// The values in the order of `matrix`, with repeats added up: in `room`, unless they are so
/// stored.
const void* ordered_values(const Compressed& matrix, const TensorView& values, void* room,
                           cudaStream_t stream);

}  // namespace backcheck::gpu::sparse_sparse
