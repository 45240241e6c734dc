#include "edges.hpp"
#include "variants/calculator.hpp"

namespace backcheck::selftest {
namespace {

void add_message(const Edges& edges, Calculator& c, double x, double y) {
  switch (edges.message_op) {
    case MessageOp::copy: return c.term(x);
    case MessageOp::add: return c.term(c.add(x, y));
    case MessageOp::sub: return c.term(c.add(x, -y));
    case MessageOp::mul: return c.term(x, y);
    case MessageOp::div: break;
  }
  c.grouping() == Grouping::as_written ? c.term(c.over(x, y)) : c.term(x, c.over(1, y));
}

class Backward {
 public:
  Backward(const Case& c, Calculator& calculator)
      : edges_(c),
        c_(calculator),
        out_grad_(values_of(c.input("out_grad"))),
        sharers_(edges_.count() * edges_.features, 1) {
    if (edges_.selects()) find_winners(c);
    if (edges_.reduce_op != ReduceOp::mean) return;
    const Positions counts = c.input("dst_count").indices();
    edges_.for_each([&](auto k, auto f) { sharers(k, f) = counts[edges_.dst[k]]; });
  }

  void x_grad(Tensor& result) {
    const std::vector<Positions> features = grouped(edges_.x_column, edges_.x_width);
    std::int64_t at = 0;
    for (const Positions& row : edges_.by_source()) {
      for (const Positions& column : features) {
        for (const std::int64_t k : row) {
          for (const std::int64_t f : column) add_to_x(k, f);
        }
        result.set(at++, c_.sum());
      }
    }
  }

  void y_grad(Tensor& result) {
    const std::vector<Positions> features = grouped(edges_.y_column, edges_.y_width);
    const bool pulls_out = c_.grouping() == Grouping::pulled_out && is(MessageOp::div) &&
                           !edges_.selects() && edges_.features > 0;
    std::int64_t at = 0;
    for (std::int64_t k = 0; k < edges_.count(); ++k) {
      for (const Positions& column : features) {
        for (const std::int64_t f : column) {
          pulls_out ? c_.term(out_grad_[edges_.out_at(k, f)], edges_.x(k, f)) : add_to_y(k, f);
        }
        double sum = c_.sum();
        if (pulls_out) {
          const double y = edges_.y(k, column.front());
          sum = shared(c_.over(sum, -c_.times(y, y)), k, column.front());
        }
        result.set(at++, sum);
      }
    }
  }

 private:
  bool is(MessageOp op) const { return edges_.message_op == op; }
  /// 0 for an edge that loses.
  std::int64_t& sharers(std::int64_t k, std::int64_t f) {
    return sharers_[k * edges_.features + f];
  }

  void find_winners(const Case& c) {
    const Ties ties = parse_ties(c.attributes.text("ties"));
    const std::vector<double> out = values_of(c.input("out"));
    Positions winners(out.size());
    edges_.for_each([&](auto k, auto f) {
      const std::int64_t at = edges_.out_at(k, f);
      const bool wins = edges_.message(k, f, c.dtype) == out[at];
      sharers(k, f) = wins && (winners[at]++ == 0 || ties != Ties::first) ? 1 : 0;
    });
    if (ties != Ties::split) return;
    edges_.for_each([&](auto k, auto f) { sharers(k, f) *= winners[edges_.out_at(k, f)]; });
  }

  double shared(double value, std::int64_t k, std::int64_t f) {
    return sharers(k, f) == 1 ? value : c_.intermediate(c_.shared(value, sharers(k, f)));
  }

  void add_to_x(std::int64_t k, std::int64_t f) {
    if (sharers(k, f) == 0) return;
    const double g = out_grad_[edges_.out_at(k, f)];
    const double y = edges_.y(k, f);
    if (is(MessageOp::mul)) {
      c_.grouping() == Grouping::factors_first ? c_.term(g, shared(y, k, f))
                                               : c_.term(shared(g, k, f), y);
    } else if (!is(MessageOp::div)) {
      c_.term(shared(g, k, f));
    } else if (c_.grouping() == Grouping::pulled_out && sharers(k, f) <= kCountsInEveryType) {
      c_.term(c_.over(g, c_.times(y, static_cast<double>(sharers(k, f)))));
    } else {
      add_message(edges_, c_, shared(g, k, f), y);
    }
  }

  void add_to_y(std::int64_t k, std::int64_t f) {
    if (sharers(k, f) == 0) return;
    const double g = shared(out_grad_[edges_.out_at(k, f)], k, f);
    const double x = edges_.x(k, f);
    const double y = edges_.y(k, f);
    if (!is(MessageOp::div)) {
      c_.term(is(MessageOp::sub) ? -g : g, is(MessageOp::mul) ? x : 1);
    } else if (c_.grouping() == Grouping::reciprocals) {
      c_.term(g, c_.times(x, -c_.times(c_.over(1, y), c_.over(1, y))));
    } else if (c_.grouping() == Grouping::factors_first) {
      c_.term(-c_.over(g, y), c_.over(x, y));
    } else {
      c_.term(-c_.over(c_.over(c_.times(g, x), y), y));
    }
  }

  static constexpr std::int64_t kCountsInEveryType = 65'504;

  Edges edges_;
  Calculator& c_;
  std::vector<double> out_grad_;
  Positions sharers_;
};

}  // namespace

void plain_send_ue_recv(const Case& c, Calculator& calculator, Tensors& outputs) {
  const Edges edges(c);
  if (edges.selects()) return;
  Tensor& out = outputs.at("out");
  for (const Positions& row : edges.by_destination()) {
    for (std::int64_t f = 0; f < edges.features && !row.empty(); ++f) {
      for (const std::int64_t k : row) add_message(edges, calculator, edges.x(k, f), edges.y(k, f));
      const double sum = calculator.sum();
      out.set(edges.out_at(row.front(), f),
              edges.reduce_op == ReduceOp::sum
                  ? sum
                  : calculator.shared(calculator.intermediate(sum), std::ssize(row)));
    }
  }
}

void plain_send_ue_recv_grad(const Case& c, Calculator& calculator, Tensors& outputs) {
  Backward backward(c, calculator);
  if (c.asks_for("x_grad")) backward.x_grad(outputs.at("x_grad"));
  if (c.asks_for("y_grad")) backward.y_grad(outputs.at("y_grad"));
}

}  // namespace backcheck::selftest
