// The entries of a row of the right factor that fall in a range of a task's columns.
#pragma once

#include "sparse_matmul/sparse_sparse/full_product.hpp"

namespace backcheck::gpu::sparse_sparse {

struct EntryRange {
  int begin;
  int length;
};

class RowCutter {
 public:
  __device__ RowCutter(const Work& work, const Task& task, int low, int high)
      : columns_(work.factors.right.columns) {
    const int* offsets = work.factors.right.offsets;
    from_ = task.is_whole && low == task.low ? Bound{offsets, offsets} : bound_at(work, task, low);
    to_ = task.is_whole && high == task.high ? Bound{offsets + 1, offsets + 1}
                                             : bound_at(work, task, high);
  }

  __device__ EntryRange cut(int row) const {
    int begin = __ldg(from_.least + row);
    int end = __ldg(to_.least + row);
    if (from_.least != from_.most || to_.least != to_.most) {
      const auto halve = [&](int& position, int& choices, int column) {
        const int half = choices / 2;
        const bool is_later = choices > 0 && __ldg(columns_ + position + half) < column;
        if (is_later) position += half + 1;
        choices = is_later ? choices - half - 1 : half;
      };
      int begins = __ldg(from_.most + row) - begin;
      int ends = __ldg(to_.most + row) - end;
      while ((begins | ends) != 0) {
        halve(begin, begins, from_.column);
        halve(end, ends, to_.column);
      }
    }
    return {begin, end - begin};
  }

 private:
  /// For each row of the right factor, the range in which its first entry from `column` on lies.
  struct Bound {
    const int* least;
    const int* most;
    int column = 0;
  };

  __device__ static Bound bound_at(const Work& work, const Task& task, int column) {
    const Cuts& cuts = work.cuts;
    const int* offsets = work.factors.right.offsets;
    if (cuts.positions == nullptr) return {offsets, offsets + 1, column};
    const int offset = column - task.low / work.member_cols * work.member_cols;
    const bool is_end = offset == work.member_cols;
    const std::int64_t cell = is_end ? cuts.cells : offset >> cuts.width_log2;
    const int* least = cuts.positions + cell * cuts.rows;
    return {least, is_end || cell << cuts.width_log2 == offset ? least : least + cuts.rows, column};
  }

  const int* columns_;
  Bound from_;
  Bound to_;
};

}  // namespace backcheck::gpu::sparse_sparse
