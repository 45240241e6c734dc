#include <algorithm>
#include <cerrno>
#include <mutex>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/audit.hpp>
#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/declarations.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/working_sizes.hpp>
#include <backcheck/reports/audit_text.hpp>

#include "interrupts.hpp"
#include "progress.hpp"
#include "recorder.hpp"
#include "selection.hpp"
#include "suite_workloads.hpp"
#include "worker_flags.hpp"

namespace backcheck::cli {
namespace {

using harness::AuditOptions;
using reports::Audit;
using reports::Verdict;

struct AuditFlags {
  std::vector<std::string> ops;
  KernelFlags kernels;
  WorkerFlags workers;
  RecordFlags record;
  std::vector<std::string> dtypes;
  std::vector<std::string> where;
  std::string baseline;
  int cases = 0;
  int longest_sum = 0;
  std::optional<std::string> seed;
  int jobs = 0;
  std::string case_dir = "backcheck-audit";
  std::vector<std::string> case_files;
  std::string outputs;
};

void declare(Flags& flags, AuditFlags& to) {
  flags.list({"op", "OP", "Operators, shown in full; by default a table of all"}, to.ops);
  to.kernels.declare(flags);
  flags.text({"--baseline", "NAME", "Compare with this, not with the operator's own baselines"},
             to.baseline);
  flags.names({"--dtype", "T", "Value types; every floating-point one by default"}, to.dtypes);
  flags.list({"--where", "ATTR=V,V", "Fix an attribute or a size"}, to.where);
  flags.count({"--cases", "N", "Of normal values, for each type: 128"}, to.cases, 100'000);
  flags.count({"--longest-sum", "N", "Terms that growth is followed to: 1,048,576"}, to.longest_sum,
              1 << 24);
  flags.text({"--seed", "S", "1 by default, so that audits compare"}, to.seed);
  flags.count({"--jobs", "N", "Threads; every core by default"}, to.jobs, 1024);
  flags.text({"--case-dir", "DIR", "Where the worst cases are saved"}, to.case_dir);
  flags.list({"--case", "FILE", "Audit these tensors in place of generated ones"}, to.case_files);
  flags.text({"--outputs", "FILE", "Audit these results of --case in place of a kernel"},
             to.outputs);
  to.workers.declare(flags);
  to.record.declare(flags, true);
}

void check_combination(const AuditFlags& flags) {
  const auto refuse = [](bool is_refused, const char* message) {
    if (is_refused) throw InvalidArgument(message);
  };
  const bool has_case = !flags.case_files.empty();
  const bool has_outputs = !flags.outputs.empty();
  refuse(has_case && flags.ops.size() > 1, "--case takes at most one operator");
  refuse(has_case && (!flags.dtypes.empty() || !flags.where.empty() || flags.cases > 0 ||
                      flags.longest_sum > 0),
         "--dtype, --where, --cases and --longest-sum are for generated cases, not for --case");
  refuse(has_outputs && flags.case_files.size() != 1, "--outputs needs exactly one --case");
  refuse(!flags.kernels.arithmetic.empty() && !has_outputs && flags.kernels.functions.empty(),
         "--arithmetic is for --outputs or a --function; any other kernel declares its own");
  refuse(has_outputs && (!flags.kernels.implementations.empty() || !flags.baseline.empty()),
         "--outputs runs no kernel, so it takes neither --impl nor --baseline");
}

AuditOptions options_of(const AuditFlags& flags, const Selection& selection) {
  AuditOptions options{.dtypes = parse_dtypes(flags.dtypes),
                       .baseline = flags.baseline,
                       .jobs = flags.jobs,
                       .workers = flags.workers.options(selection),
                       .case_folder = flags.case_dir,
                       .program = program_invocation_name};
  if (flags.seed) options.seed = parse_seed(flags.seed);
  if (flags.cases > 0) options.cases = flags.cases;
  if (flags.longest_sum > 0) options.longest_sum = flags.longest_sum;
  for (const std::string& clause : flags.where) options.where.add(clause);
  return options;
}

/// Those that the flags choose, and beside them the baselines, and ours beside a user's, on the
/// same devices.
std::vector<const Implementation*> subjects_of(const Operator& op, const Selection& selection,
                                               const AuditFlags& flags) {
  std::vector<const Implementation*> chosen = selection.implementations(op);
  const Registry& registry = selection.registry();
  const Implementation* named =
      flags.baseline.empty() ? nullptr : &registry.find_implementation(op, flags.baseline);
  for (const Implementation* other : registry.implementations(op)) {
    const bool is_ours = selection.has_own_kernels() && other->role == harness::Role::shipped &&
                         flags.kernels.implementations.empty();
    const bool is_beside = (harness::is_baseline(*other) || is_ours) &&
                           std::ranges::count(chosen, other->device, &Implementation::device) > 0;
    if ((named != nullptr ? other == named : is_beside) && std::ranges::count(chosen, other) == 0) {
      chosen.push_back(other);
    }
  }
  return chosen;
}

void expect_named(const Operator& op, const Selection& selection, const AuditFlags& flags,
                  Recorder& recorder) {
  recorder.expect(selection.named(selection.implementations(op)));
  if (flags.baseline.empty()) return;
  recorder.expect({{op.name, selection.registry().find_implementation(op, flags.baseline).name}});
}

void show(const std::vector<Audit>& audits, bool in_full, Recorder& recorder) {
  for (const Audit& audit : audits) {
    recorder.add(audit);
    const bool has_run = audit.verdict != Verdict::skipped && audit.verdict != Verdict::unsupported;
    if ((in_full && (has_run || audits.size() == 1)) || reports::is_wrong(audit.verdict))
      print(reports::render(audit));
  }
  if (!in_full || audits.size() > 1) print(reports::render_table(audits));
}

/// Much of an audit is one long sum on one thread, so with many cores several operators run at
/// once. They are shown in order.
void audit_side_by_side(const std::vector<const Operator*>& ops, const Selection& selection,
                        const AuditFlags& flags, AuditOptions options, Recorder& recorder) {
  const int cores = options.jobs > 0 ? options.jobs : harness::available_cores();
  const int at_once = std::clamp(std::min(cores / 4, static_cast<int>(ops.size())), 1, 4);
  if (at_once > 1) options.jobs = cores / 2;

  std::mutex mutex;
  Progress progress("auditing", std::nullopt);
  std::int64_t cases = 0;
  options.on_progress = [&](std::int64_t /*of_one_operator*/) {
    const std::scoped_lock lock(mutex);
    progress.update(++cases);
  };
  std::map<std::size_t, std::vector<Audit>> waiting;
  const auto show_first = [&] {
    progress.wipe();
    show(waiting.extract(waiting.begin()).mapped(), !flags.ops.empty(), recorder);
  };
  std::size_t shown = 0;
  try {
    harness::for_each_until(at_once, [&](std::size_t i) {
      if (i >= ops.size()) return false;
      auto audits = harness::audit(*ops[i], subjects_of(*ops[i], selection, flags), options);
      const std::scoped_lock lock(mutex);
      waiting[i] = std::move(audits);
      for (; waiting.contains(shown); ++shown) show_first();
      return !was_interrupted();
    });
  } catch (const std::exception&) {
    while (!waiting.empty()) show_first();
    throw;
  }
}

void audit_generated(const Selection& selection, const AuditFlags& flags, Recorder& recorder) {
  AuditOptions options = options_of(flags, selection);
  if (flags.ops.empty()) harness::check_where(selection.registry().operators(), options.where);
  const auto ops = selection.operators(flags.ops, [&](const Operator& op) {
    harness::check_where({&op}, options.where);
    subjects_of(op, selection, flags);
    if (!dtypes_for(op, options).empty()) return;
    throw InvalidArgument(op.name +
                          ": no case has both the types of --dtype and the settings of --where");
  });
  for (const Operator* op : ops) expect_named(*op, selection, flags, recorder);
  selection.require_machine();
  audit_side_by_side(ops, selection, flags, options, recorder);
  for (const Workload& workload : selection.suite().workloads) {
    if (std::ranges::count(ops, workload.op) == 0) continue;
    for (const DType dtype : dtypes_of(workload, options.dtypes)) {
      stop_if_interrupted();
      show(harness::audit_case(*workload.op, subjects_of(*workload.op, selection, flags),
                               case_of(workload, dtype), workload.name, options),
           !flags.ops.empty(), recorder);
    }
  }
}

Audit audit_outputs(const harness::SavedCase& saved, const AuditFlags& flags) {
  const auto declared = harness::parse_arithmetic(flags.kernels.arithmetic);
  harness::Tensors outputs;
  for (auto& [name, array] : harness::read_npz(flags.outputs)) {
    auto* tensor = std::get_if<harness::Tensor>(&array);
    if (tensor == nullptr) throw InvalidArgument(flags.outputs + ": " + name, "numbers", "text");
    outputs[name] = std::move(*tensor);
  }
  Audit audit = harness::audit_outputs(*saved.op, saved.c, outputs, declared(saved.c.dtype));
  audit.implementation = flags.outputs;
  audit.input = flags.case_files.front();
  return audit;
}

void audit_given(const Selection& selection, const AuditFlags& flags, Recorder& recorder) {
  const Registry& registry = selection.registry();
  const Operator* op = flags.ops.empty() ? nullptr : &registry.find_operator(flags.ops.front());
  std::vector<harness::SavedCase> cases;
  cases.reserve(flags.case_files.size());
  for (const auto& file : flags.case_files) {
    harness::SavedCase& saved = cases.emplace_back(harness::read_case(file, registry, op));
    saved.c = harness::written_out(*saved.op, std::move(saved.c));
  }
  selection.require_machine();
  if (!flags.outputs.empty()) return show({audit_outputs(cases.front(), flags)}, true, recorder);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    stop_if_interrupted();
    const Operator& own = *cases[i].op;
    expect_named(own, selection, flags, recorder);
    show(harness::audit_case(own, subjects_of(own, selection, flags), cases[i].c,
                             flags.case_files[i], options_of(flags, selection)),
         true, recorder);
  }
}

Status audit(const Registry& builtin, const AuditFlags& flags) {
  check_combination(flags);
  const Selection selection(builtin, flags.kernels);
  std::vector<std::string> inputs = flags.case_files;
  if (!flags.outputs.empty()) inputs.push_back(flags.outputs);
  Recorder recorder(flags.record, inputs, selection.gpu_ordinal());
  return recorder.run(
      [&] {
        (flags.case_files.empty() ? audit_generated : audit_given)(selection, flags, recorder);
      },
      [](const reports::Record& record) { return reports::render_summary(record.audits); });
}

}  // namespace

Command audit_command() {
  return make_command(
      {"audit",
       "Measure errors, and infer the arithmetic that makes them",
       {"backcheck audit addmm_grad --dtype float16",
        "backcheck audit --case layer.npz --outputs gradients.npz --arithmetic tf32"}},
      declare, audit);
}

}  // namespace backcheck::cli
