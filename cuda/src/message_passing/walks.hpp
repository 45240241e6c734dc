// The calls that, with a plan, are products of the planned walk: those whose edges carry at most
// one weight. Their time is all in the gather, where a schedule by row lengths gains most.
#pragma once

#include <optional>

#include "message_passing/plan.hpp"
#include "walk/planned_product.hpp"

namespace backcheck::gpu {

/// With a plan. Only a walk reads what a walk has left in `winners`.
bool can_read_winners(const SendUeRecvGradArgs& args);

/// A call's walks, and their pieces of the workspace.
class Walks {
 public:
  /// Nothing if the call is no such product; that depends on no pointer. The arguments are checked,
  /// and have an edge and a feature. A backward that lacks its winners first finds them in `spare`.
  static std::optional<Walks> of(const SendUeRecvArgs& args, const Graph& graph, unsigned* spare,
                                 Carver& memory);
  static std::optional<Walks> of(const SendUeRecvGradArgs& args, const Graph& graph,
                                 unsigned* spare, Carver& memory);

  void launch(const SortedGraph& graph, cudaStream_t stream) const;

 private:
  Walks(const Product& product, const Graph& graph, bool by_source, Carver& memory);

  Product product_;
  bool by_source_;
  PlannedProduct walk_;
  std::optional<PlannedProduct> finding_winners_;
};

}  // namespace backcheck::gpu
