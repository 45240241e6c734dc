#include <algorithm>

#include <fmt/format.h>

#include <backcheck/harness/awaiting.hpp>
#include <backcheck/harness/device.hpp>
#include <backcheck/harness/host.hpp>

#include "hosted/generator.hpp"
#include "record/src/archive.hpp"
#include "run/sanitizer.hpp"
#include "run/wire.hpp"
#include "run/worker.hpp"
#include "signature/conduct.hpp"

namespace backcheck::harness {

using reports::Archive;

// The archive finds these by argument-dependent lookup.
static void fields(Archive& field, Query& q) {
  field("action", q.action);
  field("is_quick", q.is_quick);
  field("most_cost", q.most_cost);
  field("known", q.known);
  field("only", q.only);
  field("who", q.who);
  field("pass", q.pass);
  field("oracle", q.oracle);
  field("is_large", q.is_large);
  field("is_sanitized", q.is_sanitized);
  field("is_narrowed", q.is_narrowed);
}

static void fields(Archive& field, Profile& p) {
  field("place", p.place);
  field("oracle", p.oracle);
  field("obstacle", p.obstacle);
  field("dtypes", p.dtypes);
  field("layouts", p.layouts);
  field("derivatives", p.derivatives);
  field("probes", p.probes);
  field("arithmetic", p.arithmetic);
  field("is_taped", p.is_taped);
  field("has_cost", p.has_cost);
  field("has_autograd", p.has_autograd);
  field("takes_copies", p.takes_copies);
  field("at_training_sizes", p.at_training_sizes);
  field("past_2_31", p.past_2_31);
  field("has_autotuners", p.has_autotuners);
  field("example_dtype", p.example_dtype);
  field("example_sizes", p.example_sizes);
  field("not_run", p.not_run);
  field("remarks", p.remarks);
  field("shortfalls", p.shortfalls);
}

static void fields(Archive& field, Answer& a) {
  field.required("outcome", a.outcome);
  field("check", a.check);
  field("message", a.message);
  field("subject", a.subject);
  field("excess", a.excess);
  field("is_refusal", a.is_refusal);
  field("is_ruined", a.is_ruined);
  field("is_crowded", a.is_crowded);
  field("seconds", a.seconds);
  field("cost", a.cost);
  field("probe", a.probe);
  field("is_random", a.is_random);
  field("exact", a.exact);
  field("outputs", a.outputs);
  field("names", a.names);
  field("peak_bytes", a.peak_bytes);
  field("profile", a.profile);
}

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The action that makes a fault for the tool `who`, on the GPU `pass` or else on the CPU.
constexpr const char* kPlant = "plant";
constexpr int kTrials = 8;
constexpr std::int64_t kSmallCase = 1 << 16;

void add_parameters(const Case& parameters, Signature& signature) {
  for (const auto& [name, values] : parameters.inputs) {
    Operand parameter{.name = name, .initial = values};
    for (const std::int64_t size : values.shape())
      parameter.axes.emplace_back(std::to_string(size));
    signature.inputs.push_back(std::move(parameter));
  }
}

std::vector<Case> small_cases(Signature signature, DType dtype) {
  const auto is_large = [](const Scalar& value) {
    return std::holds_alternative<std::int64_t>(value) && std::get<std::int64_t>(value) > 256;
  };
  std::erase_if(signature.fixed,
                [&](const auto& fixed) { return std::ranges::any_of(fixed.second, is_large); });
  const Generator generator{signature, {dtype}, 1, {}, 20, 1 << 10};
  std::vector<Case> cases;
  cases.reserve(kTrials);
  for (int i = 0; i < kTrials; ++i) cases.push_back(generator.make_case(0, generator.block(i, 0)));
  return cases;
}

/// A small case, and then the same with each size doubled. They show a recurrence in the reference,
/// and the first gives a module an earlier call at other sizes.
std::vector<Case> doublings(Signature signature) {
  std::erase_if(signature.fixed,
                [&](const auto& fixed) { return !signature.is_argument(fixed.first); });
  std::vector<Case> cases;
  const auto add = [&](const Scalars& aims, const std::vector<std::string>& first) {
    Draw draw(1, "doublings");
    const auto scalars = scalars_near(signature, aims, first, draw, 0);
    if (scalars && signature.elements(*scalars) <= kMostCost / 8) {
      const Block block{DType::float32, *scalars, {}, std::string(kStyles[0])};
      cases.push_back(Generator{signature, {block.dtype}}.make_case(0, block));
    }
  };
  add(uniform_aims(signature, 2, 2), {});
  if (cases.empty() || signature.sizes.empty()) return {};
  const Scalars small = signature.scalars_of(cases.front());
  for (const std::string& size : signature.sizes) {
    Scalars aims = small;
    aims[size] = 2 * std::get<std::int64_t>(small.at(size));
    add(aims, {size});
  }
  return cases;
}

}  // namespace

Host::Host(const Operator& op, const Implementation& kernel, WorkerOptions options,
           const Where& where, const std::vector<DType>& named_dtypes, const Case* trial,
           bool is_large)
    : kernel_(kernel),
      options_(std::move(options)),
      signature_(op.signature->narrowed(where)),
      dtypes_(named_dtypes),
      is_large_(is_large),
      // A report is made once, so it must come of a case.
      may_try_the_kernel_(options_.sanitizer.empty()) {
  if (!options_.sanitizer.empty()) prove_watched();
  for (const DType dtype : dtypes_) {
    if (is_integer(dtype)) throw InvalidArgument(op.name, "a floating-point type", name_of(dtype));
  }
  start();
  Case parameters;
  const Answer described = exchange({"describe"}, parameters);
  if (!described.held())
    throw InvalidArgument(op.name + ": it could not be loaded: " + described.message);
  add_parameters(parameters, signature_);
  for (Operand& input : signature_.inputs) {
    if (std::ranges::count(described.names, input.name) > 0) input.words.insert("nograd");
  }
  if (trial != nullptr) signature_.require_form(*trial);
  trials_ = trial != nullptr
                ? std::vector{*trial}
                : small_cases(signature_, dtypes_.empty() ? DType::float32 : dtypes_.front());
  open();
  if (dtypes_.empty())
    std::ranges::transform(profile_.dtypes, std::back_inserter(dtypes_), parse_dtype);
}

Host::~Host() = default;

void Host::start() {
  if (kernel_.hosting.in_process) return;
  std::vector<std::string> command;
  if (!options_.sanitizer.empty()) {
    log_ = std::make_unique<SanitizerLog>();
    command = log_->command(kernel_.device, options_.sanitizer);
    // Within a pool of PyTorch's or Python's, a stray access would be a valid one.
    command.insert(command.begin(),
                   {"env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "PYTHONMALLOC=malloc"});
  }
  std::ranges::copy(kernel_.hosting.worker_command, std::back_inserter(command));
  worker_ = std::make_unique<Subprocess>(command);
}

void Host::prove_watched() {
  if (kernel_.hosting.in_process)
    throw InvalidArgument(kernel_.op + ": a sanitizer needs the kernel as \"module:function\"");
  start();
  Case none;
  const bool is_on_gpu = kernel_.device == DeviceKind::cuda;
  exchange({.action = kPlant,
            .who = options_.sanitizer,
            .pass = is_on_gpu ? std::to_string(options_.gpu_ordinal) : ""},
           none);
  log_->require_report(kernel_.device, options_.sanitizer);
}

void Host::open() {
  for (const Case& trial : trials_) demand({"trial"}, trial);
  for (const Case& doubling : doublings(signature_)) demand({"doubling"}, doubling);
  Case none;
  Answer opened = exchange({.action = "open",
                            .who = may_try_the_kernel_ ? "kernel" : "",
                            .is_large = is_large_,
                            .is_sanitized = log_ != nullptr,
                            .is_narrowed = !signature_.fixed.empty(),
                            .oracle = profile_.oracle},
                           none);
  // Trying the kernel, to see whose arrays it takes, has ended the worker. A case will show that.
  if (!opened.held() && std::exchange(may_try_the_kernel_, false)) {
    start();
    return open();
  }
  if (!opened.held())
    throw InvalidArgument(kernel_.op + ": its reference could not be run: " + opened.message);
  profile_ = std::move(opened.profile);
  if (log_) log_->pass_over_all_so_far();  // what the imports have done
}

Answer Host::demand(const Query& query, Case c) {
  Answer answer = exchange(query, c);
  if (answer.held()) return answer;
  throw DeviceError(kernel_.op + ": a worker did not start: " + answer.message);
}

Answer Host::exchange(const Query& query, Case& c) {
  if (options_.should_stop && options_.should_stop()) throw Interrupted();
  Message message{reports::write_json(query, reports::Layout::compact), c};
  if (kernel_.hosting.in_process) {
    message = kernel_.hosting.answer(std::move(message));
  } else {
    // Importing a framework is slow, and no kernel's fault.
    const bool is_starting = query.action == "describe" || query.action == "trial" ||
                             query.action == "doubling" || query.action == "open" ||
                             query.action == kPlant;
    Clock::duration timeout =
        (options_.patience + c.input_elements() / 100 * 1ms + (is_starting ? 2min : 0min)) *
        (log_ ? kSanitizerSlowdown : 1);
    if (has_short_timeout_ && !is_starting && c.input_elements() < kSmallCase && !Copies::of(c)) {
      timeout = std::min(timeout, std::max<Clock::duration>(2s, 4 * slowest_call_));
    }
    const auto start = Clock::now();
    worker_->channel().send(encode(message));
    const auto reply = await_message(*worker_, start + timeout, options_);
    if (!reply) {
      const bool hangs = Clock::now() >= start + timeout;
      const std::string ending =
          await_end(*std::exchange(worker_, nullptr), hangs ? 0s : 5s, options_);
      if (!hangs) return {"finding", "crash", "the worker " + ending};
      return {
          "finding", kHangCheck,
          fmt::format("no result after {:.3g} s", std::chrono::duration<double>(timeout).count())};
    }
    if (!is_starting) slowest_call_ = std::max(slowest_call_, Clock::now() - start);
    message = decode_message(*reply);
  }
  auto answer = reports::read_json<Answer>(message.json);
  if (answer.outcome == "bad input") throw InvalidArgument(answer.message);
  if (answer.outcome == "machine fault") throw DeviceError(answer.message);
  c = std::move(message.c);
  return answer;
}

Answer Host::ask(const Query& query, Case& c) {
  if (!why_ruined_.empty()) throw DeviceError(why_ruined_);
  if (!kernel_.hosting.in_process && !worker_) {
    start();
    open();
  }
  Answer answer = exchange(query, c);
  if (const auto report = log_ ? log_->finding(false) : std::nullopt) {
    restart();
    return {"finding", report->check, report->message};
  }
  was_crowded_ = was_crowded_ || answer.is_crowded;
  if (answer.is_ruined) restart();
  if (answer.is_ruined && kernel_.hosting.in_process) {
    why_ruined_ =
        "the device is unusable in this process; give the kernel as \"module:function\" to have "
        "its case shrunk";
  }
  return answer;
}

double Host::cost(Case c) {
  const Answer answer = ask({.action = "cost", .most_cost = kMostCost, .who = "reference"}, c);
  return answer.held() ? std::max(answer.cost, 1.0) : HUGE_VAL;
}

void serve_as_host(const std::function<Message(Message)>& answer) {
  become_a_worker();
  const Channel channel(Channel::kChildDescriptor);
  while (const auto received = channel.receive()) {
    Message message = decode_message(*received);
    if (const auto query = reports::read_json<Query>(message.json); query.action == kPlant) {
      const bool is_on_gpu = !query.pass.empty();
      Device::open(is_on_gpu ? DeviceKind::cuda : DeviceKind::cpu,
                   is_on_gpu ? std::stoi(query.pass) : 0)
          ->plant_fault(query.who);
      break;
    }
    channel.send(encode(answer(std::move(message))));
  }
  std::_Exit(0);
}

}  // namespace backcheck::harness
