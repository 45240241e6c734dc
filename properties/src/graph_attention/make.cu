// The tensors of a recipe of graph attention, and its expected results.
//
// A softmax is not exact on small integers, so each element's bound is worked out beside its value.
// Errors are counted in roundoffs of the accumulator, and handed on as the magnitude of one term.
#include <cstring>

#include "common/maker.cuh"
#include "graph_attention/family.hpp"
#include "graph_attention/recipes.hpp"

namespace backcheck::properties::graph_attention {
namespace {

/// A value, the sum of its terms' magnitudes, and the error that its factors bring. This is the
/// first order of `Bounded`, whose long doubles a GPU lacks.
struct Sum {
  double value = 0;
  double magnitude = 0;
  double error = 0;

  PORTABLE static Sum of(const double* tensor, std::int64_t at, double absent = 0) {
    const double value = tensor != nullptr ? tensor[at] : absent;
    return {value, fabs(value)};
  }
  PORTABLE Sum operator+(const Sum& b) const {
    return {value + b.value, magnitude + b.magnitude, error + b.error};
  }
  PORTABLE Sum operator*(const Sum& b) const {
    return {value * b.value, magnitude * b.magnitude, error * b.magnitude + b.error * magnitude};
  }
  PORTABLE Sum operator*(double b) const { return *this * Sum{b, fabs(b)}; }
};

/// One head of one edge, and its places in tensors [rows, H].
struct Edge {
  std::int64_t own;
  std::int64_t head;
  std::int64_t from;
  std::int64_t to;
};

struct Graph {
  AttentionSizes sizes;
  bool is_dot;
  double scale;
  double negative_slope;
  const int *sources, *destinations;
  const double *query, *key, *value, *edge_key, *edge_value, *weight, *bias, *keep;

  std::int64_t count() const { return sizes.edges * sizes.heads; }

  PORTABLE Edge operator[](std::int64_t i) const {
    const std::int64_t k = i / sizes.heads;
    const std::int64_t head = i % sizes.heads;
    return {i, head, sources[k] * sizes.heads + head, destinations[k] * sizes.heads + head};
  }

  PORTABLE bool is_masked(const Edge& e) const { return bias != nullptr && bias[e.own] < -1e300; }
  PORTABLE double keep_of(const Edge& e) const { return Sum::of(keep, e.own, 1).value; }
  PORTABLE Sum query_at(const Edge& e, std::int64_t i) const {
    return Sum::of(query, e.to * sizes.key_width + i);
  }
  PORTABLE Sum z_at(const Edge& e, std::int64_t i) const {
    const std::int64_t width = sizes.key_width;
    return Sum::of(key, e.from * width + i) + Sum::of(edge_key, e.own * width + i);
  }
  PORTABLE Sum value_at(const Edge& e, std::int64_t i) const {
    const std::int64_t width = sizes.value_width;
    return Sum::of(value, e.from * width + i) + Sum::of(edge_value, e.own * width + i);
  }
  PORTABLE Sum activation(const Edge& e, std::int64_t i) const {
    const Sum x = query_at(e, i) + z_at(e, i);
    return x.value > 0 ? x : x * negative_slope;
  }
  PORTABLE Sum weight_at(const Edge& e, std::int64_t i) const {
    return Sum::of(weight, e.head * sizes.key_width + i, 1);
  }

  /// The score's slope by the query, or else by the key.
  PORTABLE Sum slope(const Edge& e, std::int64_t i, bool by_query) const {
    if (is_dot) return (by_query ? z_at(e, i) : query_at(e, i)) * scale;
    return weight_at(e, i) * (query_at(e, i).value + z_at(e, i).value > 0 ? 1 : negative_slope);
  }

  PORTABLE Sum score(const Edge& e) const {
    Sum sum;
    for (std::int64_t i = 0; i < sizes.key_width; ++i) {
      sum = sum + (is_dot ? query_at(e, i) * z_at(e, i) : weight_at(e, i) * activation(e, i));
    }
    return sum * scale + Sum::of(bias, e.own);
  }
};

Graph make_graph(Pass pass, Maker& maker) {
  const Case& c = maker.c;
  const AttentionSizes sizes = sizes_of_recipe(c);
  maker.made.sizes["key_width"] = sizes.key_width;
  const bool is_dot = score_of(c.attributes) == Score::dot;
  ByName<double*> made;
  for (const auto& [name, shape] : input_shapes(pass, sizes, optional_inputs_of(c))) {
    made[name] = maker.values(name, shape);
  }
  if (maker.choice("scores") == "level") {
    std::vector<std::string> zeroed{"bias", "key", "edge_key"};
    if (!is_dot) zeroed.emplace_back("query");
    if (made.contains("weight")) zeroed = {"bias", "weight"};
    for (const std::string& name : zeroed) {
      double* const values = made[name];
      if (values == nullptr) continue;
      for_each(maker.pool, maker.made.inputs.at(name).spec.shape.elements(),
               [=] PORTABLE(std::int64_t i) { values[i] = 0; });
    }
  }
  if (double* const bias = made["bias"]) {
    const std::uint64_t stream = maker.stream("masks");
    for_each(maker.pool, sizes.edges * sizes.heads, [=] PORTABLE(std::int64_t i) {
      if (random_bits(stream, i) % 8 == 0) bias[i] = -HUGE_VAL;
    });
  }
  const double usual_scale = 1 / std::sqrt(static_cast<double>(sizes.key_width));
  return {sizes,
          is_dot,
          is_dot ? c.attributes.real_or("scale", usual_scale) : 1,
          c.attributes.real_or("negative_slope", kDefaultNegativeSlope),
          maker.ends("src_index", "source_spread", sizes.src_rows),
          maker.ends("dst_index", "destination_spread", sizes.dst_rows),
          made["query"],
          made["key"],
          made["value"],
          made["edge_key"],
          made["edge_value"],
          made["weight"],
          made["bias"],
          made["keep"]};
}

/// Keys that fall as the number rises, so that `atomic_min` finds the largest. All ones is none.
PORTABLE Count falling_key(double number) {
  Count bits = 0;
  memcpy(&bits, &number, sizeof(bits));
  return bits >> 63 != 0 ? bits : bits ^ (~Count{0} >> 1);
}

PORTABLE double number_of(Count key) {
  if (key == ~Count{0}) return -HUGE_VAL;
  const Count bits = key >> 63 != 0 ? key : key ^ (~Count{0} >> 1);
  double number = 0;
  memcpy(&number, &bits, sizeof(number));
  return number;
}

/// A power of two of which every score is a multiple, or 0 if there is none worth knowing.
double quantum_of(const Graph& graph) {
  const double scalar = graph.is_dot ? graph.scale : graph.negative_slope;
  for (int bits = 0; bits <= 8; ++bits) {
    const double whole = std::ldexp(scalar, bits);
    if (whole == std::rint(whole)) return std::ldexp(1.0, -bits);
  }
  return 0;
}

/// Sums whose bits do not depend on the order of their terms, as a recipe's inputs must not. Each
/// term, below 32, is cut at fixed places, so that sums of 2^27 pieces are exact.
class SteadySums {
 public:
  SteadySums(DevicePool& pool, std::int64_t count) : pieces_(pool.filled<double>(3 * count)) {}

  PORTABLE void add(std::int64_t target, double term) const {
    for (int i = 0; i < 3; ++i) {
      const int bits = 20 + 25 * i;
      const double piece = ldexp(rint(ldexp(term, bits)), -bits);
      if (piece != 0) atomic_add(pieces_ + 3 * target + i, piece);
      term -= piece;
    }
  }
  PORTABLE double operator[](std::int64_t i) const {
    return pieces_[3 * i] + (pieces_[3 * i + 1] + pieces_[3 * i + 2]);
  }

 private:
  double* pieces_;
};

/// All but `p` are [M, H].
struct Softmax {
  double* p;
  double* top;
  double* reach;  ///< the largest magnitude of a score's terms
  double* total;
  double* degree;  ///< of edges that are not masked
  double* error;   ///< relative, of each p and of the total
  double least_p;  ///< what underflow can change in p, in roundoffs

  PORTABLE double error_of_p(const Edge& e) const { return p[e.own] * error[e.to] + least_p; }
};

Softmax work_out_softmax(Maker& maker, const Graph& given) {
  DevicePool& pool = maker.pool;
  const Graph graph = given;
  const std::int64_t rows = graph.sizes.per_row().elements();
  const FloatFormat& format = FloatFormat::of(row_statistics_type(maker.c.dtype));
  const Softmax s{pool.take<double>(graph.count()),
                  pool.take<double>(rows),
                  pool.take<double>(rows),
                  pool.filled<double>(rows),
                  pool.filled<double>(rows),
                  pool.take<double>(rows),
                  static_cast<double>(format.smallest_normal / format.unit_roundoff)};
  Count* const tops = pool.filled<Count>(rows, std::byte{0xff});
  Count* const reaches = pool.filled<Count>(rows, std::byte{0xff});
  for_each(pool, graph.count(), [=] PORTABLE(std::int64_t i) {
    const Edge e = graph[i];
    if (graph.is_masked(e)) return;
    const Sum score = graph.score(e);
    s.p[i] = score.value;
    atomic_min(tops + e.to, falling_key(score.value));
    atomic_min(reaches + e.to, falling_key(score.magnitude));
  });
  const SteadySums totals(pool, rows);
  for_each(pool, graph.count(), [=] PORTABLE(std::int64_t i) {
    const Edge e = graph[i];
    s.p[i] = graph.is_masked(e) ? 0 : exp(s.p[i] - number_of(tops[e.to]));
    totals.add(e.to, s.p[i]);
    if (!graph.is_masked(e)) atomic_add(s.degree + e.to, 1.0);
  });
  for_each(pool, graph.count(), [=] PORTABLE(std::int64_t i) {
    if (s.p[i] != 0) s.p[i] /= totals[graph[i].to];
  });
  const double quantum = quantum_of(graph);
  for_each(pool, rows, [=] PORTABLE(std::int64_t r) {
    s.total[r] = totals[r];
    s.top[r] = number_of(tops[r]);
    s.reach[r] = fmax(number_of(reaches[r]), 0.0);
    // Twice, for a share and for the total: the errors of a score and of the largest, that of the
    // gap, and an exponential for the share and for each larger score that an online softmax meets.
    const double levels =
        quantum > 0 ? fmin(s.degree[r], 1 + 2 * s.reach[r] / quantum) : s.degree[r];
    const auto terms = static_cast<double>(3 * graph.sizes.key_width + 4);
    s.error[r] =
        s.degree[r] + 4 + (s.reach[r] > 0 ? 2 * ((2 * terms + 6) * s.reach[r] + 5 * levels) : 0);
  });
  return s;
}

Sums expect_with_errors(Maker& maker, const std::string& name, const Shape& shape) {
  return maker.expect(name, shape, {.quantum = 0}, 1);
}

/// `sums.magnitudes` gets the errors.
void add_messages(DevicePool& pool, const Graph& given, const Softmax& softmax, const Sums& sums) {
  const Graph graph = given;
  const Softmax s = softmax;
  const std::int64_t width = graph.sizes.value_width;
  add_terms(pool, sums, graph.count() * width, [=] PORTABLE(std::int64_t i) {
    const Edge e = graph[i / width];
    if (graph.is_masked(e)) return Term{};
    const Sum message = graph.value_at(e, i % width) * graph.keep_of(e);
    const double error = s.error_of_p(e) + s.p[e.own] * (2 * s.degree[e.to] + 4);
    return Term{e.to * width + i % width, s.p[e.own] * message.value, error * message.magnitude, 0};
  });
}

void expect_forward(Maker& maker, const Graph& given) {
  const Graph graph = given;
  const Softmax s = work_out_softmax(maker, graph);
  const Case& c = maker.c;
  add_messages(maker.pool, graph, s, expect_with_errors(maker, "out", graph.sizes.out()));
  const TensorSpec statistic{row_statistics_type(c.dtype), graph.sizes.per_row()};
  if (c.asks_for("row_max")) {
    const auto terms = static_cast<double>(3 * graph.sizes.key_width + 1);
    maker.made.outputs["row_max"] = {statistic,
                                     {s.top, s.reach, nullptr, terms},
                                     {.roundings = 3, .quantum = quantum_of(graph)}};
  }
  if (c.asks_for("row_sum")) {
    // Level scores make it a count.
    const bool is_level = maker.choice("scores") == "level";
    maker.made.outputs["row_sum"] = {
        statistic, {s.total, s.total, s.error}, {.quantum = is_level ? 1.0 : 0.0}};
  }
  if (c.asks_for("attention")) {
    const Sums sums = expect_with_errors(maker, "attention", graph.sizes.per_edge());
    for_each(maker.pool, graph.count(), [=] PORTABLE(std::int64_t i) {
      const Edge e = graph[i];
      if (graph.is_masked(e)) return;
      sums.values[i] = graph.keep_of(e) * s.p[i];
      sums.magnitudes[i] = fabs(graph.keep_of(e)) * s.error_of_p(e);
    });
  }
}

/// Adds the forward's results as inputs. Returns `out`, with the errors that any forward may have.
Sums save_forward(Maker& maker, const Graph& given, const Softmax& softmax) {
  const Graph graph = given;
  const Softmax s = softmax;
  const DType dtype = maker.c.dtype;
  const std::int64_t count = graph.sizes.out().elements();
  const Sums out = maker.sums(count, 1);
  add_messages(maker.pool, graph, s, out);
  const FloatFormat& format = FloatFormat::of(dtype);
  const int precision = format.precision;
  const auto least = static_cast<double>(format.smallest_normal);
  const auto storing = static_cast<double>(format.unit_roundoff);
  const auto roundoff =
      static_cast<double>(FloatFormat::of(row_statistics_type(dtype)).unit_roundoff);
  const std::int64_t width = graph.sizes.value_width;
  const SteadySums steady(maker.pool, count);
  for_each(maker.pool, graph.count() * width, [=] PORTABLE(std::int64_t i) {
    const Edge e = graph[i / width];
    const double message = graph.value_at(e, i % width).value * graph.keep_of(e);
    steady.add(e.to * width + i % width, s.p[e.own] * message);
  });
  double* const stored = maker.pool.take<double>(count);
  for_each(maker.pool, count, [=] PORTABLE(std::int64_t i) {
    const double value = out.values[i];
    // A recipe's inputs are 0 or normal.
    const bool is_small = fabs(steady[i]) < least;
    const int shift = is_small ? 0 : precision - 1 - ilogb(steady[i]);
    stored[i] = is_small ? 0 : ldexp(rint(ldexp(steady[i], shift)), -shift);
    if (out.magnitudes[i] == 0) return;
    out.magnitudes[i] +=
        fmax(storing * fmax(fabs(value), least), fabs(stored[i] - value)) / roundoff;
  });
  const TensorSpec statistic{row_statistics_type(dtype), graph.sizes.per_row()};
  maker.made.inputs["out"] = {{dtype, graph.sizes.out()}, stored};
  maker.made.inputs["row_max"] = {statistic, s.top};
  maker.made.inputs["row_sum"] = {statistic, s.total};
  return out;
}

const Sum* work_out_score_grads(DevicePool& pool, const Graph& given, const Softmax& softmax,
                                const Sums& of_forward, const double* out_grad) {
  const Graph graph = given;
  const Softmax s = softmax;
  const Sums out = of_forward;
  auto* const score_grads = pool.take<Sum>(graph.count());
  for_each(pool, graph.count(), [=] PORTABLE(std::int64_t i) {
    const Edge e = graph[i];
    const std::int64_t width = graph.sizes.value_width;
    Sum product;
    double saved_error = 0;
    for (std::int64_t v = 0; v < width && !graph.is_masked(e); ++v) {
      const std::int64_t at = e.to * width + v;
      const Sum change = graph.value_at(e, v) * graph.keep_of(e) + Sum::of(out.values, at) * -1;
      product = product + change * out_grad[at];
      saved_error += fabs(out_grad[at]) * out.magnitudes[at];
    }
    const double roundings = s.p[i] * static_cast<double>(3 * width + 4);
    score_grads[i] = {s.p[i] * product.value, s.p[i] * product.magnitude,
                      product.magnitude * (s.error_of_p(e) + roundings) + s.p[i] * saved_error};
  });
  return score_grads;
}

enum class Target : std::uint8_t { source, destination, edge, head };

/// Adds a gradient whose term for an edge and a column is `term_at(edge, column)`.
template <class TermAt>
void expect_gradient(Maker& maker, const Graph& given, const std::string& input, Target target,
                     const int* source_degrees, const double* degrees, const TermAt& term_at) {
  if (!maker.c.asks_for(input + "_grad") || !maker.made.inputs.contains(input)) return;
  const Graph graph = given;
  const Shape shape = maker.made.inputs.at(input).spec.shape;
  const std::int64_t width = input == "bias" ? 1 : shape[shape.rank() - 1];
  const Sums sums = expect_with_errors(maker, input + "_grad", shape);
  add_terms(maker.pool, sums, graph.count() * width, [=] PORTABLE(std::int64_t i) {
    const Edge e = graph[i / width];
    if (graph.is_masked(e)) return Term{};
    std::int64_t row = e.own;
    double terms = 1;
    if (target == Target::source) {
      row = e.from;
      terms = source_degrees[e.from / graph.sizes.heads];
    } else if (target == Target::destination) {
      row = e.to;
      terms = degrees[e.to];
    } else if (target == Target::head) {
      row = e.head;
      terms = static_cast<double>(graph.sizes.edges);
    }
    const Sum term = term_at(e, i % width);
    return Term{row * width + i % width, term.value, term.error + (terms + 6) * term.magnitude, 0};
  });
}

/// The terms of each gradient.
struct Terms {
  enum class By : std::uint8_t { query, key, value, weight, bias };

  By by;
  Graph graph;
  Softmax softmax;
  const Sum* score_grads;
  const double* out_grad;

  PORTABLE Sum operator()(const Edge& e, std::int64_t i) const {
    const Sum score_grad = score_grads[e.own];
    if (by == By::bias) return score_grad;
    if (by == By::weight) return score_grad * graph.activation(e, i);
    if (by != By::value) return score_grad * graph.slope(e, i, by == By::query);
    const double p = softmax.p[e.own];
    return Sum{p, p, softmax.error_of_p(e)} *
           (Sum::of(out_grad, e.to * graph.sizes.value_width + i) * graph.keep_of(e));
  }
};

void make_backward(Maker& maker, const Graph& graph) {
  const Softmax s = work_out_softmax(maker, graph);
  const Sums out = save_forward(maker, graph, s);
  if (maker.c.outputs.empty()) return;
  const double* const out_grad = maker.made.inputs.at("out_grad").values;
  const Sum* const score_grads = work_out_score_grads(maker.pool, graph, s, out, out_grad);
  int* const source_degrees = maker.pool.filled<int>(graph.sizes.src_rows);
  const int* const sources = graph.sources;
  for_each(maker.pool, graph.sizes.edges,
           [=] PORTABLE(std::int64_t k) { atomic_add(source_degrees + sources[k], 1); });
  const auto add = [&](const char* input, Target target, Terms::By by) {
    expect_gradient(maker, graph, input, target, source_degrees, s.degree,
                    Terms{by, graph, s, score_grads, out_grad});
  };
  add("query", Target::destination, Terms::By::query);
  add("key", Target::source, Terms::By::key);
  add("value", Target::source, Terms::By::value);
  add("edge_key", Target::edge, Terms::By::key);
  add("edge_value", Target::edge, Terms::By::value);
  add("weight", Target::head, Terms::By::weight);
  add("bias", Target::edge, Terms::By::bias);
}

}  // namespace

Made make(Pass pass, const Case& c, DevicePool& pool) {
  Maker maker(c, pool);
  const Graph graph = make_graph(pass, maker);
  if (pass == Pass::backward) {
    make_backward(maker, graph);
  } else if (c.asks_for("out")) {
    expect_forward(maker, graph);
  }
  return std::move(maker.made);
}

}  // namespace backcheck::properties::graph_attention
