// What one edge gives to x_grad and y_grad through one feature.
#pragma once

#include "message_passing/dispatch.hpp"
#include "message_passing/message.cuh"

namespace backcheck::gpu {

/// How a kernel knows that an edge won: by its message, or under `first` by the table alone.
enum class Selection : std::uint8_t { none, by_value, by_edge };

/// Calls `body(selection)` with the compile-time constant.
template <class Body>
void with_selection(const SendUeRecvGradArgs& args, Body&& body) {
  using enum Selection;
  if (!is_extreme(args.messages.reduce_op)) return body(std::integral_constant<Selection, none>{});
  if (args.ties == Ties::first) return body(std::integral_constant<Selection, by_edge>{});
  body(std::integral_constant<Selection, by_value>{});
}

template <int V>
__device__ Values<unsigned, V> load_winners(const unsigned* from) {
  constexpr int kLoaded = V < 4 ? V : 4;
  Values<unsigned, V> winners;
#pragma unroll
  for (int first = 0; first < V; first += kLoaded) {
    const auto part = Packet<unsigned, kLoaded>::load(from + first).unpack();
#pragma unroll
    for (int v = 0; v < kLoaded; ++v) winners[first + v] = part[v];
  }
  return winners;
}

/// The backward's arguments as typed pointers. Those that a call does not read are null.
template <class T, Form kForm = Form::any>
struct Gradient {
  using Acc = Accumulator<T>;

  const T* x = nullptr;
  const T* y = nullptr;
  const T* out_grad;
  const T* out = nullptr;
  const std::int32_t* dst_count = nullptr;
  const unsigned* tie_table;
  bool splits_ties;
  int width;
  int x_width;
  int y_width;
  Message<T, kForm> message;

  Gradient(const SendUeRecvGradArgs& args, const Features& features, const unsigned* tie_table)
      : out_grad(static_cast<const T*>(args.out_grad.data)),
        tie_table(tie_table),
        splits_ties(args.ties == Ties::split),
        width(features.width),
        x_width(features.x.width),
        y_width(features.y.width),
        message(args.messages.message_op) {
    const Messages& m = args.messages;
    const Form form = form_of(m.message_op);
    const bool extreme = is_extreme(m.reduce_op);
    const bool scales = form == Form::product || form == Form::quotient;
    if (extreme || (scales && args.y_grad)) x = static_cast<const T*>(m.x.data);
    if (extreme || scales) y = data_or_null<const T>(m.y);
    if (extreme) out = data_or_null<const T>(args.out);
    if (m.reduce_op == ReduceOp::mean) dst_count = data_or_null<const std::int32_t>(args.dst_count);
  }

  __device__ int count_of(int dst) const { return dst_count == nullptr ? 1 : dst_count[dst]; }

  /// Applies `split` or `first` to a winner of element `at` of `out`; false if it loses after all.
  __device__ bool break_tie(std::uint64_t at, int edge, Acc& g) const {
    const unsigned tie = tie_table[at];
    if (splits_ties && tie > 1) g = divide_by_count(g, static_cast<int>(tie));
    return splits_ties || tie == static_cast<unsigned>(edge);
  }

  /// Applies `split` to a packet. Few of them have a tie, so those pay for the divisions.
  template <int V>
  __device__ static void split_ties(const unsigned* ties, const bool (&wins)[V],
                                    Values<Acc, V>& g) {
    bool has_winner = false;
#pragma unroll
    for (int v = 0; v < V; ++v) has_winner |= wins[v];
    if (!has_winner) return;
    const auto found = load_winners<V>(ties);
    unsigned all = 0;
#pragma unroll
    for (int v = 0; v < V; ++v) all |= found[v];
    if (all <= 1) return;
#pragma unroll
    for (int v = 0; v < V; ++v) {
      if (wins[v] && found[v] > 1) g[v] = divide_by_count(g[v], static_cast<int>(found[v]));
    }
  }

  /// One element at a time, for the kernels that do not move packets.
  __device__ Partials<Acc> at(int src, int dst, int edge, int count, int feature, int x_column,
                              int y_column) const {
    const std::uint64_t element = static_cast<std::uint64_t>(dst) * width + feature;
    const Acc x_value = x == nullptr ? Acc{0} : widen(row_at(x, src, x_width)[x_column]);
    const Acc y_value = y == nullptr ? Acc{0} : widen(row_at(y, edge, y_width)[y_column]);
    Acc g = widen(out_grad[element]);
    if (out != nullptr) {
      if (!message.wins(x_value, y_value, widen(out[element]))) return {};
      if (tie_table != nullptr && !break_tie(element, edge, g)) return {};
    }
    const Partials<Acc> partials = message.partials(g, x_value, y_value);
    if (dst_count == nullptr) return partials;
    return {divide_by_count(partials.x, count), divide_by_count(partials.y, count)};
  }
};

}  // namespace backcheck::gpu
