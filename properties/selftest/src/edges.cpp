#include "edges.hpp"

#include "message_passing/family.hpp"

namespace backcheck::selftest {

Edges::Edges(const Case& c)
    : src(c.input("src_index").indices()),
      dst(c.input("dst_index").indices()),
      x_(values_of(c.input("x"))) {
  const Messages messages = properties::message_passing::messages_of(c);
  const Shape out = out_shape(messages);
  const Shape y_row = messages.y.value_or(messages.x).shape.row();
  message_op = messages.message_op;
  reduce_op = messages.reduce_op;
  sources = messages.x.shape[0];
  destinations = out[0];
  features = out.row().elements();
  x_width = messages.x.shape.row().elements();
  y_width = y_row.elements();
  x_column = sources_of(messages.x.shape.row(), out.row());
  y_column = sources_of(y_row, out.row());
  if (messages.y) y_ = values_of(c.input("y"));
}

double Edges::message(std::int64_t k, std::int64_t f, DType dtype) const {
  double result = x(k, f);
  switch (message_op) {
    case MessageOp::add: result += y(k, f); break;
    case MessageOp::sub: result -= y(k, f); break;
    case MessageOp::mul: result *= y(k, f); break;
    case MessageOp::div: result /= y(k, f); break;
    case MessageOp::copy: break;
  }
  return static_cast<double>(round_to(dtype, result));
}

void Edges::for_each(const std::function<void(std::int64_t, std::int64_t)>& visit) const {
  for (std::int64_t k = 0; k < count(); ++k) {
    for (std::int64_t f = 0; f < features; ++f) visit(k, f);
  }
}

void keep_edges(Case& c, const Positions& kept) {
  for (const char* name : {"src_index", "dst_index", "y"}) {
    if (c.inputs.contains(name)) c.inputs.at(name) = c.input(name).take(0, kept);
  }
}

}  // namespace backcheck::selftest
