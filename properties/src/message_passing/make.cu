// The tensors of a recipe of message passing, and its expected results.
#include <backcheck/core/message_passing.hpp>

#include "common/maker.cuh"
#include "message_passing/recipes.hpp"

namespace backcheck::properties::message_passing {
namespace {

/// Many channels, a multiple of 8 if they can be, and a length up to 16.
std::array<std::int64_t, 2> channels_and_length(std::int64_t features) {
  const std::int64_t rest = features % 8 == 0 ? features / 8 : features;
  std::int64_t length = 16;
  while (rest % length != 0) --length;
  return {features / length, length};
}

/// Features are [heads, width]. An operand may lack either axis.
struct Operand {
  std::int64_t heads;
  std::int64_t width;
  const double* values = nullptr;

  PORTABLE std::int64_t at(std::int64_t row, std::int64_t head, std::int64_t col) const {
    return (row * heads + (heads > 1 ? head : 0)) * width + (width > 1 ? col : 0);
  }
};

/// One feature of one edge.
struct Message {
  int edge;
  std::int64_t destination;
  std::int64_t in_x;
  std::int64_t in_y;
  std::int64_t in_out;
  double x;
  double y;
};

struct Messages {
  MessageOp op;
  ReduceOp reduce_op;
  std::int64_t edges;
  Operand x;
  Operand y;
  Operand out;
  const int* sources;
  const int* destinations;

  std::int64_t count() const { return edges * out.heads * out.width; }
  PORTABLE bool selects() const { return reduce_op == ReduceOp::min || reduce_op == ReduceOp::max; }

  PORTABLE Message operator[](std::int64_t i) const {
    const std::int64_t col = i % out.width;
    const std::int64_t head = i / out.width % out.heads;
    const auto edge = static_cast<int>(i / out.width / out.heads);
    const std::int64_t in_x = x.at(sources[edge], head, col);
    const std::int64_t in_y = y.at(edge, head, col);
    return {edge,
            destinations[edge],
            in_x,
            in_y,
            out.at(destinations[edge], head, col),
            x.values[in_x],
            op == MessageOp::copy ? 0 : y.values[in_y]};
  }

  PORTABLE double value(const Message& m) const {
    if (op == MessageOp::mul) return m.x * m.y;
    if (op == MessageOp::div) return m.x / m.y;
    return op == MessageOp::sub ? m.x - m.y : m.x + m.y;
  }

  /// Messages are whole quarters. The winner has the least rank.
  PORTABLE double ranks_per_unit() const { return reduce_op == ReduceOp::min ? 4 : -4; }
  PORTABLE int rank(const Message& m) const {
    return static_cast<int>(value(m) * ranks_per_unit());
  }

  PORTABLE double by_x(const Message& m) const {
    return op == MessageOp::mul ? m.y : op == MessageOp::div ? 1 / m.y : 1;
  }
  PORTABLE double by_y(const Message& m) const {
    if (op == MessageOp::mul) return m.x;
    if (op == MessageOp::div) return -m.x / m.y / m.y;
    return op == MessageOp::sub ? -1 : 1;
  }
};

/// Into 1, 2 or 4, of either sign.
void make_divisors(const DevicePool& pool, double* y, std::int64_t count) {
  for_each(pool, count, [=] PORTABLE(std::int64_t i) {
    y[i] = y[i] == 0 ? 2 : fabs(y[i]) == 3 ? copysign(4.0, y[i]) : y[i];
  });
}

struct Graph {
  Messages messages;
  Shape x_shape;
  Shape y_shape;
  Shape out_shape;
};

Graph make_graph(Maker& maker) {
  const Case& c = maker.c;
  const MessageOp op = parse_message_op(c.attributes.text("message_op"));
  const std::string shapes = op == MessageOp::copy ? "same" : maker.choice("shapes");
  const bool is_flat = shapes == "same" || shapes == "y per edge" || shapes == "x per node";
  const std::int64_t features = maker.size("features");
  const bool is_outer = shapes.starts_with("outer");
  const auto [heads, width] = is_flat ? std::array<std::int64_t, 2>{1, features}
                              : shapes == "outer of channels" ? channels_and_length(features)
                                                              : factors_of_size(features);
  Operand x{heads, shapes[0] == 'x' || is_outer ? 1 : width};
  Operand y{shapes == "y per column" || is_outer ? 1 : heads,
            shapes == "y per edge" || shapes == "y per head" ? 1 : width};
  const auto shape_of = [&](std::int64_t rows, const Operand& operand) {
    return is_flat ? Shape{rows, operand.width} : Shape{rows, operand.heads, operand.width};
  };

  const std::int64_t nodes = maker.size("nodes");
  const std::int64_t edges = maker.size("edges");
  const bool has_out_size = maker.choice("with_out_size") == "yes";
  const std::int64_t rows = maker.made.sizes["out_size"] =
      has_out_size ? maker.size("out_size") : nodes;
  if (has_out_size) maker.made.attributes.set("out_size", rows);
  const Operand out{heads, width};
  x.values = maker.values("x", shape_of(nodes, x));
  if (op != MessageOp::copy) {
    double* const values = maker.values("y", shape_of(edges, y));
    if (op == MessageOp::div) make_divisors(maker.pool, values, shape_of(edges, y).elements());
    y.values = values;
  }
  return {
      {op, parse_reduce_op(c.attributes.text("reduce_op")), edges, x, y, out,
       maker.ends("src_index", "sources", nodes), maker.ends("dst_index", "destinations", rows)},
      shape_of(nodes, x),
      shape_of(edges, y),
      shape_of(rows, out)};
}

const int* count_messages(DevicePool& pool, const Graph& graph) {
  int* const counts = pool.filled<int>(graph.out_shape[0]);
  const int* const destinations = graph.messages.destinations;
  for_each(pool, graph.messages.edges,
           [=] PORTABLE(std::int64_t k) { atomic_add(counts + destinations[k], 1); });
  return counts;
}

/// Every byte of it is the same, so a fill gives it.
constexpr int kNoMessage = 0x7f7f7f7f;

double* select_extremes(DevicePool& pool, const Graph& graph) {
  const Messages messages = graph.messages;
  const std::int64_t elements = graph.out_shape.elements();
  int* const ranks = pool.filled<int>(elements, std::byte{0x7f});
  for_each(pool, messages.count(), [=] PORTABLE(std::int64_t i) {
    const Message m = messages[i];
    atomic_min(ranks + m.in_out, messages.rank(m));
  });
  auto* const out = pool.take<double>(elements);
  for_each(pool, elements, [=] PORTABLE(std::int64_t i) {
    out[i] = ranks[i] == kNoMessage || ranks[i] == 0 ? 0 : ranks[i] / messages.ranks_per_unit();
  });
  return out;
}

/// A division counts two roundings, and one by a count makes a term inexact.
TermForm form_of(MessageOp op, int divisions, bool divides_by_count) {
  TermForm form{.roundings = op == MessageOp::mul ? 1 : 0};
  if (op == MessageOp::div)
    form = {.roundings = 3 * divisions - 1, .quantum = divisions == 1 ? 0x1p-2 : 0x1p-4};
  return divides_by_count ? TermForm{.roundings = form.roundings + 2, .quantum = 0} : form;
}

void expect_forward(Maker& maker, const Graph& graph) {
  DevicePool& pool = maker.pool;
  const Messages messages = graph.messages;
  const int* const counts = count_messages(pool, graph);
  if (maker.c.asks_for("dst_count")) {
    maker.made.outputs["dst_count"] = {.spec = {DType::int32, {graph.out_shape[0]}},
                                       .indices = counts};
  }
  if (messages.selects()) {
    maker.made.outputs["out"] = {{maker.c.dtype, graph.out_shape}, {select_extremes(pool, graph)}};
    return;
  }
  const bool is_mean = messages.reduce_op == ReduceOp::mean;
  const Sums out = maker.expect("out", graph.out_shape, form_of(messages.op, 1, is_mean));
  add_terms(pool, out, messages.count(), [=] PORTABLE(std::int64_t i) {
    const Message m = messages[i];
    const bool has_two_terms = messages.op == MessageOp::add || messages.op == MessageOp::sub;
    return has_two_terms ? Term{m.in_out, messages.value(m), fabs(m.x) + fabs(m.y), 2}
                         : Term::of(m.in_out, messages.value(m));
  });
  if (!is_mean) return;
  const bool is_whole = is_integer(maker.c.dtype);
  const std::int64_t features = graph.out_shape.row().elements();
  for_each(pool, graph.out_shape.elements(), [=] PORTABLE(std::int64_t i) {
    const int count = std::max(counts[i / features], 1);
    out.values[i] = is_whole ? trunc(out.values[i] / count) : out.values[i] / count;
    out.magnitudes[i] /= count;
  });
}

/// What each message gets of its element of `out_grad`.
struct Shares {
  Messages messages;
  const double* out_grad;
  bool is_whole;
  const int* counts = nullptr;  ///< for a mean
  const double* out = nullptr;  ///< for min and max
  Ties ties = Ties::all;
  const int* winners = nullptr;  ///< their number for `split`, and the lowest for `first`

  PORTABLE bool wins(const Message& m) const { return messages.value(m) == out[m.in_out]; }

  PORTABLE double times(const Message& m, double slope) const {
    const double whole = out_grad[m.in_out] * slope;
    if (counts != nullptr) {
      const double share = whole / counts[m.destination];
      return is_whole ? trunc(share) : share;
    }
    if (out == nullptr) return whole;
    if (!wins(m) || (ties == Ties::first && winners[m.in_out] != m.edge)) return 0;
    return ties == Ties::split ? whole / winners[m.in_out] : whole;
  }
};

const int* find_winners(DevicePool& pool, const Graph& graph, const Shares& given) {
  const Shares shares = given;
  const bool splits = shares.ties == Ties::split;
  int* const winners = pool.filled<int>(graph.out_shape.elements(), std::byte(splits ? 0 : 0x7f));
  for_each(pool, shares.messages.count(), [=] PORTABLE(std::int64_t i) {
    const Message m = shares.messages[i];
    if (!shares.wins(m)) return;
    if (splits) {
      atomic_add(winners + m.in_out, 1);
    } else {
      atomic_min(winners + m.in_out, m.edge);
    }
  });
  return winners;
}

void make_backward(Maker& maker, const Graph& graph) {
  const Case& c = maker.c;
  DevicePool& pool = maker.pool;
  const Messages messages = graph.messages;
  Shares shares{messages, maker.values("out_grad", graph.out_shape), is_integer(c.dtype)};
  if (messages.reduce_op == ReduceOp::mean) {
    shares.counts = count_messages(pool, graph);
    maker.made.inputs["dst_count"] = {{DType::int32, {graph.out_shape[0]}}, nullptr, shares.counts};
  } else if (messages.selects()) {
    shares.out = select_extremes(pool, graph);
    maker.made.inputs["out"] = {{c.dtype, graph.out_shape}, shares.out};
    if (!c.outputs.empty()) shares.ties = parse_ties(c.attributes.text("ties"));
    if (shares.ties != Ties::all) shares.winners = find_winners(pool, graph, shares);
  }
  const bool divides = shares.counts != nullptr || shares.ties == Ties::split;
  if (c.asks_for("x_grad")) {
    const Sums sums = maker.expect("x_grad", graph.x_shape, form_of(messages.op, 1, divides));
    add_terms(pool, sums, messages.count(), [=] PORTABLE(std::int64_t i) {
      const Message m = messages[i];
      return Term::of(m.in_x, shares.times(m, messages.by_x(m)));
    });
  }
  if (c.asks_for("y_grad") && messages.op != MessageOp::copy) {
    const Sums sums = maker.expect("y_grad", graph.y_shape, form_of(messages.op, 2, divides));
    add_terms(pool, sums, messages.count(), [=] PORTABLE(std::int64_t i) {
      const Message m = messages[i];
      return Term::of(m.in_y, shares.times(m, messages.by_y(m)));
    });
  }
}

}  // namespace

Made make(Pass pass, const Case& c, DevicePool& pool) {
  Maker maker(c, pool);
  const Graph graph = make_graph(maker);
  if (pass == Pass::backward) {
    make_backward(maker, graph);
  } else if (c.asks_for("out")) {
    expect_forward(maker, graph);
  }
  return std::move(maker.made);
}

}  // namespace backcheck::properties::message_passing
