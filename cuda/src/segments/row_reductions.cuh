// How a column's terms become its result in a walk by runs: a running Total, how two join, and how
// a packet of them is stored.
#pragma once

#include "common/leader.cuh"
#include "common/packet.cuh"
#include "segments/row_output.hpp"

namespace backcheck::gpu {

/// In stores of up to 16 bytes.
template <class T, int V>
__device__ void store_columns(const RowOutput& output, int row, int column, int width,
                              auto value_at) {
  T* const to = row_at(static_cast<T*>(output.data) + column, row, width);
  constexpr int kStored = common_alignment(V, kWideBytes / sizeof(T));
#pragma unroll
  for (int first = 0; first < V; first += kStored) {
    Values<Accumulator<T>, kStored> part;
#pragma unroll
    for (int v = 0; v < kStored; ++v) part[v] = value_at(first + v);
    Packet<T, kStored>::store(to + first, part);
  }
}

template <class T, bool kMayAverage = false>
struct RowSum {
  using Storage = T;
  using Total = Accumulator<T>;

  __device__ static Total identity(const RowOutput&) { return 0; }
  __device__ static Total term(const RowOutput&, Total value, int /*edge*/) { return value; }
  __device__ static Total join(const RowOutput&, Total a, Total b) { return a + b; }

  /// `count_edges` is called only for a mean.
  template <int V>
  __device__ static void store(const RowOutput& output, int row, int column, int width,
                               Values<Total, V> totals, auto count_edges) {
    if (kMayAverage && output.reduce_op == ReduceOp::mean) {
      const int count = count_edges();
#pragma unroll
      for (int v = 0; v < V; ++v) totals[v] = divide_by_count(totals[v], count);
    }
    store_columns<T, V>(output, row, column, width, [&](int v) { return totals[v]; });
  }
};

/// A minimum is kept as the maximum of the reversed terms.
template <class T>
struct RowExtreme {
  using Storage = T;
  using Total = Accumulator<T>;

  __device__ static Total identity(const RowOutput&) { return bottom<Total>(); }
  __device__ static Total term(const RowOutput& output, Total value, int /*edge*/) {
    return oriented(value, output.reduce_op == ReduceOp::min);
  }
  __device__ static Total join(const RowOutput&, Total a, Total b) { return greater_of(a, b); }

  template <int V>
  __device__ static void store(const RowOutput& output, int row, int column, int width,
                               const Values<Total, V>& totals, auto /*count_edges*/) {
    store_columns<T, V>(output, row, column, width, [&](int v) {
      return oriented(totals[v], output.reduce_op == ReduceOp::min);
    });
  }
};

template <class T>
struct RowWinners {
  using Storage = T;
  using Acc = Accumulator<T>;
  using Total = Leader<Acc>;

  __device__ static Total identity(const RowOutput& output) { return Total::none(output.ties); }
  /// Messages tie if they do once they are rounded.
  __device__ static Total term(const RowOutput& output, Acc value, int edge) {
    return {round_to<T>(RowExtreme<T>::term(output, value, edge)),
            output.ties == Ties::first ? edge : 1U};
  }
  __device__ static Total join(const RowOutput& output, Total a, Total b) {
    return a.joined(b, output.ties);
  }

  template <int V>
  __device__ static void store(const RowOutput& output, int row, int column, int width,
                               const Values<Total, V>& totals, auto count_edges) {
    Values<Acc, V> bests;
    Values<unsigned, V> winners;
#pragma unroll
    for (int v = 0; v < V; ++v) {
      bests[v] = totals[v].best;
      winners[v] = totals[v].winners;
    }
    *reinterpret_cast<decltype(winners)*>(row_at(output.winners + column, row, width)) = winners;
    if (output.data != nullptr)
      RowExtreme<T>::store(output, row, column, width, bests, count_edges);
  }
};

/// Calls `body(std::type_identity<Reduction>{})` with the one that `output` asks for.
template <class T, class Body>
void with_row_reduction(const RowOutput& output, Body&& body) {
  if (output.winners != nullptr) return body(std::type_identity<RowWinners<T>>{});
  if (is_extreme(output.reduce_op)) return body(std::type_identity<RowExtreme<T>>{});
  body(std::type_identity<RowSum<T, true>>{});
}

}  // namespace backcheck::gpu
