#include "direct_call.hpp"

#include <algorithm>

#include <backcheck/core/detail/sparse_checks.hpp>
#include <backcheck/harness/sparse_argument.hpp>

#include "subject.hpp"

namespace backcheck::python {
namespace {

using harness::Call;
using harness::Case;
using harness::Implementation;
using harness::Operator;

Case copy_of(const Call& call) {
  Case c{.attributes = call.attributes};
  for (const auto& [name, view] : call.inputs) {
    harness::Tensor& copy = c.inputs[name] = harness::Tensor(view.dtype, view.shape);
    std::copy_n(static_cast<const std::byte*>(view.data), copy.bytes().size(), copy.bytes().data());
  }
  return c;
}

/// The CPU's kernels trust indices, which only a case's own checks read.
Case checked(const Operator& op, const Call& call) {
  Case c = copy_of(call);
  c.dtype = call.input(op.inputs.front().name).dtype;
  op.complete(c);
  return c;
}

const Implementation* kernel_named(const Operator& op, std::string_view name) {
  const std::vector<const Implementation*> all = builtin().implementations(op);
  const auto found = std::ranges::find(all, name, &Implementation::name);
  return found == all.end() ? nullptr : *found;
}

bool uses_blas(const Operator& op) { return kernel_named(op, "cublas") != nullptr; }

}  // namespace

SparsePattern pattern_in(const Call& call, const std::string& name) {
  const bool is_csr = call.inputs.contains(name + ".row_offsets");
  return harness::pattern_of(call, name, is_csr ? SparseFormat::csr : SparseFormat::coo);
}

std::int64_t rows_in(const Call& call, const std::string& name) {
  const std::int64_t rows = call.attributes.integer_if_present(name).value_or(0);
  if (rows < 0) throw InvalidArgument(name, "0 or more", std::to_string(rows));
  return rows;
}

DirectCall::DirectCall(Call call, Place place) : call_(std::move(call)), place_(place) {
  // This module has a CUDA runtime of its own, which a new thread starts on device 0.
  if (is_on_gpu()) on_gpu::use_device(place_.ordinal);
}

Kept DirectCall::plan_graph(const PlanMemory& memory) const {
  if (is_on_gpu()) return on_gpu::plan_graph(call_, memory);
  detail::require_edge_list(call_.input("src_index"), call_.input("dst_index"));
  const Case c = copy_of(call_);
  harness::require_in_range("src_index", c.input("src_index").indices(),
                            rows_in(call_, "src_rows"));
  harness::require_in_range("dst_index", c.input("dst_index").indices(),
                            rows_in(call_, "dst_rows"));
  return {};
}

Kept DirectCall::plan_pattern(const PlanMemory& memory) const {
  if (is_on_gpu()) return on_gpu::plan_pattern(call_, memory);
  detail::require_pattern("pattern", pattern_in(call_, "pattern"));
  harness::require_sparse_contents(copy_of(call_), "pattern");
  return {};
}

Kept DirectCall::plan_product(const std::string& op, const PlanMemory& memory) const {
  if (is_on_gpu()) return on_gpu::plan_product(call_, memory);
  const Operator& product = builtin().find_operator(op);
  return {.entries = product.output_specs(checked(product, call_)).at("out.values").shape[0]};
}

void DirectCall::run(const std::string& op, harness::ByName<MutableTensorView> outputs,
                     const Kept* plan, const Allocate& workspace) const {
  const Operator& described = builtin().find_operator(op);
  Call call = call_;
  call.outputs = std::move(outputs);
  if (!is_on_gpu()) {
    checked(described, call);
    return kernel_named(described, "cpu")->prepare(call)();
  }
  const Implementation* kernel =
      plan == nullptr ? kernel_named(described, "cuda-no-plan") : nullptr;
  if (kernel == nullptr) kernel = kernel_named(described, "cuda");
  if (plan != nullptr) call.kept = plan->made;
  if (uses_blas(described)) call.kept = on_gpu::blas_context(place_.ordinal).made;
  if (kernel->scratch_bytes) {
    const std::size_t bytes = kernel->scratch_bytes(call).workspace;
    call.scratch.workspace = {static_cast<std::byte*>(workspace(bytes)), bytes};
  }
  kernel->prepare(call)();
}

}  // namespace backcheck::python
