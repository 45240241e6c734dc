#include "message_passing/walks.hpp"

#include "message_passing/dispatch.hpp"
#include "walk/schedule.hpp"

namespace backcheck::gpu {
namespace {

template <class T>
T* data_of(const auto& view) {
  void* data = view ? const_cast<void*>(view->data) : nullptr;
  return static_cast<T*>(data);
}

/// With no weights and no outputs yet. A narrower row would leave most of an octet idle.
std::optional<Product> gathering(const Messages& m, const TensorView& rows) {
  const std::int64_t width = rows.shape.row().elements();
  if (is_integer(rows.dtype) || width < kOctet || m.x.shape.row().elements() != width) return {};
  return Product{.dtype = rows.dtype, .width = narrow_width(width), .gathered = rows.data};
}

bool has_one_weight(const Messages& m) {
  return m.message_op == MessageOp::mul && m.y && m.y->shape.row().elements() == 1;
}

std::optional<Product> if_walk_has(const Product& product, const Messages& m) {
  const bool has_terms = m.message_op == MessageOp::copy || has_one_weight(m);
  if (!has_terms || !product.has_sums || !has_extreme_kernel(product)) return {};
  return product;
}

std::optional<Product> as_product(const SendUeRecvArgs& args) {
  const Messages& m = args.messages;
  std::optional<Product> product = gathering(m, m.x);
  if (!product || (m.message_op != MessageOp::copy && !has_one_weight(m))) return {};
  product->has_sums = true;
  product->has_weights = m.y.has_value();
  product->weights = data_of<const void>(m.y);
  product->sums = args.out.data;
  product->reduce_op = m.reduce_op;
  product->row_counts = data_of<std::int32_t>(args.dst_count);
  if (!is_extreme(m.reduce_op)) return product;
  product->combination = Combination::extreme;
  product->ties = args.winners ? args.ties : Ties::all;
  product->winners = data_of<unsigned>(args.winners);
  return if_walk_has(*product, m);
}

std::optional<Product> as_product(const SendUeRecvGradArgs& args) {
  const Messages& m = args.messages;
  std::optional<Product> product = gathering(m, args.out_grad);
  const bool only_adds = m.message_op != MessageOp::mul && m.message_op != MessageOp::div;
  if (!product || !(has_one_weight(m) || (only_adds && !args.y_grad))) return {};
  product->has_sums = args.x_grad.has_value();
  product->has_weights = product->has_sums && !only_adds;
  product->weights = product->has_weights ? data_of<const void>(m.y) : nullptr;
  product->sums = data_of<void>(args.x_grad);
  product->has_dots = args.y_grad.has_value();
  product->dots = data_of<void>(args.y_grad);
  if (product->has_dots || is_extreme(m.reduce_op)) product->own = m.x.data;
  if (m.reduce_op == ReduceOp::mean) {
    product->neighbor_counts = data_of<const std::int32_t>(args.dst_count);
  }
  if (!is_extreme(m.reduce_op)) return product;
  product->combination = Combination::winning;
  product->extremes = data_of<const void>(args.out);
  product->ties = args.ties;
  product->winners = data_of<unsigned>(args.winners);
  return if_walk_has(*product, m);
}

}  // namespace

bool can_read_winners(const SendUeRecvGradArgs& args) {
  return !as_product(forward_of(args, nullptr)) || as_product(args);
}

Walks::Walks(const Product& product, const Graph& graph, bool by_source, Carver& memory)
    : product_(product),
      by_source_(by_source),
      walk_(product, walk_sizes(graph, by_source), memory) {}

std::optional<Walks> Walks::of(const SendUeRecvArgs& args, const Graph& graph, unsigned* /*spare*/,
                               Carver& memory) {
  const std::optional<Product> product = as_product(args);
  if (!product) return {};
  return Walks(*product, graph, false, memory);
}

std::optional<Walks> Walks::of(const SendUeRecvGradArgs& args, const Graph& graph, unsigned* spare,
                               Carver& memory) {
  std::optional<Product> product = as_product(args);
  if (!product) return {};
  if (!lacks_winners(args)) return Walks(*product, graph, true, memory);
  product->winners = spare;
  Walks walks(*product, graph, true, memory);
  walks.finding_winners_.emplace(as_product(forward_of(args, spare)).value_or(Product()),
                                 walk_sizes(graph, false), memory);
  return walks;
}

void Walks::launch(const SortedGraph& graph, cudaStream_t stream) const {
  LaunchChain chain{stream};
  if (finding_winners_) finding_winners_->launch(graph.destinations, graph.statistics, chain);
  walk_.launch(by_source_ ? graph.sources : graph.destinations, graph.statistics, chain);
}

}  // namespace backcheck::gpu
