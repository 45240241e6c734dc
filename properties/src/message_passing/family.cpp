#include "message_passing/family.hpp"

#include "message_passing/recipes.hpp"

namespace backcheck::properties::message_passing {
namespace {

Operator common_description(Pass pass) {
  Operator op;
  op.inputs = {{"x", InputKind::value},
               {"y", InputKind::value},
               {"src_index", InputKind::index},
               {"dst_index", InputKind::index}};
  op.settings = settings(pass);
  name_classes(op, all_classes());
  op.takes_patterns = true;
  op.dtypes = std::bind_front(dtypes, pass);
  op.generate = std::bind_front(generate, pass);
  op.pinned = pinned_cases(pass);
  op.complete = std::bind_front(complete, pass);
  op.output_specs = std::bind_front(output_specs, pass);
  op.sizes = sizes;
  add_working_sizes(op, working_sizes(pass), classify);
  op.axes = axes;
  op.laws = laws(pass);
  return op;
}

Operator describe_forward() {
  Operator op = common_description(Pass::forward);
  op.name = kForward;
  op.summary = "message passing: reduce x[src] op y into each destination";
  op.outputs = {"out", "dst_count"};
  op.expect = expect_forward;
  return op;
}

Operator describe_backward(const std::shared_ptr<const Operator>& forward) {
  Operator op = common_description(Pass::backward);
  op.name = kBackward;
  op.summary = "its gradients by x and y";
  op.inputs.insert(
      op.inputs.end(),
      {{"out_grad", InputKind::value}, {"out", InputKind::saved}, {"dst_count", InputKind::saved}});
  op.outputs = {"x_grad", "y_grad"};
  op.expect = expect_backward;
  op.derivative = {forward, "out", "out_grad", {{"x", "x_grad"}, {"y", "y_grad"}}, winning_edges};
  return op;
}

void add(Registry& registry, const std::shared_ptr<const Operator>& op,
         void (*run_cpu)(const Call&)) {
  registry.add(op);
  add_cpu(registry, *op, run_cpu);
  add_cuda(registry, *op, bind_cuda,
           {.name = kCuda,
            .summary = "tuned, with a plan",
            .deterministic = true,
            .habits = kChecksIndices});
  add_cuda(registry, *op, bind_cuda,
           {.name = kCudaNoPlan,
            .summary = "tuned, sorting in each call",
            .deterministic = true,
            .habits = kChecksIndices});
  add_cuda(registry, *op, bind_cuda,
           {.name = "cuda-atomic",
            .summary = "baseline: one atomic for each element",
            .role = Role::optional,
            .arithmetic = flushing_arithmetic});
}

}  // namespace

void register_family(Registry& registry) {
  const auto forward = std::make_shared<const Operator>(describe_forward());
  add(registry, forward, run_cpu_forward);
  add(registry, std::make_shared<const Operator>(describe_backward(forward)), run_cpu_backward);
}

}  // namespace backcheck::properties::message_passing
