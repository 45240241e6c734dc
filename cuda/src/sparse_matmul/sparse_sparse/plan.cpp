#include "sparse_matmul/sparse_sparse/plan.hpp"

#include <algorithm>

#include <backcheck/core/detail/sparse_checks.hpp>

#include "common/status.hpp"
#include "sparse_matmul/pattern_checks.hpp"

namespace backcheck::gpu {

using namespace sparse_sparse;

namespace {

PlanBytes bytes_for(const Recipe& recipe) {
  Carver storage;
  const PlannedProducts planned(recipe, storage);
  return {storage.bytes(), planned.scratch_bytes()};
}

std::shared_ptr<const PlannedProducts> make_plan(const Recipe& recipe, DeviceBytes storage,
                                                 DeviceBytes scratch, cudaStream_t stream) {
  for (const auto& [name, pattern] : recipe.inputs) detail::require_data(name, pattern);
  Carver storage_memory(storage);
  auto planned = std::make_shared<PlannedProducts>(recipe, storage_memory);
  storage_memory.require_fit("storage");
  const std::size_t needed = planned->scratch_bytes();
  if (scratch.data == nullptr || scratch.size < needed) {
    throw InvalidArgument(
        "scratch", "at least " + std::to_string(needed) + " bytes",
        scratch.data == nullptr ? "a null pointer" : std::to_string(scratch.size));
  }
  check_nothing_is_pending();

  auto* slot = Carver(scratch).take<unsigned long long>(1);
  for (const auto& [name, pattern] : recipe.inputs) require_contents(name, pattern, slot, stream);
  planned->build(scratch, storage_memory.rest(), true, stream);
  check_status(cudaStreamSynchronize(stream), "building the plan");
  for (const Product& product : recipe.products) {
    if (product.at) continue;
    detail::require_countable(product.name, planned->entries(product.name),
                              recipe.inputs[product.like].pattern.indices.dtype);
  }
  return planned;
}

std::string describe(const Input& input) {
  return "one for " + std::string(input.name) + " of shape " + to_string(input.pattern.shape) +
         " with " + std::to_string(input.pattern.entries()) + " entries";
}

std::string describe(const Product& product) {
  return "one for " + std::string(product.name) + " with pattern " +
         (product.at ? "operand" : "full");
}

}  // namespace

PlannedProducts::PlannedProducts(Recipe planned, Carver& storage)
    : recipe(std::move(planned)), inputs(recipe.inputs.size()) {
  const auto carve = [&](Use use, bool with_rows) {
    auto& slot = use.is_transposed ? inputs[use.input].transposed : inputs[use.input].plain;
    if (slot) return;
    slot =
        Compressed::carve(storage, recipe.inputs[use.input].pattern, use.is_transposed, with_rows);
  };
  for (const Product& product : recipe.products) {
    if (product.at) carve(*product.at, true);
  }
  for (const Product& product : recipe.products) {
    carve(product.left, false);
    carve(product.right, false);
    if (product.at) continue;
    const auto member_cols = static_cast<int>(product.shape[product.shape.rank() - 1]);
    tasks[product.name] =
        TaskList::carve(storage, matrix(product.left), matrix(product.right), member_cols);
  }
}

const Compressed& PlannedProducts::matrix(Use use) const {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor carves every use.
  return *(use.is_transposed ? inputs[use.input].transposed : inputs[use.input].plain);
}

// The steps follow each other, so they share the scratch.
std::size_t PlannedProducts::scratch_bytes() const {
  std::size_t most = kValidateBytes;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (!inputs[input].is_wanted()) continue;
    Carver memory;
    CompressScratch::carve(memory, recipe.inputs[input].pattern);
    most = std::max(most, memory.bytes());
  }
  for (const Product& product : recipe.products) {
    if (product.at) continue;
    Carver memory;
    TaskScratch::carve(memory, tasks.at(product.name), matrix(product.right));
    most = std::max(most, memory.bytes());
  }
  return most;
}

void PlannedProducts::build(DeviceBytes scratch, DeviceBytes spare, bool may_wait,
                            cudaStream_t stream) {
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const auto& [name, pattern] = recipe.inputs[input];
    Carver memory(scratch);
    if (inputs[input].is_wanted()) {
      compress(name, pattern, inputs[input], CompressScratch::carve(memory, pattern), may_wait,
               stream);
    } else if (!may_wait) {
      assert_in_range(ranges_of(name, pattern), stream);
    }
  }
  for (const Product& product : recipe.products) {
    if (product.at) continue;
    TaskList& list = tasks.at(product.name);
    const Compressed& right = matrix(product.right);
    Carver memory(scratch);
    plan_tasks(matrix(product.left), right, list, spare, TaskScratch::carve(memory, list, right),
               stream);
  }
}

void PlannedProducts::require_serves(const Recipe& call) const {
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const SparsePattern& given = call.inputs[input].pattern;
    const SparsePattern& planned = recipe.inputs[input].pattern;
    if (given.shape == planned.shape && given.entries() == planned.entries()) continue;
    throw InvalidArgument("plan", describe(call.inputs[input]), describe(recipe.inputs[input]));
  }
  for (const Product& product : call.products) {
    const auto planned = std::ranges::find(recipe.products, product.name, &Product::name);
    if (planned == recipe.products.end()) {
      throw InvalidArgument("plan", describe(product), "one without it");
    }
    if (planned->at != product.at) {
      throw InvalidArgument("plan", describe(product), describe(*planned));
    }
  }
}

std::int64_t PlannedProducts::entries(std::string_view result) const {
  const auto product = std::ranges::find(recipe.products, result, &Product::name);
  if (product == recipe.products.end()) return 0;
  return product->at ? recipe.inputs[product->like].pattern.entries() : tasks.at(result).entries;
}

PlanBytes SparseSparsePlan::bytes(const SparsePattern& x, const SparsePattern& y) {
  return bytes_for(recipe_for(x, y));
}

SparseSparsePlan::SparseSparsePlan(const SparsePattern& x, const SparsePattern& y,
                                   DeviceBytes storage, DeviceBytes scratch, cudaStream_t stream)
    : products_(make_plan(recipe_for(x, y), storage, scratch, stream)) {}

std::int64_t SparseSparsePlan::out_entries() const {
  return PlannedProducts::of(*this).entries("out");
}

PlanBytes SparseSparseGradPlan::bytes(const SparseSparseGradPatterns& patterns) {
  return bytes_for(recipe_for(patterns));
}

SparseSparseGradPlan::SparseSparseGradPlan(const SparseSparseGradPatterns& patterns,
                                           DeviceBytes storage, DeviceBytes scratch,
                                           cudaStream_t stream)
    : products_(make_plan(recipe_for(patterns), storage, scratch, stream)) {}

std::int64_t SparseSparseGradPlan::x_grad_entries() const {
  return PlannedProducts::of(*this).entries("x_grad");
}

std::int64_t SparseSparseGradPlan::y_grad_entries() const {
  return PlannedProducts::of(*this).entries("y_grad");
}

}  // namespace backcheck::gpu
