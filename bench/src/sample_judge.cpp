#include "sample_judge.hpp"

#include <future>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace backcheck::bench {
namespace {

ExpectedTensor take(ExpectedTensor whole, const Sample::Output& output) {
  whole.spec.shape = output.in_problem.shape;
  if (output.in_case.empty()) return whole;
  const Slice slice{whole.spec.shape, output.in_problem.run, output.in_case};
  ExpectedTensor taken{whole.spec, {}};
  for (std::int64_t i = 0; i < slice.shape.elements(); ++i) {
    taken.elements.push_back(whole.elements.at(slice.source(i)));
  }
  return taken;
}

}  // namespace

ByName<const Slice*> sampled_parts(const Problem& problem) {
  ByName<const Slice*> parts;
  for (const Sample& sample : problem.samples) {
    for (const auto& [name, output] : sample.outputs) parts[name] = &output.in_problem;
  }
  return parts;
}

const Expected& SampleJudge::expected(const Arithmetic& arithmetic) {
  Expected& all = by_arithmetic_[describe(arithmetic)];
  if (!all.empty()) return all;
  std::vector<std::future<Expected>> wholes;
  wholes.reserve(cases_.size());
  for (const Case& c : cases_) {
    const auto policy = wholes.empty() ? std::launch::deferred : std::launch::async;
    wholes.push_back(std::async(policy, [&] { return op_.expect(c, arithmetic); }));
  }
  for (std::size_t i = 0; i < cases_.size(); ++i) {
    Expected whole = wholes[i].get();
    for (const auto& [name, output] : problem_.samples[i].outputs) {
      all[name] = take(std::move(whole.at(name)), output);
    }
  }
  return all;
}

std::optional<std::string> SampleJudge::complaint(const Tensors& parts,
                                                  const Arithmetic& arithmetic) {
  // What passes without the allowance for flushing passes with it, and that spares a reference run.
  Arithmetic stricter = arithmetic;
  stricter.flushes_subnormals = false;
  const auto judged = [&](const Arithmetic& allowed) {
    tally_ = {};
    return judge(expected(allowed), parts, tally_);
  };
  if (!judged(stricter)) return std::nullopt;
  auto finding = judged(arithmetic);
  if (!finding) return std::nullopt;
  if (!finding->element) return finding->message;

  const reports::WrongElement& wrong = *finding->element;
  const Slice& slice = *sampled_parts(problem_).at(wrong.output);
  std::int64_t flat = 0;
  for (int axis = 0; axis < slice.shape.rank(); ++axis) {
    flat = flat * slice.shape[axis] + wrong.index[axis];
  }
  return fmt::format(
      "{}[{}]: got {}, expected {}, bound {}", wrong.output,
      fmt::join(unravel(slice.source(flat), problem_.outputs.at(wrong.output).shape), ", "),
      wrong.got, wrong.expected, wrong.bound);
}

}  // namespace backcheck::bench
