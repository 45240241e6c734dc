// The reference, run for the judge and in the working precision.
#include <backcheck/reference/thor.hpp>

#include "common/evaluate.hpp"
#include "common/traced_product.hpp"
#include "thor/family.hpp"

namespace backcheck::properties::thor {
namespace {

using reference::Chain;
using reference::Rows;

template <class Acc>
Results<Acc> compute(const Call& call, const Wanted& wanted, const Lift<Acc>& lift,
                     const Chain<Acc>& chain) {
  const reference::Thor<Acc> thor(factors_of(call), lift, chain);
  if (wanted("out")) return {{{"out", thor.out()}}};
  const Rows<Acc> out_grad = reference::lifted(call.input("out_grad"), lift);
  Results<Acc> results;
  if (wanted("gradient_grad")) results.values["gradient_grad"] = thor.gradient_grad(out_grad);
  if (wanted("matrix_a_grad")) results.values["matrix_a_grad"] = thor.matrix_a_grad(out_grad);
  if (wanted("matrix_g_grad")) results.values["matrix_g_grad"] = thor.matrix_g_grad(out_grad);
  return results;
}

constexpr auto kUnrounded = []<class Acc>(const Call& call, const Wanted& wanted,
                                          const Lift<Acc>& lift) {
  return compute<Acc>(call, wanted, lift, [](const auto& a, const auto& b, const auto& last) {
    if constexpr (std::floating_point<Acc>) {
      return reference::from_the_left(a, b, last);
    } else {
      return quick_product(quick_product(a, b), last);
    }
  });
};

/// With the product of the first two factors, or of the last two, stored in the case's type or in
/// TF32.
Expected expect_rounded(const Case& c, const Arithmetic& arithmetic,
                        const ByName<TensorSpec>& specs, bool first_two) {
  using Acc = Traced<double>;
  const auto stored = [&](Rows<Acc> matrix) {
    for (Acc& element : std::span(matrix.data(), matrix.size())) {
      element = arithmetic.tf32 ? chopped_to_tf32(element, arithmetic)
                                : stored_as(element, c.dtype, arithmetic);
    }
    return matrix;
  };
  const Chain<Acc> chain = [&](const Rows<Acc>& a, const Rows<Acc>& b, const Rows<Acc>& last) {
    return first_two ? quick_product(stored(quick_product(a, b)), last)
                     : quick_product(a, stored(quick_product(b, last)));
  };
  return expect_over<double>(c, arithmetic, specs,
                             [&](const Call& call, const Wanted& wanted, const Lift<Acc>& lift) {
                               return compute(call, wanted, lift, chain);
                             });
}

}  // namespace

Expected expect(Pass pass, const Case& c, const Arithmetic& arithmetic) {
  const ByName<TensorSpec> specs = output_specs(pass, c);
  if (size_of(c.dtype) > 2 && !arithmetic.tf32)
    return expect_floats(c, arithmetic, specs, kUnrounded);
  // The contract lets the 16-bit types round either product, so what either allows passes.
  Expected expected = expect_rounded(c, arithmetic, specs, true);
  for (const auto& [name, other] : expect_rounded(c, arithmetic, specs, false)) {
    std::vector<Expectation>& elements = expected.at(name).elements;
    for (std::size_t i = 0; i < elements.size(); ++i) {
      elements[i].bound = std::max(elements[i].bound, other.elements[i].bound);
      elements[i].classes |= other.elements[i].classes;
    }
  }
  return expected;
}

void run_cpu(Pass pass, const Call& call) {
  pass == Pass::forward ? check(forward_args(call)) : check(backward_args(call));
  run_floats(call, call.input("gradient").dtype, kUnrounded);
}

}  // namespace backcheck::properties::thor
