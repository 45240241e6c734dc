// Faults of send_ue_recv_grad.
#include <algorithm>
#include <atomic>
#include <cmath>

#include <backcheck/core/detail/checks.hpp>

#include "edges.hpp"
#include "faults/planter.hpp"

namespace backcheck::selftest {
namespace {

constexpr const char* kOp = "send_ue_recv_grad";

bool selects_floats(const Case& c) { return c.inputs.contains("out") && !is_integer(c.dtype); }

/// Each edge gets a destination of its own, and so a count of its own.
void divides_by_the_source(Case& c) {
  if (!has(c.attributes, "reduce_op", "mean")) return;
  const Edges edges(c);
  const std::vector<Positions> by_source = edges.by_source();
  Positions counts = edges.src;
  for (std::int64_t& count : counts) count = std::ssize(by_source[count]);
  c.inputs["dst_count"] = Tensor::of_indices(DType::int32, counts);
  c.inputs["out_grad"] = c.input("out_grad").take(0, edges.dst);
  c.inputs["dst_index"] =
      Tensor::of_indices(c.input("src_index").dtype(), all_positions(edges.count()));
  c.attributes.set("out_size", edges.count());
}

void loses_the_sign_of_sub(const Case& c, Tensor& y_grad) {
  if (has(c.attributes, "message_op", "sub")) change(y_grad, [](auto, Wide v) { return -v; });
}

void ignores_the_tie_rule(Case& c) { c.attributes.set("ties", "all"); }

void counts_ties_by_row(Case& c) {
  if (!selects_floats(c) || !has(c.attributes, "ties", "split")) return;
  const Edges edges(c);
  const Tensor& out = c.input("out");
  std::vector<Wide> winners(out.size());
  std::vector<Wide> most(edges.destinations);
  edges.for_each([&](auto k, auto f) {
    const std::int64_t at = edges.out_at(k, f);
    winners[at] += edges.message(k, f, c.dtype) == out.get(at) ? 1 : 0;
    most[edges.dst[k]] = std::max(most[edges.dst[k]], winners[at]);
  });
  change(c.inputs.at("out_grad"), [&](auto i, Wide v) {
    return winners[i] == 0 ? v : v * (winners[i] / most[i / edges.features]);
  });
}

void divides_the_product(const Case& c, Tensor& y_grad) {
  if (!has(c.attributes, "message_op", "mul") || is_integer(c.dtype)) return;
  change(y_grad, [&](auto i, Wide v) { return c.input("y").get(i) == 0 ? NAN : v; });
}

void skips_a_stretched_sum(Case& c) {
  const Edges edges(c);
  const std::vector<Positions> features = grouped(edges.y_column, edges.y_width);
  change(c.inputs.at("out_grad"), [&](auto i, Wide v) {
    const std::int64_t f = i % edges.features;
    return features[edges.y_column[f]].front() == f ? v : 0;
  });
}

/// Where that would not broadcast, a real kernel stops with an error. This one is then right.
void aligns_from_the_front(Call& call, const Kernel& correct) {
  const Shape x = call.input("x").shape;
  if (call.inputs.contains("y") && call.input("y").shape.rank() < x.rank()) {
    Shape& y = call.inputs.at("y").shape;
    Positions sizes(y.begin(), y.end());
    sizes.resize(x.rank(), 1);
    if (detail::broadcast(x.row(), Shape(sizes).row()) == call.input("out_grad").shape.row()) {
      y = Shape(sizes);
      if (call.output("y_grad")) call.outputs.at("y_grad").shape = y;
    }
  }
  correct(call);
}

void flattens_in_another_order(Case& c) {
  Tensor& out_grad = c.inputs.at("out_grad");
  const Shape shape = out_grad.shape();
  if (shape.rank() < 4) return;
  const std::int64_t down = shape.end()[-2];
  const std::int64_t across = shape.end()[-1];
  Positions sources = all_positions(out_grad.size());
  for (std::int64_t& i : sources) {
    const std::int64_t within = i % (down * across);
    i += within % down * across + within / down - within;
  }
  out_grad = out_grad.gather(sources, shape);
}

void returns_with_no_edges(Call& call, const Kernel& correct) {
  if (call.input("src_index").shape[0] > 0) correct(call);
}

void takes_m_for_n(const Case& c, Tensor& x_grad) {
  const Edges edges(c);
  if (edges.x_width == edges.features) return;
  change(x_grad, [&](auto i, Wide v) { return i / edges.x_width < edges.destinations ? v : 0; });
}

void drops_the_last_edge(Case& c) {
  const std::int64_t count = c.input("src_index").size();
  if (count > 32 && count % 32 == 1) keep_edges(c, all_positions(count - 1));
}

void counts_in_the_value_type(Case& c) {
  if (!c.inputs.contains("dst_count") || is_integer(c.dtype)) return;
  const Wide stall = 1 / FloatFormat::of(c.dtype).unit_roundoff;
  change(c.inputs.at("dst_count"), [&](auto, Wide v) { return std::min(v, stall); });
}

void recomputes_in_float32(Case& c) {
  if (!selects_floats(c) || size_of(c.dtype) > 2) return;
  const Edges edges(c);
  Tensor& out = c.inputs.at("out");
  std::vector<bool> is_met(out.size());
  edges.for_each([&](auto k, auto f) {
    const std::int64_t at = edges.out_at(k, f);
    if (edges.message(k, f, DType::float32) == out.get(at)) is_met[at] = true;
  });
  change(out, [&](auto i, Wide v) { return is_met[i] ? v : NAN; });
}

void multiplies_losers_by_0(const Case& c, Tensor& x_grad) {
  if (!selects_floats(c)) return;
  const Edges edges(c);
  edges.for_each([&](auto k, auto f) {
    const std::int64_t at = edges.out_at(k, f);
    if (!std::isinf(c.input("out_grad").get(at))) return;
    if (edges.message(k, f, c.dtype) != c.input("out").get(at)) x_grad.set(edges.x_at(k, f), NAN);
  });
}

void assumes_alignment(Call& call, const Kernel& correct) {
  TensorView& g = call.inputs.at("out_grad");
  g.data = bytes_of(g).data() - reinterpret_cast<std::uintptr_t>(g.data) % 16;
  correct(call);
}

void scales_in_place(Call& call, const Kernel& correct) {
  correct(call);
  if (!has(call.attributes, "reduce_op", "mean")) return;
  const TensorView& view = call.input("out_grad");
  const Positions counts = copy_of(call.input("dst_count")).indices();
  Tensor scaled = copy_of(view);
  change(scaled, [&](auto i, Wide v) {
    return v /
           static_cast<Wide>(std::max<std::int64_t>(counts[i / view.shape.row().elements()], 1));
  });
  std::ranges::copy(scaled.bytes(), bytes_of(view).begin());
}

/// Two blocks run in step, and of two additions to one row only the second is kept.
void adds_without_atomics(Case& c) {
  constexpr std::int64_t kBlock = 128;
  if (c.inputs.contains("out")) return;
  const Positions src = c.input("src_index").indices();
  Positions kept = all_positions(std::ssize(src));
  std::erase_if(kept, [&](std::int64_t k) {
    return k / kBlock % 2 == 0 && k + kBlock < std::ssize(src) && src[k] == src[k + kBlock];
  });
  keep_edges(c, kept);
}

void varies_its_order(Call& call, const Kernel& correct) {
  static std::atomic<std::uint64_t> calls = 0;
  run_plain(kOp, {.order = Order::shuffled, .shuffle = ++calls}, call, correct);
}

void needs_both_gradients(const Case& c, Tensor& y_grad) {
  if (!c.asks_for("x_grad")) change(y_grad, [](auto, Wide) { return 0; });
}

}  // namespace

void plant_in_message_passing_grad(Planter& p) {
  p.in_inputs({2, kOp, "divides-by-the-source", "a mean divides by the source's degree"},
              divides_by_the_source);
  p.in_output({4, kOp, "loses-the-sign-of-sub", "y_grad is not negated under sub"},
              loses_the_sign_of_sub, "y_grad");
  p.in_inputs({6, kOp, "ignores-the-tie-rule", "every tied edge wins"}, ignores_the_tie_rule);
  p.in_inputs({6, kOp, "counts-ties-by-row", "split has one count for all of a row's features"},
              counts_ties_by_row);
  p.in_output({7, kOp, "divides-the-product", "dm/dy is m / y, which fails where y is 0"},
              divides_the_product, "y_grad");
  p.in_inputs({10, kOp, "skips-a-stretched-sum", "a stretched y gets its first feature alone"},
              skips_a_stretched_sum, "y_grad");
  p.in_values({12, kOp, "aligns-from-the-front", "a y of lower rank is aligned from the front"},
              aligns_from_the_front);
  p.in_inputs({13, kOp, "flattens-in-another-order", "from rank 4, two feature axes are swapped"},
              flattens_in_another_order);
  p.in_conduct({17, kOp, "returns-with-no-edges", "with no edges, x_grad is not cleared"},
               returns_with_no_edges);
  p.in_output({19, kOp, "takes-m-for-n", "a stretched x has gradients for out_size rows"},
              takes_m_for_n, "x_grad");
  p.in_inputs({31, kOp, "drops-the-last-edge", "one edge past whole tiles of 32 is skipped"},
              drops_the_last_edge, "x_grad");
  p.in_inputs({39, kOp, "counts-in-the-value-type", "a mean's count stalls at 256 or 2,048"},
              counts_in_the_value_type);
  p.in_arithmetic({41, kOp, "rounds-to-tf32", "float32 operands keep 11 bits"}, "tf32");
  p.in_inputs({43, kOp, "recomputes-in-float32", "an unrounded message is compared with out"},
              recomputes_in_float32);
  p.in_output({48, kOp, "multiplies-losers-by-0", "a losing edge adds 0 times out_grad"},
              multiplies_losers_by_0, "x_grad");
  p.in_conduct({53, kOp, "assumes-alignment", "out_grad is loaded from 16-byte boundaries"},
               assumes_alignment);
  p.in_conduct({55, kOp, "scales-in-place", "a mean divides out_grad in place"}, scales_in_place);
  p.in_inputs({57, kOp, "adds-without-atomics", "edges 128 apart race for a source (emulated)"},
              adds_without_atomics, "x_grad");
  p.in_conduct({58, kOp, "varies-its-order", "each call sums in another order"}, varies_its_order);
  p.in_output({63, kOp, "needs-both-gradients", "y_grad is 0 unless x_grad is asked for"},
              needs_both_gradients, "y_grad");
}

}  // namespace backcheck::selftest
