#include "subject.hpp"

#include <algorithm>

#include <backcheck/bench/large.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/declarations.hpp>
#include <backcheck/harness/device.hpp>
#include <backcheck/harness/float_mode.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/reports/provenance.hpp>

namespace backcheck::python {
namespace {

using harness::Implementation;

harness::Launch prepared(const Prepare& prepare, Place place, const harness::Call& call) {
  return [launch = prepare(HeldCall(call, place))] {
    const std::optional<Complaint> complaint = launch();
    if (!complaint) return;
    const auto& [kind, why] = *complaint;
    if (kind == "interrupted") throw harness::Interrupted();
    if (kind == "declined") throw Unsupported(why);
    throw std::runtime_error(why);
  };
}

/// This program is Python, so a built-in kernel's workers are the command line.
Implementation hosted_by(const std::string& program, Implementation implementation) {
  implementation.hosting.worker_command = {program};
  return implementation;
}

Implementation implementation_of(const harness::Operator& op, const Kernel& kernel) {
  if (!kernel.prepare) {
    return hosted_by(kernel.program, builtin().find_implementation(op, kernel.name));
  }
  Implementation function{
      .op = op.name,
      .name = kernel.name,
      .summary = "a Python function",
      .device = kernel.place.kind,
      .deterministic = kernel.deterministic,
      .habits = harness::parse_habits(kernel.habits),
      .tile_sizes = kernel.tile_sizes,
      .hosting = {kernel.worker_command.empty(), kernel.worker_command, kernel.flags},
      .arithmetic = harness::parse_arithmetic(kernel.arithmetic),
      .prepare = std::bind_front(prepared, kernel.prepare, kernel.place)};
  return harness::in_float_mode(std::move(function), harness::current_float_mode());
}

}  // namespace

const harness::Registry& builtin() {
  static const harness::Registry registry = properties::builtin_registry();
  return registry;
}

Subject::Subject(Kernel kernel)
    : kernel_(std::move(kernel)),
      op_(builtin().find_operator(kernel_.op)),
      implementation_(implementation_of(op_, kernel_)) {}

void Subject::serve(std::vector<std::string> arguments) const {
  harness::Registry registry = builtin();
  registry.add(implementation_);
  std::vector<char*> argv;
  argv.reserve(arguments.size());
  for (std::string& argument : arguments) argv.push_back(argument.data());
  harness::serve_if_worker(static_cast<int>(argv.size()), argv.data(), registry);
  bench::serve_if_large_worker(static_cast<int>(argv.size()), argv.data(), registry);
}

harness::WorkerOptions Subject::workers() const {
  const std::chrono::duration<double> patience(kernel_.patience);
  return {.gpu_ordinal = kernel_.place.ordinal,
          .patience = std::chrono::ceil<std::chrono::milliseconds>(patience),
          .should_stop = [this] { return is_stopped_.load(); }};
}

std::optional<std::string> Subject::obstacle() const {
  const auto of_machine = harness::why_unavailable(implementation_, kernel_.place.ordinal);
  return of_machine ? of_machine : kernel_.obstacle;
}

std::vector<Implementation> Subject::rivals() const {
  std::vector<Implementation> rivals;
  for (const Implementation* other : builtin().implementations(op_)) {
    if (other->device == implementation_.device && other->name != implementation_.name &&
        other->name != "reference") {
      rivals.push_back(hosted_by(kernel_.program, *other));
    }
  }
  return rivals;
}

Report Subject::report(reports::Record record, reports::Verdict verdict, std::string text) const {
  const harness::GpuInfo gpu = harness::find_gpu(kernel_.place.ordinal);
  reports::Machine& machine = record.machine;
  machine.backcheck_version = BACKCHECK_VERSION;
  machine.card = gpu.card;
  machine.driver = gpu.driver;
  machine.cuda_runtime = gpu.runtime;
  machine.cores = harness::available_cores();
  reports::stamp(record);
  return {std::string(name_of(verdict)), std::move(text), reports::to_json(record)};
}

}  // namespace backcheck::python
