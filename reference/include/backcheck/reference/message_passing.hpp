// The definition of send_ue_recv and its gradient. T is the storage type and Acc the type that
// sums and products are formed in. Results are not yet rounded to T.
#pragma once

#include <backcheck/core/message_passing.hpp>
#include <backcheck/reference/views.hpp>

namespace backcheck::reference {

using Eigen::Index;

/// The operands of edge k at feature f, after broadcasting. The indices must be in range.
template <class T>
class Edges {
 public:
  explicit Edges(const Messages& m)
      : shape(out_shape(m)),
        src(indices_of(m.src_index)),
        dst(indices_of(m.dst_index)),
        x_column(broadcast_positions(m.x.shape.row(), shape.row())),
        y_column(broadcast_positions(m.y.value_or(m.x).shape.row(), shape.row())),
        op_(m.message_op),
        x_(rows_of<T>(m.x)),
        y_(rows_of<T>(m.y.value_or(m.x))) {}

  Index count() const { return src.size(); }
  Index features() const { return x_column.size(); }
  T x(Index k, Index f) const { return x_(src[k], x_column[f]); }
  T y(Index k, Index f) const { return op_ == MessageOp::copy ? T(0) : y_(k, y_column[f]); }

  /// In T this is one correctly rounded operation, which is what min and max compare.
  template <class Scalar>
  Scalar message(Index k, Index f) const {
    const auto a = widen<Scalar>(x(k, f));
    const auto b = widen<Scalar>(y(k, f));
    switch (op_) {
      case MessageOp::add: return a + b;
      case MessageOp::sub: return a - b;
      case MessageOp::mul: return a * b;
      case MessageOp::div: return a / b;
      case MessageOp::copy: break;
    }
    return a;
  }

  /// g * dm/dx and g * dm/dy.
  template <class Acc>
  std::pair<Acc, Acc> partials(Acc g, Index k, Index f) const {
    const auto a = widen<Acc>(x(k, f));
    const auto b = widen<Acc>(y(k, f));
    switch (op_) {
      case MessageOp::add: return {g, g};
      case MessageOp::sub: return {g, -g};
      case MessageOp::mul: return {g * b, g * a};
      case MessageOp::div: return {g / b, -(g * a / b / b)};
      case MessageOp::copy: break;
    }
    return {g, Acc(0)};
  }

  Shape shape;  ///< of `out`
  Indices src, dst, x_column, y_column;

 private:
  MessageOp op_;
  RowsView<T> x_, y_;
};

inline bool selects(ReduceOp op) { return op == ReduceOp::min || op == ReduceOp::max; }

template <class Acc>
struct Received {
  Rows<Acc> out;
  Indices dst_count;
};

template <class T, class Acc>
Received<Acc> send_ue_recv(const Messages& messages) {
  const Edges<T> edges(messages);
  const ReduceOp reduce = messages.reduce_op;
  const Index rows = edges.shape[0];
  Rows<Acc> out = zeros<Acc>(rows, edges.features());
  Rows<T> best(selects(reduce) ? rows : 0, edges.features());
  Indices count = Indices::Zero(rows);

  for (Index k = 0; k < edges.count(); ++k) {
    const Index d = edges.dst[k];
    const bool is_first = count[d]++ == 0;
    for (Index f = 0; f < edges.features(); ++f) {
      if (!selects(reduce)) {
        out(d, f) = out(d, f) + edges.template message<Acc>(k, f);
        continue;
      }
      const T m = edges.template message<T>(k, f);
      if (is_first || is_nan(m) || (reduce == ReduceOp::min ? m < best(d, f) : m > best(d, f))) {
        best(d, f) = m;
        out(d, f) = widen<Acc>(m);
      }
    }
  }
  for (Index d = 0; d < rows && reduce == ReduceOp::mean; ++d) {
    for (Index f = 0; f < edges.features() && count[d] > 0; ++f) {
      out(d, f) = out(d, f) / Acc(count[d]);
    }
  }
  return {std::move(out), std::move(count)};
}

/// For each element of `out`: how many messages equal it, and the lowest edge among them.
struct Winners {
  Rows<Index> number;
  Rows<Index> first;
};

template <class T>
Winners find_winners(const Edges<T>& edges, const RowsView<T>& out) {
  Winners winners{Rows<Index>::Zero(out.rows(), out.cols()),
                  Rows<Index>::Constant(out.rows(), out.cols(), -1)};
  for (Index k = 0; k < edges.count(); ++k) {
    const Index d = edges.dst[k];
    for (Index f = 0; f < edges.features(); ++f) {
      if (edges.template message<T>(k, f) == out(d, f) && winners.number(d, f)++ == 0) {
        winners.first(d, f) = k;
      }
    }
  }
  return winners;
}

template <class Acc>
struct Gradients {
  Rows<Acc> x_grad;
  Rows<Acc> y_grad;  ///< empty for `copy`
};

template <class T, class Acc>
Gradients<Acc> send_ue_recv_grad(const SendUeRecvGradArgs& args) {
  const Messages& messages = args.messages;
  const Edges<T> edges(messages);
  const bool selecting = selects(messages.reduce_op);
  const bool averaging = messages.reduce_op == ReduceOp::mean;
  const auto out_grad = rows_of<T>(args.out_grad);
  const auto out = rows_of<T>(args.out.value_or(args.out_grad));
  const Indices dst_count = args.dst_count ? indices_of(*args.dst_count) : Indices();
  const Winners winners = selecting ? find_winners(edges, out) : Winners();
  Rows<Acc> x_grad = zeros<Acc>(messages.x.shape[0], messages.x.shape.row().elements());
  Rows<Acc> y_grad = zeros<Acc>(edges.count(), messages.y ? messages.y->shape.row().elements() : 0);

  for (Index k = 0; k < edges.count(); ++k) {
    const Index d = edges.dst[k];
    for (Index f = 0; f < edges.features(); ++f) {
      if (selecting && edges.template message<T>(k, f) != out(d, f)) continue;
      if (selecting && args.ties == Ties::first && winners.first(d, f) != k) continue;

      auto [to_x, to_y] = edges.partials(widen<Acc>(out_grad(d, f)), k, f);
      if (averaging || (selecting && args.ties == Ties::split)) {
        const Acc sharers(averaging ? dst_count[d] : winners.number(d, f));
        to_x = to_x / sharers;
        to_y = to_y / sharers;
      }
      Acc& x_sum = x_grad(edges.src[k], edges.x_column[f]);
      x_sum = x_sum + to_x;
      if (messages.y) y_grad(k, edges.y_column[f]) = y_grad(k, edges.y_column[f]) + to_y;
    }
  }
  return {std::move(x_grad), std::move(y_grad)};
}

}  // namespace backcheck::reference
