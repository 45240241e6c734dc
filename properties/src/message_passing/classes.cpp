// The classes of shape that a run counts, so that it can say which it did not reach.
#include <algorithm>

#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {
namespace {

struct Facts {
  std::int64_t edges = 0;
  std::int64_t src_rows = 0;
  std::int64_t dst_rows = 0;
  std::int64_t features = 0;
  std::int64_t x_width = 0;
  std::int64_t y_width = 0;
  int x_rank = 0;
  int y_rank = 0;
  std::int64_t most_out = 0;
  std::int64_t most_in = 0;
  bool has_empty_row = false;
  bool has_loop = false;
  bool has_repeat = false;
};

Classes classes_of(const Facts& f) {
  return {{"no edges", f.edges == 0},
          {"no nodes", f.src_rows == 0 || f.dst_rows == 0},
          {"no features", f.features == 0},
          {"one feature", f.features == 1},
          {"over 32 features", f.features > 32},
          {"over 1,024 features", f.features > 1024},
          {"over 1,024 edges", f.edges > 1024},
          {"over 65,535 edges", f.edges > 65'535},
          {"over 65,535 nodes", std::max(f.src_rows, f.dst_rows) > 65'535},
          {"out_size below N", f.dst_rows < f.src_rows},
          {"out_size above N", f.dst_rows > f.src_rows},
          {"x stretched", f.x_width < f.features},
          {"y stretched", f.y_width < f.features},
          {"both stretched", f.x_width < f.features && f.y_width < f.features},
          {"ranks differ", f.x_rank != f.y_rank},
          {"an empty row", f.has_empty_row},
          {"a self-loop", f.has_loop},
          {"a repeated edge", f.has_repeat},
          {"one source has most edges", f.edges > 32 && 2 * f.most_out > f.edges},
          {"one destination has most edges", f.edges > 32 && 2 * f.most_in > f.edges},
          {"over 2,048 edges at a node", std::max(f.most_in, f.most_out) > 2048}};
}

}  // namespace

Classes all_classes() { return classes_of({}); }

Classes classify(const Case& c) {
  const Messages m = messages_of(c);
  const Shape out = out_shape(m);
  const Shape y = m.y.value_or(m.x).shape;
  Facts facts{
      m.src_index.shape[0],       m.x.shape[0],       out[0],           out.row().elements(),
      m.x.shape.row().elements(), y.row().elements(), m.x.shape.rank(), y.rank()};
  const std::vector<std::int64_t> src = c.input("src_index").indices();
  const std::vector<std::int64_t> dst = c.input("dst_index").indices();
  std::vector<std::int64_t> out_degrees(facts.src_rows);
  std::vector<std::int64_t> in_degrees(facts.dst_rows);
  std::vector<std::pair<std::int64_t, std::int64_t>> pairs;
  for (std::int64_t k = 0; k < facts.edges; ++k) {
    facts.most_out = std::max(facts.most_out, ++out_degrees[src[k]]);
    facts.most_in = std::max(facts.most_in, ++in_degrees[dst[k]]);
    facts.has_loop = facts.has_loop || src[k] == dst[k];
    pairs.emplace_back(src[k], dst[k]);
  }
  std::ranges::sort(pairs);
  facts.has_repeat = std::ranges::adjacent_find(pairs) != pairs.end();
  facts.has_empty_row = std::ranges::count(in_degrees, 0) > 0;
  return classes_of(facts);
}

}  // namespace backcheck::properties::message_passing
