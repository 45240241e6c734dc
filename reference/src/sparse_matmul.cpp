#include <backcheck/reference/sparse_matmul.hpp>

namespace backcheck::reference {

std::vector<Position> positions_of(const SparsePattern& pattern) {
  const Index count = pattern.entries();
  const Indices indices = indices_of(pattern.indices);
  std::vector<Position> positions(count);
  if (pattern.row_offsets) {
    const Indices offsets = indices_of(*pattern.row_offsets);
    for (Index r = 0; r + 1 < offsets.size(); ++r) {
      for (Index e = offsets[r]; e < offsets[r + 1]; ++e) {
        positions[e] = {r / pattern.rows(), r % pattern.rows(), indices[e]};
      }
    }
    return positions;
  }
  const Index first_row = pattern.is_batch() ? count : 0;
  for (Index e = 0; e < count; ++e) {
    positions[e] = {pattern.is_batch() ? indices[e] : 0, indices[first_row + e],
                    indices[first_row + count + e]};
  }
  return positions;
}

}  // namespace backcheck::reference
