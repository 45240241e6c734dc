// The reference, run for the judge and in the working precision.
#include <backcheck/reference/addmm.hpp>

#include "addmm/family.hpp"
#include "common/evaluate.hpp"

namespace backcheck::properties::addmm {
namespace {

/// A kernel with a wider accumulator than the contract's applies a scalar without rounding it.
template <class Acc>
reference::Rows<Acc> allowing_for(const std::vector<double>& scalars,
                                  reference::Rows<Acc> results) {
  if constexpr (std::same_as<Acc, Traced<double>>) {
    double error = 0;
    for (const double scalar : scalars) {
      const double applied = reference::as_applied(scalar, DType::float32);
      if (std::isnormal(applied)) error = std::max(error, std::abs((scalar - applied) / applied));
    }
    for (Acc& sum : std::span(results.data(), results.size())) sum.slack += error * sum.magnitude;
  }
  return results;
}

constexpr auto kCompute = []<class Acc>(const Call& call, const Wanted& wanted,
                                        const Lift<Acc>& lift) {
  const AffineProduct p = product_of(call);
  const reference::Addmm<Acc> addmm(p, lift);
  Results<Acc> results;
  if (wanted("out")) {
    results.values["out"] =
        allowing_for({p.alpha, p.beta}, addmm.out(reference::lifted(p.input, lift)));
    return results;
  }
  const auto out_grad = reference::lifted(call.input("out_grad"), lift);
  if (wanted("input_grad")) {
    results.values["input_grad"] = allowing_for({p.beta}, addmm.input_grad(out_grad));
  }
  if (wanted("x_grad")) results.values["x_grad"] = allowing_for({p.alpha}, addmm.x_grad(out_grad));
  if (wanted("y_grad")) results.values["y_grad"] = allowing_for({p.alpha}, addmm.y_grad(out_grad));
  return results;
};

}  // namespace

Expected expect(Pass pass, const Case& c, const Arithmetic& arithmetic) {
  return expect_floats(c, arithmetic, output_specs(pass, c), kCompute);
}

void run_cpu(Pass pass, const Call& call) {
  pass == Pass::forward ? check(forward_args(call)) : check(backward_args(call));
  run_floats(call, call.input("x").dtype, kCompute);
}

}  // namespace backcheck::properties::addmm
