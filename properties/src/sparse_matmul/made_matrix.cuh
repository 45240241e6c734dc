// A sparse argument or result of a recipe. A batch is one tall matrix of all its members' rows.
#pragma once

#include "common/maker.cuh"
#include "sparse_matmul/recipes.hpp"

namespace backcheck::properties::sparse_matmul {

PORTABLE inline std::uint64_t key_of(std::int64_t high, std::int64_t low) {
  return static_cast<std::uint64_t>(high) << 32 | static_cast<std::uint64_t>(low);
}
PORTABLE inline std::int64_t high_of(std::uint64_t key) {
  return static_cast<std::int64_t>(key >> 32);
}
PORTABLE inline std::int64_t low_of(std::uint64_t key) { return static_cast<std::uint32_t>(key); }

struct MadeMatrix {
  std::int64_t members;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t count = 0;
  std::uint64_t* keys = nullptr;  ///< of the tall matrix's row, and the column
  const double* values = nullptr;

  Shape shape() const { return members > 1 ? Shape{members, rows, cols} : Shape{rows, cols}; }
  PORTABLE std::int64_t member(std::int64_t k) const { return high_of(keys[k]) / rows; }
  PORTABLE std::int64_t row(std::int64_t k) const { return high_of(keys[k]) % rows; }
  PORTABLE std::int64_t col(std::int64_t k) const { return low_of(keys[k]); }
};

/// The pattern of the argument `name`, with `count` entries unless repeats are dropped.
MadeMatrix draw_pattern(const Maker& maker, SparseFormat format, const Argument& argument,
                        std::int64_t count);
/// Sorts the matrix's keys, and drops repeats.
void make_distinct(DevicePool& pool, MadeMatrix& matrix);
/// The pattern's index arrays in the recipe's index type, under the names of the parts of `name`.
ByName<Numbers> index_arrays(const Maker& maker, SparseFormat format, const std::string& name,
                             const MadeMatrix& matrix);
/// Adds the matrix to the inputs, with values unless it is a mask.
void add_input(Maker& maker, SparseFormat format, const std::string& name, MadeMatrix& matrix);

}  // namespace backcheck::properties::sparse_matmul
