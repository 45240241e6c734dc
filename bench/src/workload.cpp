#include "workload.hpp"

#include <algorithm>

namespace backcheck::bench {

void Problem::add_values(const std::string& name, const Shape& shape, ValueClass kind) {
  constexpr std::int64_t kPoolLength = 262'139;
  // Drawing a pool takes longer than most workloads do, and many of them share one.
  thread_local std::map<std::tuple<std::string, DType, ValueClass>, Tensor> pools;
  Tensor& pool = pools[{name, dtype, kind}];
  if (pool.size() == 0) {
    Draw draw(0, name);
    pool = draw_values(draw, {dtype, {kPoolLength}}, kind);
  }
  values[name] = {shape, pool};
}

std::int64_t Problem::bytes_without(const std::vector<std::string>& unread) const {
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : index_sets.back()->tensors) bytes += tensor.bytes().size();
  for (const auto& [name, tiled] : values) {
    if (std::ranges::count(unread, name) == 0) bytes += TensorSpec{dtype, tiled.shape}.bytes();
  }
  for (const auto& [name, spec] : outputs) bytes += spec.bytes();
  for (const auto& [name, spec] : forward_outputs) bytes += spec.bytes();
  return static_cast<std::int64_t>(bytes);
}

std::vector<DType> chosen_types(const Options& options, const std::vector<DType>& usual) {
  return options.dtypes.empty() ? usual : options.dtypes;
}

}  // namespace backcheck::bench
