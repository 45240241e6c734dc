#include "sparse_matmul/sample.hpp"

#include <algorithm>

#include <backcheck/harness/sparse_argument.hpp>

namespace backcheck::bench {

struct ProductSampler::Entries {
  Positions in_problem;
  std::vector<Coordinate> renumbered;
};

ProductSampler::ProductSampler(const std::array<std::int64_t, 3>& sizes, const Matrix& matrix,
                               Side side, std::int64_t count)
    : sizes_(sizes),
      kept_{all_positions(sizes[kRows]), all_positions(sizes[kInner]),
            all_positions(sizes[kCols])} {
  const Csr& pattern = *matrix.pattern;
  Positions lengths(sizes[side]);
  if (side == matrix.down) {
    for (std::int64_t r = 0; r < pattern.rows; ++r) lengths[r] = std::ssize(pattern.row(r));
  } else {
    for (const std::int64_t col : pattern.columns) ++lengths[col];
  }
  // Where rows are long, fewer of them keep the reference quick.
  constexpr std::int64_t kMostEntries = 20'000;
  count = std::min(count, 2 + kMostEntries * sizes[side] / pattern.entries());
  Positions chosen = some_positions(sizes[side], count);
  chosen.push_back(std::ranges::max_element(lengths) - lengths.begin());
  kept_[side] = sorted_unique(chosen);
}

ProductSampler::Entries ProductSampler::entries_of(const Matrix& matrix) const {
  const Csr& pattern = *matrix.pattern;
  std::vector<std::int32_t> new_col(pattern.cols, -1);
  std::int32_t next = 0;
  for (const std::int64_t col : kept_[matrix.across]) new_col[col] = next++;
  Entries entries;
  const Positions& rows = kept_[matrix.down];
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    for (std::int64_t k = pattern.offsets[rows[i]]; k < pattern.offsets[rows[i] + 1]; ++k) {
      if (new_col[pattern.columns[k]] < 0) continue;
      entries.in_problem.push_back(k);
      entries.renumbered.push_back({0, i, new_col[pattern.columns[k]]});
    }
  }
  return entries;
}

void ProductSampler::keep_touched(const Matrix& matrix, Side side) {
  Positions touched;
  for (const Coordinate& entry : entries_of(matrix).renumbered) {
    touched.push_back(kept_[side][side == matrix.down ? entry.row : entry.col]);
  }
  kept_[side] = sorted_unique(touched);
}

Slice ProductSampler::slice_of(const Matrix& matrix) const {
  if (matrix.pattern != nullptr) return Slice::rows({0}, entries_of(matrix).in_problem);
  return Slice::block(sizes_[matrix.across], kept_[matrix.down], kept_[matrix.across]);
}

Sample ProductSampler::sample(const Problem& problem, SparseFormat format,
                              const std::vector<Matrix>& inputs,
                              const std::vector<Matrix>& outputs) const {
  Sample sample{{problem.dtype, {}, problem.attributes, {}}, {}, {}};
  for (const Matrix& input : inputs) {
    if (input.pattern == nullptr) {
      sample.inputs[input.name] = slice_of(input);
      continue;
    }
    Entries entries = entries_of(input);
    const Shape shape{std::ssize(kept_[input.down]), std::ssize(kept_[input.across])};
    SparseArgument{format, DType::int32, shape, std::move(entries.renumbered)}.write(input.name,
                                                                                     sample.c);
    if (const std::string values = input.name + ".values"; problem.values.contains(values)) {
      sample.inputs[values] = Slice::rows({0}, std::move(entries.in_problem));
    }
  }
  for (const Matrix& output : outputs) {
    sample.c.outputs.push_back(output.name);
    sample.outputs[values_name(problem.outputs, output.name)] = {slice_of(output)};
  }
  return sample;
}

void ProductSampler::add_full(const Matrix& output, SparseFormat format, Sample& sample) const {
  const Csr& pattern = *output.pattern;
  Positions entries;
  for (const std::int64_t row : kept_[output.down]) {
    for (std::int64_t k = pattern.offsets[row]; k < pattern.offsets[row + 1]; ++k) {
      entries.push_back(k);
    }
  }
  sample.c.outputs.push_back(output.name);
  sample.outputs[output.name + ".values"] = {Slice::rows({0}, entries)};
  if (format == SparseFormat::csr) {
    sample.outputs[output.name + ".col_indices"] = {Slice::rows({0}, entries)};
  }
}

}  // namespace backcheck::bench
