#include "run/executor.hpp"

#include <atomic>
#include <thread>

namespace backcheck::harness {
namespace {

/// A short call is made again and again for this long, so that it meets the rival's.
constexpr std::chrono::microseconds kRivalry{500};

thread_local std::weak_ptr<const void> current_memory;

}  // namespace

std::shared_ptr<const void> memory_of_current_call() { return current_memory.lock(); }

Executor::Executor(DeviceKind kind, int gpu_ordinal)
    : kind_(kind),
      gpu_ordinal_(gpu_ordinal),
      device_(Device::open(kind, gpu_ordinal)),
      arena_(*device_) {}

Outcome Executor::run(const Implementation& implementation, const Job& job) {
  device_->attach_thread();
  const auto& rival_inputs = job.conditions.rival_inputs;
  return rival_inputs ? run_beside_rival(implementation, job, *rival_inputs)
                      : run_alone(implementation, job);
}

Call Executor::described(const Job& job) const {
  Call call{.attributes = job.attributes, .stream = device_->stream()};
  for (const auto& [name, tensor] : job.inputs) {
    call.inputs[name] = {nullptr, tensor.dtype(), tensor.shape()};
  }
  for (const auto& [name, strides] : job.conditions.strides) call.inputs[name].strides = strides;
  for (const auto& [name, spec] : job.outputs) {
    call.outputs[name] = {nullptr, spec.dtype, spec.shape};
  }
  return call;
}

Outcome Executor::attempt(const std::function<Outcome()>& step) {
  try {
    return step();
  } catch (const Unsupported& refusal) {
    return {.declined = refusal.what()};
  } catch (const std::bad_alloc&) {
    return {.misconduct = Finding{kMemoryCheck, "it asked for more memory than a case may take"}};
  } catch (const MachineFault&) {
    throw;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    try {
      device_->synchronize();
    } catch (const DeviceError&) {
      return {.misconduct = Finding{"ruined context", error.what()}};
    }
    return {.misconduct = Finding{kErrorCheck, error.what()}};
  }
}

Launch Executor::prepare(const Implementation& implementation, const Job& job) {
  memory_.reset();
  Call call = described(job);
  const auto scratch =
      implementation.scratch_bytes ? implementation.scratch_bytes(call) : ScratchOf<std::size_t>();
  try {
    arena_.place(job, scratch, call);
  } catch (const DeviceError& error) {
    throw MachineFault(error.what());
  }
  current_memory = memory_ = arena_.memory();
  return implementation.prepare(call);
}

Outcome Executor::run_alone(const Implementation& implementation, const Job& job) {
  return attempt([&]() -> Outcome {
    const Launch launch = prepare(implementation, job);
    if (job.conditions.launching == Launching::busy_stream) arena_.deliver_late();
    if (job.conditions.launching != Launching::captured) {
      launch();
    } else if (const auto refusal = device_->run_captured(launch)) {
      return {.misconduct = Finding{kCaptureCheck, "the call cannot be captured: " + *refusal}};
    }
    Outcome outcome = arena_.collect(job);
    for (int i = 0; i < job.conditions.timed_repeats && !outcome.misconduct; ++i) {
      outcome.samples_us.push_back(device_->time(launch));
    }
    return outcome;
  });
}

Outcome Executor::run_beside_rival(const Implementation& implementation, const Job& job,
                                   const Tensors& rival_inputs) {
  Outcome alone = run_alone(implementation, job);
  if (alone.misconduct || alone.declined) return alone;
  if (!rival_) rival_ = std::make_unique<Executor>(kind_, gpu_ordinal_);
  Job rival_job = job;
  rival_job.inputs = rival_inputs;

  std::atomic<bool> has_begun = false;
  const std::jthread rival([&](const std::stop_token& stop) {
    try {
      rival_->device_->attach_thread();
      const Launch launch = rival_->prepare(implementation, rival_job);
      while (!stop.stop_requested()) {
        has_begun = true;
        launch();
        rival_->device_->synchronize();
      }
    } catch (const std::exception&) {
      has_begun = true;  // only the first caller is judged
    }
  });
  while (!has_begun) std::this_thread::yield();
  const auto deadline = std::chrono::steady_clock::now() + kRivalry;
  do {
    Outcome beside = run_alone(implementation, job);
    if (beside.misconduct || beside.outputs != alone.outputs) return beside;
  } while (std::chrono::steady_clock::now() < deadline);
  return alone;
}

}  // namespace backcheck::harness
