// Cases that are too narrow to leave to chance. Every run begins with them.
#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {
namespace {

/// One edge from each row of x, into row 0 of two. Row 1 stays empty.
Case fan_in(DType dtype, const std::string& message_op, const std::string& reduce_op,
            const std::vector<Wide>& x, const std::vector<Wide>& y, Wide out_grad = 3) {
  const std::int64_t edges = std::ssize(x);
  Case c{dtype, {}, {{"message_op", message_op}, {"reduce_op", reduce_op}, {"out_size", 2}}};
  c.inputs["x"] = Tensor(dtype, {edges}, x);
  c.inputs["y"] = Tensor(dtype, {edges}, y);
  c.inputs["src_index"] = c.inputs["dst_index"] = Tensor(DType::int32, {edges});
  for (std::int64_t k = 0; k < edges; ++k) c.inputs["src_index"].set(k, k);
  c.inputs["out_grad"] = Tensor(dtype, {2}, {out_grad, 5});
  return c;
}

}  // namespace

std::vector<Case> pinned_cases(Pass pass) {
  using enum DType;
  const std::vector<Wide> ones(5000, 1);
  std::vector<Case> cases{
      // A winner of 0, which a start value of 0 would tie with.
      fan_in(float32, "add", "max", {0, -1}, {0, 0}),
      // -0 beside a negative value, and tied with +0.
      fan_in(float32, "mul", "max", {-0.0L, -2, 0}, {1, 1, 1}),
      // An infinite winner equals the reduction's identity.
      fan_in(float32, "add", "max", {-HUGE_VALL}, {1}),
      // A loser gives 0, even beside infinities.
      fan_in(float32, "mul", "min", {1, HUGE_VALL}, {2, HUGE_VALL}, HUGE_VALL),
      // A NaN message between two others.
      fan_in(float64, "sub", "min", {1, NAN, -1}, {0, 0, 0}),
      // Messages that tie only once they are rounded to the storage type.
      fan_in(bfloat16, "add", "max", {256, 256}, {0.5L, 0.25L}),
      // More like terms than a 16-bit sum or count can hold.
      fan_in(float16, "mul", "sum", ones, ones), fan_in(bfloat16, "mul", "mean", ones, ones),
      fan_in(float16, "add", "mean", ones, ones),
      // Past the integers that a double holds, and a quotient that rounds toward zero.
      fan_in(int64, "sub", "mean", {-0x1p60L - 1, 2}, {1, 1}, -0x1p60L - 3),
      // The one integer whose negation wraps.
      fan_in(int32, "sub", "mean", {1, 2}, {3, 4}, -0x1p31L)};
  // With no features, only the edges are counted.
  for (auto& [name, tensor] : cases.emplace_back(fan_in(float32, "add", "sum", {1}, {1})).inputs) {
    if (tensor.dtype() == float32) tensor = Tensor(float32, {tensor.shape()[0], 0});
  }
  for (Case& c : cases) {
    if (pass == Pass::forward) c.inputs.erase("out_grad");
    complete(pass, c);
    for (const auto& [name, spec] : output_specs(pass, c)) c.outputs.push_back(name);
  }
  return cases;
}

}  // namespace backcheck::properties::message_passing
