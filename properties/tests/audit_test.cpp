#include <gmock/gmock.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/audit.hpp>
#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/declarations.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/reference/message_passing.hpp>
#include <backcheck/testing/files.hpp>

#include "common/results.hpp"
#include "message_passing/family.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using enum DType;
using reports::Audit;
using reports::Verdict;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// As a user might add it: out[i] is the sum over k of a[i, k] b[k].
const Operator& matvec() {
  static const Operator op{
      .name = "matvec",
      .inputs = {{"a", InputKind::value}, {"b", InputKind::value}},
      .outputs = {"out"},
      .settings = {Setting::size("height"), Setting::size("depth")},
      .dtypes = [](const Where&) { return std::vector{float32, float16, bfloat16, float64}; },
      .generate =
          [](Draw& draw, const Request& request) {
            const auto height =
                request.where.draw_count(draw, "height").value_or(draw.between(1, 30));
            const auto depth =
                request.where.draw_count(draw, "depth").value_or(draw.between(1, 40));
            const DType dtype = request.dtype;
            const Tensors inputs{{"a", Tensor(dtype, {height, depth})},
                                 {"b", Tensor(dtype, {depth})}};
            return Generated{{dtype, inputs, {}, {"out"}}};
          },
      .complete = [](Case&) {},
      .output_specs =
          [](const Case& c) {
            return ByName<TensorSpec>{{"out", {c.dtype, {c.input("a").shape()[0]}}}};
          },
      .expect =
          [](const Case& c, const Arithmetic& arithmetic) {
            const Tensor& a = c.input("a");
            const Tensor& b = c.input("b");
            const auto lift = [](Wide value) { return Traced<Wide>(static_cast<double>(value)); };
            ExpectedTensor out{{c.dtype, {a.shape()[0]}}, {}};
            for (std::int64_t i = 0; i < a.shape()[0]; ++i) {
              Traced<Wide> sum;
              for (std::int64_t k = 0; k < b.size(); ++k) {
                sum = sum + lift(a.get(i * b.size() + k)) * lift(b.get(k));
              }
              out.elements.push_back(expectation_of(sum, arithmetic));
            }
            return Expected{{"out", out}};
          }};
  return op;
}

using Rounding = std::function<Wide(Wide)>;

Rounding to_type(DType dtype) { return std::bind_front(round_to, dtype); }

Rounding chop_to(int bits) {
  return [bits](Wide value) {
    if (value == 0 || !std::isfinite(value)) return value;
    const int last = std::ilogb(value) - bits + 1;
    return std::scalbn(std::trunc(std::scalbn(value, -last)), last);
  };
}

Rounding flushing(DType dtype) {
  return [dtype](Wide value) {
    return std::abs(value) < FloatFormat::of(dtype).smallest_normal ? 0 : round_to(dtype, value);
  };
}

Wide unchanged(Wide value) { return value; }

Tensor copy_of(const TensorView& view, const Rounding& rounding) {
  Tensor tensor(view.dtype, view.shape);
  std::copy_n(static_cast<const std::byte*>(view.data), tensor.bytes().size(),
              tensor.bytes().data());
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, rounding(tensor.get(i)));
  return tensor;
}

struct Emulation {
  Rounding sum = to_type(float32);
  Rounding operand = unchanged;
  Rounding product = unchanged;
  /// Sums are halved until they are this short, and then run from left to right.
  std::size_t run = SIZE_MAX;
  Rounding join = nullptr;  ///< of the halves, if not as any other sum
  std::function<void(std::vector<Wide>&)> on_terms = [](std::vector<Wide>&) {};

  Wide add(std::span<const Wide> terms) const {
    if (terms.size() > run) {
      const std::size_t half = terms.size() / 2;
      return (join ? join : sum)(add(terms.first(half)) + add(terms.subspan(half)));
    }
    Wide total = 0;
    for (const Wide term : terms) total = sum(total + term);
    return total;
  }

  void operator()(const Call& call) const {
    const Tensor a = copy_of(call.input("a"), operand);
    const Tensor b = copy_of(call.input("b"), operand);
    Tensor out(a.dtype(), {a.shape()[0]});
    std::vector<Wide> terms(b.size());
    for (std::int64_t i = 0; i < out.size(); ++i) {
      for (std::int64_t k = 0; k < b.size(); ++k)
        terms[k] = product(a.get(i * b.size() + k) * b.get(k));
      on_terms(terms);
      out.set(i, add(terms));
    }
    std::ranges::copy(out.bytes(), static_cast<std::byte*>(call.outputs.at("out").data));
  }
};

Implementation closure(const Operator& op, const std::function<void(const Call&)>& kernel,
                       const char* declared = "") {
  return {.op = op.name,
          .name = "emulated",
          .hosting = {.in_process = true},
          .arithmetic = parse_arithmetic(declared),
          .prepare = [kernel](const Call& call) { return std::bind_front(kernel, call); }};
}

AuditOptions quick(DType dtype) {
  return {.cases = 8, .longest_sum = 256, .dtypes = {dtype}, .jobs = 1};
}

Audit audit_of(const Emulation& kernel, const AuditOptions& options, const char* declared = "") {
  const Implementation implementation = closure(matvec(), kernel, declared);
  return audit(matvec(), {&implementation}, options).at(0);
}

/// The three traits as inferred, with a "!" after each mismatch.
std::string traits_of(const Audit& audit) {
  std::string text;
  for (const reports::Trait& trait : audit.arithmetic) {
    text += (text.empty() ? "" : ", ") + trait.inferred + (trait.is_mismatch ? "!" : "");
  }
  return text;
}

void shuffle(std::vector<Wide>& terms) {
  thread_local Draw draw(0, "order");
  for (std::int64_t i = std::ssize(terms) - 1; i > 0; --i)
    std::swap(terms[i], terms[draw.below(i + 1)]);
}

TEST(Audit, InfersTheAccumulatorInAnyOrderOfSummation) {
  const std::vector<std::tuple<DType, DType, std::string>> rows{
      {float16, float32, "float32, float16, kept"},
      {float16, float16, "float16!, float16, kept"},
      {float16, float64, "float64, float16, kept"},
      {bfloat16, float32, "float32, bfloat16, kept"},
      {bfloat16, bfloat16, "bfloat16!, bfloat16, kept"},
      {float32, float32, "float32, float32, kept"},
      {float32, float64, "float64, float32, kept"},
      {float32, float16, "float16!, not determined, not determined"},
      {float32, bfloat16, "bfloat16!, not determined, kept"},
      {float64, float64, "float64, float64, kept"},
      {float64, float32, "float32!, not determined, not determined"}};
  for (const auto& [dtype, accumulator, wanted] : rows) {
    for (int order = 0; order < 3; ++order) {
      Emulation kernel{.sum = to_type(accumulator), .run = order == 1 ? 1 : SIZE_MAX};
      if (order == 2) kernel.on_terms = shuffle;
      AuditOptions options = quick(dtype);
      options.seed = order;
      const Audit audit = audit_of(kernel, options);
      EXPECT_EQ(traits_of(audit), wanted) << name_of(dtype) << " in order " << order;
      EXPECT_EQ(audit.verdict, wanted.find('!') == wanted.npos ? Verdict::passed : Verdict::failed)
          << audit.reason;
    }
  }
}

TEST(Audit, TellsOperandsProductsAndSumsApart) {
  const std::vector<std::tuple<DType, Emulation, const char*, std::string>> rows{
      {float32, {.operand = chop_to(11)}, "", "float32, TF32!, kept"},
      {float32, {.sum = chop_to(24), .operand = chop_to(11)}, "tf32", "float32, TF32, kept"},
      {float32, {.operand = to_type(float16)}, "tf32", "float32, float16!, not determined"},
      {float32, {.operand = to_type(bfloat16)}, "tf32", "float32, bfloat16!, kept"},
      {float32, {.operand = chop_to(17)}, "", "float32, 12 to 23 bits!, kept"},
      {float32, {}, "tf32", "float32, float32, kept"},
      {float32, {.sum = flushing(float32)}, "", "float32, float32, flushed!"},
      {float32, {.operand = flushing(float32)}, "flush_to_zero", "float32, float32, flushed"},
      {float64, {to_type(float64), to_type(float32)}, "", "float64, float32!, not determined"},
      {float16, {.product = to_type(float16)}, "rounded_intermediates", "float32, float16, kept"},
      {float16, {.sum = to_type(float16)}, "rounded_intermediates", "float16!, float16, kept"},
      {float16, {.sum = to_type(float16)}, "accumulator=storage", "float16, float16, kept"},
      {float16, {.sum = chop_to(14)}, "tensor_cores", "13 to 19 bits!, float16, kept"},
      // Only the parts of a long sum are stored narrow.
      {float16, {.run = 256, .join = to_type(float16)}, "", "float16!, float16, kept"}};
  for (const auto& [dtype, kernel, declared, wanted] : rows) {
    const Audit audit = audit_of(kernel, quick(dtype), declared);
    EXPECT_EQ(traits_of(audit), wanted) << name_of(dtype) << " declared as " << declared;
    EXPECT_EQ(audit.verdict, wanted.find('!') == wanted.npos ? Verdict::passed : Verdict::failed)
        << wanted << ": " << audit.reason;
  }
}

TEST(Audit, DoesNotTakeAnotherFaultForNarrowArithmetic) {
  const Audit audit = audit_of({.on_terms = [](auto& terms) { terms.back() = 0; }}, quick(float32));
  EXPECT_EQ(audit.verdict, Verdict::failed);
  EXPECT_THAT(traits_of(audit), ::testing::Not(HasSubstr("!")));
}

TEST(Audit, MeasuresHalfAnUlpForRoundingAndABiasForChopping) {
  AuditOptions options = quick(float32);
  options.cases = 100;
  const Audit rounded = audit_of({.sum = unchanged}, options);
  EXPECT_NEAR(rounded.errors.ulps.median, 0.25, 0.03);
  EXPECT_NEAR(rounded.errors.ulps.worst, 0.5, 0.005);
  EXPECT_NEAR(rounded.errors.bias_ulps, 0, 0.03);
  EXPECT_EQ(rounded.histogram[0] + rounded.histogram[1] + rounded.histogram[2],
            rounded.errors.elements);
  const auto chop_at_the_end = [](std::vector<Wide>& terms) {
    const Wide total = Emulation{.sum = unchanged}.add(terms);
    std::ranges::fill(terms, 0);
    terms.front() = chop_to(24)(total);
  };
  const Audit chopped = audit_of({.on_terms = chop_at_the_end}, options);
  EXPECT_NEAR(chopped.errors.bias_ulps, -0.5, 0.04);
  EXPECT_NEAR(chopped.errors.ulps.p99, 1, 0.03);
}

TEST(Audit, ShowsErrorGrowInASequentialSumAndNotInAPairwiseOne) {
  AuditOptions options = quick(float32);
  options.longest_sum = 65'536;
  const auto sequential = audit_of({}, options).growth.at(0).points;
  const auto pairwise = audit_of({.run = 1}, options).growth.at(0).points;
  std::vector<std::int64_t> lengths;
  lengths.reserve(sequential.size());
  for (const auto& point : sequential) lengths.push_back(point.terms);
  EXPECT_THAT(lengths, ElementsAre(1, 16, 256, 4096, 65'536));
  EXPECT_LE(sequential.front().errors.ulps.worst, 0.5);
  EXPECT_GT(sequential.at(3).errors.ulps.median, 8 * sequential.at(1).errors.ulps.median);
  EXPECT_LT(pairwise.back().errors.ulps.worst, 2);
}

TEST(Audit, SpreadFailsOnlyAKernelThatIsDeclaredDeterministic) {
  Implementation kernel = closure(matvec(), Emulation{.on_terms = shuffle});
  const Audit loose = audit(matvec(), {&kernel}, quick(float32)).at(0);
  EXPECT_EQ(loose.verdict, Verdict::passed);
  EXPECT_GT(loose.spread.differing, 0);
  EXPECT_GE(loose.spread.worst_ulps, 1);
  kernel.deterministic = true;
  EXPECT_THAT(audit(matvec(), {&kernel}, quick(float32)).at(0).reason, HasSubstr("deterministic"));
  EXPECT_EQ(audit_of({}, quick(float32)).spread.differing, 0);
}

TEST(Audit, ComparesWithTheMostAccurateBaseline) {
  const Implementation ours = closure(matvec(), Emulation());
  Implementation equal = ours;
  Implementation better = closure(matvec(), Emulation{.sum = unchanged});
  equal.role = better.role = Role::library;
  better.name = "better";
  const auto level = audit(matvec(), {&ours, &equal}, quick(float32));
  EXPECT_EQ(level.at(0).baseline.value_or(reports::BaselineRatio()),
            (reports::BaselineRatio{"emulated", level.at(1).errors.ulps.p99, 1, true}));
  const auto all = audit(matvec(), {&ours, &equal, &better}, quick(float32));
  const double p99 = all.at(2).errors.ulps.p99;
  EXPECT_EQ(all.at(0).baseline.value_or(reports::BaselineRatio()),
            (reports::BaselineRatio{"better", p99, all.at(0).errors.ulps.p99 / p99, false}));
  EXPECT_FALSE(all.at(1).baseline);
}

TEST(Audit, KernelsThatDeclineOrThrowDoNotPass) {
  const Implementation declining = closure(matvec(), [](const Call&) { throw Unsupported("no"); });
  const Implementation throwing = closure(matvec(), [](const Call&) { throw DeviceError("ouch"); });
  const auto audits = audit(matvec(), {&declining, &throwing}, quick(float32));
  EXPECT_EQ(audits.at(0).verdict, Verdict::unsupported);
  EXPECT_EQ(audits.at(1).verdict, Verdict::failed);
  EXPECT_THAT(audits.at(1).reason, HasSubstr("ouch"));
}

class BuiltinAudit : public ::testing::Test {
 protected:
  /// The `cpu` kernel, on operands that are first rounded.
  Implementation with_operands(const Operator& op, const Rounding& rounding) const {
    return closure(op, [=, this, &op](Call call) {
      Tensors rounded;
      for (const auto& [name, kind] : op.inputs) {
        if (kind != InputKind::value || !call.inputs.contains(name)) continue;
        call.inputs[name] = (rounded[name] = copy_of(call.input(name), rounding)).view();
      }
      registry_.find_implementation(op, "cpu").prepare(call)();
    });
  }

  Registry registry_ = builtin_registry();
};

TEST_F(BuiltinAudit, EachFamilyShowsTf32AndTheWorstCaseReplays) {
  for (const char* name : {"send_ue_recv_grad", "matmul_csr_dense_grad", "matmul_coo_coo",
                           "addmm_grad", "update_thor_gradient"}) {
    const Operator& op = registry_.find_operator(name);
    const Implementation kernel = with_operands(op, chop_to(11));
    AuditOptions options = quick(float32);
    const testing::ScratchFolder folder;
    options.case_folder = folder.path();
    const Audit found = audit(op, {&kernel}, options).at(0);
    EXPECT_EQ(traits_of(found), "float32, TF32!, kept") << name;
    const std::string file = found.worst.value_or(reports::WorstCase()).case_file;
    EXPECT_EQ(replay(op, kernel, read_case(file, registry_).c, file).verdict, Verdict::failed);
  }
}

TEST_F(BuiltinAudit, FindsHalfSumsInMessagePassing) {
  const Operator& op = registry_.find_operator("send_ue_recv_grad");
  const Implementation kernel = closure(op, [](const Call& call) {
    using Half = Eigen::half;
    const SendUeRecvGradArgs args = message_passing::backward_args(call);
    const auto result = reference::send_ue_recv_grad<Half, Half>(args);
    store<Half>(result.x_grad, args.x_grad);
    store<Half>(result.y_grad, args.y_grad);
  });
  for (const char* clause : {"reduce_op=sum", "reduce_op=mean"}) {
    AuditOptions options = quick(float16);
    options.where.add(clause);
    EXPECT_EQ(traits_of(audit(op, {&kernel}, options).at(0)), "float16!, float16, kept") << clause;
  }
}

}  // namespace
}  // namespace backcheck::properties
