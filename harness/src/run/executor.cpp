#include "run/executor.hpp"

#include <atomic>
#include <thread>

#include "run/captured_output.hpp"
#include "working/resident_call.hpp"

namespace backcheck::harness {
namespace {

/// A short call is made again and again for this long, so that it meets the rival's.
constexpr std::chrono::microseconds kRivalry{500};

thread_local std::weak_ptr<const void> current_memory;

ScratchOf<std::size_t> scratch_of(const Implementation& implementation, const Call& call) {
  return implementation.scratch_bytes ? implementation.scratch_bytes(call)
                                      : ScratchOf<std::size_t>();
}

/// For the harness's own steps, whose failures are no kernel's. False if they ran out of memory.
bool has_room_for(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const DeviceError& error) {
    throw MachineFault(error.what());
  }
  return true;
}

}  // namespace

std::shared_ptr<const void> memory_of_current_call() { return current_memory.lock(); }

Executor::Executor(DeviceKind kind, int gpu_ordinal)
    : kind_(kind),
      gpu_ordinal_(gpu_ordinal),
      device_(Device::open(kind, gpu_ordinal)),
      arena_(*device_),
      pool_(*device_) {}

Outcome Executor::run(const Operator& op, const Implementation& implementation, const Job& job) {
  device_->attach_thread();
  if (job.recipe_case) return run_recipe(op, implementation, job);
  if (job.conditions.bad_index) return run_on_bad_index(implementation, job);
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
      return {.misconduct = Finding{kRuinedContextCheck, error.what()}};
    }
    std::string message = error.what();
    if (pool_.is_crowded())
      message += "\nover half of the GPU's memory is in use, which may be why";
    return {.misconduct = Finding{kErrorCheck, message}};
  }
}

Launch Executor::prepare(const Implementation& implementation, const Job& job) {
  memory_.reset();
  Call call = described(job);
  const auto scratch = scratch_of(implementation, call);
  if (!has_room_for([&] { arena_.place(job, scratch, call); })) throw std::bad_alloc();
  current_memory = memory_ = arena_.memory();
  return implementation.prepare(call);
}

std::optional<Finding> Executor::start(const Launch& launch, const Job& job) {
  if (job.conditions.launching != Launching::captured) {
    launch();
  } else if (const auto refusal = device_->run_captured(launch)) {
    return Finding{kCaptureCheck, "the call cannot be captured: " + *refusal};
  }
  return std::nullopt;
}

Outcome Executor::run_recipe(const Operator& op, const Implementation& implementation,
                             const Job& job) {
  memory_.reset();
  pool_.reset();
  const auto out_of_memory = [&] {
    return Outcome{.judgement = Judgement{.tally = {.out_of_memory = 1}},
                   .is_crowded = pool_.is_crowded()};
  };
  std::optional<ResidentCall> resident;
  if (!has_room_for([&] { resident.emplace(op, job, pool_); })) return out_of_memory();
  return attempt([&]() -> Outcome {
    Call call = resident->described();
    const auto scratch = scratch_of(implementation, call);
    if (!has_room_for([&] { resident->place(scratch, call); })) return out_of_memory();
    current_memory = memory_ = pool_.memory();
    const Launch launch = implementation.prepare(call);
    if (auto refusal = start(launch, job)) return {.misconduct = std::move(refusal)};
    return resident->collect(job.arithmetic);
  });
}

Outcome Executor::run_on_bad_index(const Implementation& implementation, const Job& job) {
  // A GPU's assertion names its cause only in what the driver prints.
  std::optional<CapturedOutput> printed;
  if (kind_ == DeviceKind::cuda) printed.emplace();
  Outcome outcome = run_alone(implementation, job);
  if (!outcome.misconduct) return outcome;
  if (printed) outcome.misconduct->message += "\n" + printed->text();
  if (outcome.misconduct->check != kErrorCheck) return outcome;
  Outcome stray = attempt([&] { return arena_.collect(job); });
  return stray.misconduct ? stray : outcome;
}

Outcome Executor::run_alone(const Implementation& implementation, const Job& job) {
  return attempt([&]() -> Outcome {
    const Launch launch = prepare(implementation, job);
    if (job.conditions.launching == Launching::busy_stream) arena_.deliver_late();
    if (auto refusal = start(launch, job)) return {.misconduct = std::move(refusal)};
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
  std::jthread rival([&](const std::stop_token& stop) {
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
  // What the rival's last call does to the context belongs to this case, and not to the next.
  rival.request_stop();
  rival.join();
  return attempt([&] {
    device_->synchronize();
    return alone;
  });
}

}  // namespace backcheck::harness
