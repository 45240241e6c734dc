#include <algorithm>

#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/device.hpp>
#include <backcheck/harness/float_mode.hpp>
#include <backcheck/harness/inspection.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/plugins.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/reports/render.hpp>
#include <backcheck/verify.hpp>

#include "description.hpp"

namespace backcheck {
namespace {

using harness::Registry;
using reports::Verdict;
using reports::Verification;

harness::Where where_of(const VerifyOptions& options) {
  harness::Where where;
  for (const std::string& clause : options.where) where.add(clause);
  return where;
}

struct Judged {
  Verification verification;
  std::string assumptions{};  ///< about the input file
};

Judged judge(const Registry& registry, const Kernel& kernel, const harness::FloatMode& mode,
             const VerifyOptions& given) {
  const BackcheckKernel described = detail::to_abi(kernel);
  harness::Implementation implementation =
      harness::in_float_mode(harness::adapt(described, registry), mode);
  implementation.hosting.in_process = true;
  const harness::Operator& op = registry.find_operator(kernel.op);
  if (!given.replay.empty()) {
    const harness::Case c = harness::read_case(given.replay, registry, &op).c;
    return {harness::replay(op, implementation, c, given.replay)};
  }

  if (given.cases < 1) throw InvalidArgument("cases", "at least 1", std::to_string(given.cases));
  harness::VerifyOptions options{.seed = given.seed,
                                 .cases = given.cases,
                                 .dtypes = harness::parse_dtypes(kernel.dtypes),
                                 .where = where_of(given),
                                 .pattern_name = given.input,
                                 .case_folder = given.case_dir};
  harness::check_where({&op}, options.where);
  if (harness::dtypes_for(op, options).empty()) {
    throw InvalidArgument(op.name + ": no case has both the kernel's types and these settings");
  }
  if (!given.known_failures.empty()) {
    options.known_failures = harness::read_known_failures(given.known_failures, registry);
  }
  harness::Pattern pattern;
  if (!given.input.empty()) {
    if (!op.takes_patterns) {
      throw InvalidArgument("input", "an operator with a graph or a sparse argument", op.name);
    }
    options.pattern = &(pattern = harness::read_pattern(given.input));
  }
  return {harness::verify(op, implementation, options),
          given.input.empty() ? "" : harness::describe_reading(given.input, pattern)};
}

VerifyResult result_of(const Judged& judged) {
  const Verification& verification = judged.verification;
  const harness::GpuInfo gpu = harness::find_gpu(0);
  reports::Record record;
  record.machine = {BACKCHECK_VERSION, gpu.card, gpu.driver, gpu.runtime,
                    harness::available_cores()};
  record.verifications = {verification};
  const Verdict verdict = verification.verdict;
  return {verdict == Verdict::passed || verdict == Verdict::known_failure,
          verdict == Verdict::skipped, reports::render(verification) + judged.assumptions,
          reports::to_json(record)};
}

}  // namespace

VerifyResult verify(const Kernel& kernel, const VerifyOptions& options) {
  const harness::InFloatMode standard;
  return result_of(judge(properties::builtin_registry(), kernel, standard.outer(), options));
}

VerifyResult verify(const NewOperator& op, const Kernel& kernel, const VerifyOptions& options) {
  const harness::InFloatMode standard;
  Registry registry;
  const bool is_estimate = detail::add_new_operator(registry, op, where_of(options));
  Judged judged = judge(registry, kernel, standard.outer(), options);
  if (!is_estimate) return result_of(judged);
  Verification& verification = judged.verification;
  for (auto& [dtype, arithmetic] : verification.arithmetic)
    arithmetic += "; the bound is an estimate";
  if (verification.failure) {
    verification.failure->diagnosis.emplace_back(
        "the operator is not linear, so the bound is an estimate");
  }
  return result_of(judged);
}

}  // namespace backcheck
