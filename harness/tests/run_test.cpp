// Whole runs on a small operator, so that the sanitizers see workers, guards and shrinking too.
#include <cstdlib>

#include <gmock/gmock.h>

#include <backcheck/harness/registry.hpp>
#include <backcheck/harness/signature_cases.hpp>
#include <backcheck/harness/verify.hpp>

namespace backcheck::harness {
namespace {

using testing::HasSubstr;

std::shared_ptr<const Operator> copy_operator() {
  const Signature signature = Signature::parse("x: [N, D]");
  const auto op = std::make_shared<Operator>(Operator{.name = "copy", .outputs = {"out"}});
  describe_by(signature, *op);
  op->generate = [signature](Draw& draw, const Request& request) {
    const Scalars scalars{{"N", 1 + draw.below(9)}, {"D", 1 + draw.below(9)}};
    Case c{.dtype = request.dtype, .outputs = {"out"}};
    set_scalars(c, scalars);
    const auto floats = [&](const Shape& shape) { return draw_in_style(draw, shape, kStyles[0]); };
    draw_input(signature.inputs[0], scalars, kStyles[0], floats, draw, c);
    return Generated{c, {}};
  };
  op->complete = [signature](Case& c) { signature.require_form(c); };
  op->output_specs = [](const Case& c) { return ByName<TensorSpec>{{"out", c.input("x").spec()}}; };
  op->expect = [](const Case& c, const Arithmetic&) {
    return Expected{{"out", ExpectedTensor::copy_of(c.input("x"))}};
  };
  return op;
}

const Registry& registry() {
  static const Registry all = [] {
    Registry made;
    made.add(copy_operator());
    for (const std::string name : {"right", "wrong", "strays", "aborts"}) {
      Implementation kernel{.op = "copy", .name = name, .habits = {.contiguous = true}};
      kernel.prepare = [name](const Call& call) -> Launch {
        return [name, x = call.input("x"), to = call.outputs.at("out").data] {
          auto* const out = static_cast<float*>(to);
          const std::int64_t count = x.shape.elements();
          std::copy_n(static_cast<const float*>(x.data), count, out);
          if (x.shape[1] < 5 || count == 0) return;
          if (name == "wrong") out[count - 1] += 1;
          if (name == "strays") out[count] = 0;  // into the guard band
          if (name == "aborts") std::abort();
        };
      };
      made.add(std::move(kernel));
    }
    return made;
  }();
  return all;
}

reports::Verification run(const std::string& kernel) {
  const Operator& op = registry().find_operator("copy");
  return verify(
      op, registry().find_implementation(op, kernel),
      {.seed = 1, .cases = 40, .dtypes = {DType::float32}, .jobs = 2, .diagnosis_budget = {}});
}

TEST(Run, PassesARightKernelInWorkers) {
  const reports::Verification result = run("right");
  EXPECT_EQ(result.verdict, reports::Verdict::passed);
  EXPECT_EQ(result.total().cases, 40);
}

TEST(Run, FindsAndShrinksEachKindOfFault) {
  for (const auto& [kernel, check] :
       ByName<std::string>{{"wrong", kValuesCheck}, {"strays", kGuardCheck}, {"aborts", "crash"}}) {
    const reports::Failure failure = run(kernel).failure.value_or(reports::Failure());
    EXPECT_EQ(failure.finding.check, check);
    EXPECT_THAT(failure.smallest_case, HasSubstr("[1, 5]")) << kernel;
  }
}

}  // namespace
}  // namespace backcheck::harness

int main(int argc, char** argv) {
  backcheck::harness::serve_if_worker(argc, argv, backcheck::harness::registry());
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
