#include <backcheck/harness/common_laws.hpp>

#include "sparse_matmul/family.hpp"

namespace backcheck::properties::sparse_matmul {
namespace {

/// The same matrices in this format, with their entries in a random order that it allows.
std::optional<Relation> store_again(const Kind& kind, SparseFormat format, const Operator* op,
                                    const Case& c, Draw& draw) {
  Relation relation{{c}, {}, op};
  ByName<std::vector<std::int64_t>> orders;
  for (const Argument& argument : kind.arguments()) {
    if (!argument.is_sparse) continue;
    SparseArgument matrix = SparseArgument::read(c, argument.name);
    // CSR has an offset for every row, however few the entries are.
    constexpr std::int64_t kMostNewOffsets = 1 << 22;
    const std::int64_t rows = matrix.shape.with_size(matrix.shape.rank() - 1, 1).elements();
    if (matrix.format != format && rows > kMostNewOffsets) return std::nullopt;
    matrix.format = format;
    const std::vector<std::int64_t> shuffled = draw.permutation(std::ssize(matrix.entries));
    std::vector<std::int64_t>& order = orders[argument.name];
    order = format == SparseFormat::csr ? matrix.take(shuffled).row_order()
                                        : all_positions(std::ssize(shuffled));
    for (std::int64_t& position : order) position = shuffled[position];
    matrix.take(order).write(argument.name, relation.variants[0]);
  }
  if (kind.has_full_outputs(c.attributes)) orders.clear();
  for (const std::string& output : c.outputs) {
    relation.terms.push_back({0, output, 1, orders[kind.like(output).name]});
  }
  return relation;
}

}  // namespace

std::vector<Law> laws(const Kind& kind, const Operator* in_csr) {
  std::vector<Law> all{{"entry order", std::bind_front(store_again, kind, kind.format, nullptr)},
                       batch_law(kind)};
  if (in_csr != nullptr) {
    all.push_back({"formats", std::bind_front(store_again, kind, SparseFormat::csr, in_csr)});
  }
  if (kind.pass == Pass::backward) {
    all.push_back(subset_law());
    all.push_back(linearity_law(kind.like("out").is_sparse ? "out_grad.values" : "out_grad"));
  }
  return all;
}

}  // namespace backcheck::properties::sparse_matmul
