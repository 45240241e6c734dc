#pragma once

#include <backcheck/core/message_passing.hpp>

#include "host.hpp"

namespace backcheck::selftest {

/// A case of message passing, by edge k and feature f. Integers past 2^53 lose their last bits.
class Edges {
 public:
  explicit Edges(const Case& c);

  std::int64_t count() const { return std::ssize(src); }
  bool selects() const { return reduce_op == ReduceOp::min || reduce_op == ReduceOp::max; }
  std::vector<Positions> by_source() const { return grouped(src, sources); }
  std::vector<Positions> by_destination() const { return grouped(dst, destinations); }

  std::int64_t x_at(std::int64_t k, std::int64_t f) const { return src[k] * x_width + x_column[f]; }
  std::int64_t y_at(std::int64_t k, std::int64_t f) const { return k * y_width + y_column[f]; }
  std::int64_t out_at(std::int64_t k, std::int64_t f) const { return dst[k] * features + f; }
  double x(std::int64_t k, std::int64_t f) const { return x_[x_at(k, f)]; }
  double y(std::int64_t k, std::int64_t f) const { return y_.empty() ? 0 : y_[y_at(k, f)]; }

  /// Rounded to this type.
  double message(std::int64_t k, std::int64_t f, DType dtype) const;
  /// Calls `visit(k, f)` for every message.
  void for_each(const std::function<void(std::int64_t, std::int64_t)>& visit) const;

  MessageOp message_op;
  ReduceOp reduce_op;
  std::int64_t sources, destinations, features, x_width, y_width;
  Positions src, dst, x_column, y_column;

 private:
  std::vector<double> x_, y_;
};

/// Leaves the case with these edges.
void keep_edges(Case& c, const Positions& kept);

}  // namespace backcheck::selftest
