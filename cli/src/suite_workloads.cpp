#include "suite_workloads.hpp"

#include <iostream>

#include <backcheck/harness/generators.hpp>
#include <backcheck/harness/inspection.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/reports/render.hpp>

namespace backcheck::cli {
namespace {

using namespace harness;
using reports::Timing;
using reports::Verdict;

constexpr int kRepeatsInATurn = 5;

/// Every turn's result is judged, and a wrong one has no time.
void take_turn(Runner& runner, const Operator& op, const Case& c, const Expected& expected,
               int repeats, Timing& timing) {
  const Outcome outcome = runner.run(op, c, {.timed_repeats = repeats});
  Tally uncounted;
  const auto finding =
      outcome.misconduct ? outcome.misconduct : judge(expected, outcome.outputs, uncounted);
  timing.samples_us.insert(timing.samples_us.end(), outcome.samples_us.begin(),
                           outcome.samples_us.end());
  if (!finding && !outcome.declined) return;
  timing.verdict = finding ? Verdict::failed : Verdict::unsupported;
  timing.note = finding ? reports::render(*finding) : *outcome.declined;
  timing.samples_us.clear();
}

}  // namespace

std::vector<DType> dtypes_of(const Workload& workload, const std::vector<DType>& chosen) {
  if (!workload.dtypes.empty()) return workload.dtypes;
  return dtypes_for(*workload.op, {.dtypes = chosen.empty() ? std::vector{DType::float32} : chosen,
                                   .where = workload.where});
}

Case case_of(const Workload& workload, DType dtype) {
  const Operator& op = *workload.op;
  // Standard output may be Google Benchmark's JSON.
  const Pattern pattern =
      workload.input.empty() ? Pattern() : read_pattern_aloud(workload.input, std::cerr);
  Case c = generate_case(op,
                         {.dtypes = {dtype},
                          .where = workload.where,
                          .pattern = workload.input.empty() ? nullptr : &pattern},
                         0)
               .c;
  Draw draw(1, workload.name);
  for (const InputSpec& input : op.inputs) {
    if (input.kind != InputKind::value || !c.inputs.contains(input.name)) continue;
    c.inputs[input.name] = draw_values(draw, c.input(input.name).spec(), ValueClass::normal);
  }
  recompute_saved(op, c);
  c.outputs = possible_outputs(op, c);
  return c;
}

reports::Measurement time_workload(const Workload& workload, DType dtype,
                                   const std::vector<const Implementation*>& kernels, int repeats,
                                   const WorkerOptions& workers) {
  const Operator& op = *workload.op;
  const Case c = case_of(workload, dtype);
  reports::Measurement measurement{"suite", workload.name, op.name, std::string(name_of(dtype))};
  measurement.device = kernels.front()->device == DeviceKind::cuda ? "cuda" : "cpu";
  for (const auto& [name, tensor] : c.inputs) measurement.sizes["in " + name] = tensor.size();

  std::vector<std::unique_ptr<Runner>> runners;
  ByName<Expected> by_arithmetic;
  for (const Implementation* kernel : kernels) {
    runners.push_back(make_runner(*kernel, workers));
    measurement.timings.push_back({kernel->name, kernel->role == Role::library, Verdict::passed});
  }
  for (int done = 0; done < repeats; done += kRepeatsInATurn) {
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      if (measurement.timings[i].verdict != Verdict::passed) continue;
      const Arithmetic arithmetic = kernels[i]->arithmetic(dtype);
      const auto [expected, is_new] = by_arithmetic.try_emplace(describe(arithmetic));
      if (is_new) expected->second = op.expect(c, arithmetic);
      try {
        take_turn(*runners[i], op, c, expected->second, std::min(kRepeatsInATurn, repeats - done),
                  measurement.timings[i]);
      } catch (const harness::Interrupted&) {
        // A wrong result stands, though the others were not timed to the end.
        std::erase_if(measurement.timings,
                      [](const Timing& timing) { return timing.verdict != Verdict::failed; });
        if (measurement.timings.empty()) throw;
        return measurement;
      }
    }
  }
  return measurement;
}

}  // namespace backcheck::cli
