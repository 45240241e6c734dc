// The public calls: check, lay out the workspace, order the values, and launch each product.
#include <algorithm>

#include <backcheck/core/detail/sparse_checks.hpp>

#include "common/status.hpp"
#include "sparse_matmul/sparse_sparse/full_product.hpp"
#include "sparse_matmul/sparse_sparse/plan.hpp"
#include "sparse_matmul/sparse_sparse/sampled_product.hpp"

namespace backcheck::gpu {
namespace {

using namespace sparse_sparse;

/// Checked arguments of either direction.
struct Call {
  Recipe recipe;
  std::vector<TensorView> values;     ///< of each input
  std::vector<SparseResult> results;  ///< of each product
};

Call call_of(const SparseSparseArgs& args) {
  check(args);
  return {recipe_for(args.x.pattern, args.y.pattern), {args.x.values, args.y.values}, {args.out}};
}

Call call_of(const SparseSparseGradArgs& args) {
  check(args);
  return {recipe_for(patterns_of(args)),
          {args.x.values, args.y.values, args.out_grad.values},
          results_of(args)};
}

/// Room for the values of every factor, in the order in which the kernels read them.
class OrderedValues {
 public:
  OrderedValues(const Call& call, Carver& memory) : call_(call) {
    for (const Product& product : call.recipe.products) {
      for (const Use use : {product.left, product.right}) {
        if (find(use) != rooms_.end()) continue;
        const TensorView& values = call.values[use.input];
        rooms_.push_back(
            {use, memory.take<std::byte>(values.shape.elements() * size_of(values.dtype))});
      }
    }
  }

  /// Fills the room at its first use, so that the values are still in the cache.
  Factor factor(Use use, const PlannedProducts& planned, cudaStream_t stream) {
    Room& room = *find(use);
    const Compressed& matrix = planned.matrix(use);
    if (room.ordered == nullptr) {
      room.ordered = ordered_values(matrix, call_.values[use.input], room.data, stream);
    }
    return Factor::of(matrix, room.ordered);
  }

 private:
  struct Room {
    Use use;
    void* data;
    const void* ordered = nullptr;
  };

  std::vector<Room>::iterator find(Use use) { return std::ranges::find(rooms_, use, &Room::use); }

  const Call& call_;
  std::vector<Room> rooms_;
};

/// A plan inside the workspace, for a call that has none.
struct OwnPlan {
  PlannedProducts planned;
  DeviceBytes scratch;

  OwnPlan(const Call& call, Carver& memory) : planned(call.recipe, memory) {
    scratch.size = call.results.empty() ? 0 : planned.scratch_bytes();
    scratch.data = memory.take<std::byte>(scratch.size);
  }
};

Call call_without_plan(const SparseSparseGradArgs& args) {
  Call call = call_of(args);
  if (args.pattern == GradientPattern::full) {
    throw InvalidArgument("pattern", "operand in a call without a plan", "full");
  }
  return call;
}

void require_arguments(const Call& call, SparseFormat format) {
  detail::require_format("x", call.recipe.inputs[kX].pattern, format);
  for (std::size_t input = 0; input < call.values.size(); ++input) {
    const auto& [name, pattern] = call.recipe.inputs[input];
    detail::require_data(name, SparseView{pattern, call.values[input]});
  }
  for (std::size_t result = 0; result < call.results.size(); ++result) {
    detail::require_data(call.recipe.products[result].name, call.results[result]);
  }
}

void require_sizes(const Call& call, const PlannedProducts& planned) {
  for (std::size_t result = 0; result < call.results.size(); ++result) {
    const std::string_view name = call.recipe.products[result].name;
    const std::int64_t room = call.results[result].values.shape.elements();
    if (room == planned.entries(name)) continue;
    throw InvalidArgument(name, "room for " + std::to_string(planned.entries(name)) + " entries",
                          std::to_string(room));
  }
}

void launch(const Call& call, const PlannedProducts& planned, OrderedValues& values,
            cudaStream_t stream) {
  for (std::size_t number = 0; number < call.results.size(); ++number) {
    const Product& product = call.recipe.products[number];
    const SparseResult& result = call.results[number];
    const Factors factors{values.factor(product.left, planned, stream),
                          values.factor(product.right, planned, stream)};
    if (product.at) {
      const int length = std::min(planned.matrix(product.left).mean_length(),
                                  planned.matrix(product.right).mean_length());
      launch_sampled_product(planned.matrix(*product.at), factors, length, result.values, stream);
    } else {
      launch_full_product(planned.tasks.at(product.name), factors, product.shape, result, stream);
    }
  }
}

void run(const Call& call, SparseFormat format, const PlannedProducts& planned,
         DeviceBytes workspace, cudaStream_t stream) {
  require_arguments(call, format);
  Carver memory(workspace);
  OrderedValues values(call, memory);
  memory.require_fit("workspace");
  planned.require_serves(call.recipe);
  require_sizes(call, planned);
  check_nothing_is_pending();
  launch(call, planned, values, stream);
}

void run(const Call& call, SparseFormat format, DeviceBytes workspace, cudaStream_t stream) {
  require_arguments(call, format);
  Carver memory(workspace);
  OrderedValues values(call, memory);
  OwnPlan own(call, memory);
  memory.require_fit("workspace");
  check_nothing_is_pending();
  own.planned.build(own.scratch, {}, false, stream);
  launch(call, own.planned, values, stream);
}

std::size_t bytes_with_plan(const Call& call) {
  Carver memory;
  const OrderedValues values(call, memory);
  return memory.bytes();
}

}  // namespace

std::size_t workspace_bytes_with_plan(const SparseSparseArgs& args) {
  return bytes_with_plan(call_of(args));
}
std::size_t workspace_bytes_with_plan(const SparseSparseGradArgs& args) {
  return bytes_with_plan(call_of(args));
}

std::size_t workspace_bytes(const SparseSparseGradArgs& args) {
  const Call call = call_without_plan(args);
  Carver memory;
  const OrderedValues values(call, memory);
  const OwnPlan own(call, memory);
  return memory.bytes();
}

void matmul_csr_csr(const SparseSparseArgs& args, const SparseSparsePlan& plan,
                    DeviceBytes workspace, cudaStream_t stream) {
  run(call_of(args), SparseFormat::csr, PlannedProducts::of(plan), workspace, stream);
}
void matmul_coo_coo(const SparseSparseArgs& args, const SparseSparsePlan& plan,
                    DeviceBytes workspace, cudaStream_t stream) {
  run(call_of(args), SparseFormat::coo, PlannedProducts::of(plan), workspace, stream);
}
void matmul_csr_csr_grad(const SparseSparseGradArgs& args, const SparseSparseGradPlan& plan,
                         DeviceBytes workspace, cudaStream_t stream) {
  run(call_of(args), SparseFormat::csr, PlannedProducts::of(plan), workspace, stream);
}
void matmul_coo_coo_grad(const SparseSparseGradArgs& args, const SparseSparseGradPlan& plan,
                         DeviceBytes workspace, cudaStream_t stream) {
  run(call_of(args), SparseFormat::coo, PlannedProducts::of(plan), workspace, stream);
}
void matmul_csr_csr_grad(const SparseSparseGradArgs& args, DeviceBytes workspace,
                         cudaStream_t stream) {
  run(call_without_plan(args), SparseFormat::csr, workspace, stream);
}
void matmul_coo_coo_grad(const SparseSparseGradArgs& args, DeviceBytes workspace,
                         cudaStream_t stream) {
  run(call_without_plan(args), SparseFormat::coo, workspace, stream);
}

}  // namespace backcheck::gpu
