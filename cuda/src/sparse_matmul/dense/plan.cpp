#include "sparse_matmul/dense/plan.hpp"

#include <vector>

#include <backcheck/core/detail/sparse_checks.hpp>

#include "common/device_limits.hpp"
#include "common/status.hpp"
#include "sparse_matmul/pattern_checks.hpp"

namespace backcheck::gpu {
namespace {

std::vector<EntryOrder> orders_of(const SparsePattern& pattern) {
  if (pattern.entries() == 0) return {};
  if (pattern.members() == 1) return {kByRow, kByColumn};
  return {kByRow, kByColumn, {.merges_members = true}, {.by_column = true, .merges_members = true}};
}

using AllCounters = std::array<PlanCounters, PlannedPattern::kOrders>;

struct SharedScratch {
  unsigned long long* bad_index;
  PlanCounters* counters;

  explicit SharedScratch(Carver& memory)
      : bad_index(memory.take<unsigned long long>(1)),
        counters(memory.take<PlanCounters>(PlannedPattern::kOrders)) {}
};

/// Each order has the rest of the scratch in turn.
Carver largest_scratch(const SparsePattern& pattern, DeviceBytes scratch) {
  Carver rest(scratch);
  [[maybe_unused]] const SharedScratch shared(rest);
  Carver largest = rest;
  for (const EntryOrder order : orders_of(pattern)) {
    Carver memory = rest;
    PlanningScratch::carve(memory, pattern, order);
    if (memory.bytes() > largest.bytes()) largest = memory;
  }
  return largest;
}

std::string describe(std::int64_t entries, const Shape& shape) {
  return "one for " + std::to_string(entries) + " entries in " + to_string(shape);
}

}  // namespace

PlannedPattern::PlannedPattern(const SparsePattern& pattern, Carver& storage)
    : shape_(pattern.shape), entries_(pattern.entries()) {
  for (const EntryOrder order : orders_of(pattern)) {
    orders_[index_of(order)] = PlannedRows::carve(storage, pattern, order);
  }
}

const PlannedPattern& PlannedPattern::open(const SparsePlan& plan, const SparsePattern& pattern) {
  const PlannedPattern* planned = plan.planned_.get();
  if (planned == nullptr || planned->shape_ != pattern.shape ||
      planned->entries_ != pattern.entries()) {
    throw InvalidArgument("plan", describe(pattern.entries(), pattern.shape),
                          planned == nullptr ? "one that was moved from"
                                             : describe(planned->entries_, planned->shape_));
  }
  return *planned;
}

void PlannedPattern::build(const SparsePattern& pattern, DeviceBytes scratch, cudaStream_t stream) {
  multiprocessors_ = current_device_attribute(cudaDevAttrMultiProcessorCount);
  Carver rest(scratch);
  const SharedScratch shared(rest);
  require_contents("pattern", pattern, shared.bad_index, stream);
  if (entries_ == 0) return;

  fill_bytes(shared.counters, 0, sizeof(AllCounters), stream);
  for (const EntryOrder order : orders_of(pattern)) {
    const int index = index_of(order);
    PlannedRows& planned = orders_[index];
    Carver memory = rest;
    const auto pieces = PlanningScratch::carve(memory, pattern, order);
    plan_rows(pattern, order, planned, pieces, shared.counters + index, stream);
    // Only a large pattern waits here, to see if routes are worth building.
    if (planned.routes.exist())
      adopt(planned, read_back<PlanCounters>(shared.counters, index, stream));
    if (planned.routes.exist()) build_routes(pieces.entries, planned.routes, pieces.sort, stream);
  }
  const auto counters = read_back<AllCounters>(shared.counters, 0, stream);
  for (int index = 0; index < kOrders; ++index) adopt(orders_[index], counters[index]);
}

PlanBytes SparsePlan::bytes(const SparsePattern& pattern) {
  detail::require_pattern("pattern", pattern);
  Carver storage;
  [[maybe_unused]] const PlannedPattern pieces(pattern, storage);
  return {storage.bytes(), largest_scratch(pattern, {}).bytes()};
}

SparsePlan::SparsePlan(const SparsePattern& pattern, DeviceBytes storage, DeviceBytes scratch,
                       cudaStream_t stream) {
  detail::require_pattern("pattern", pattern);
  detail::require_data("pattern", pattern);
  Carver memory(storage);
  auto planned = std::make_shared<PlannedPattern>(pattern, memory);
  memory.require_fit("storage");
  largest_scratch(pattern, scratch).require_fit("scratch");
  check_nothing_is_pending();
  planned->build(pattern, scratch, stream);
  planned_ = std::move(planned);
}

}  // namespace backcheck::gpu
