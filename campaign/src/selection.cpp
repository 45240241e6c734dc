#include <algorithm>
#include <charconv>
#include <random>

#include <backcheck/campaign/selection.hpp>
#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/plugins.hpp>

namespace backcheck::campaign {
namespace {

template <class T>
void add_once(std::vector<T>& values, T value) {
  if (std::ranges::count(values, value) == 0) values.push_back(value);
}

PythonFunction function_of(const std::string& entry, const KernelChoice& choice) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string::npos) {
    throw InvalidArgument("--function", "OP=module:function", "'" + entry + "'");
  }
  return {.op = entry.substr(0, equals),
          .function = entry.substr(equals + 1),
          .folder = std::filesystem::current_path(),
          .framework = choice.framework,
          .device = detail::lower_case(choice.device),
          .arithmetic = choice.arithmetic,
          .habits = choice.habits,
          .deterministic = choice.deterministic,
          .overwrites = choice.overwrites};
}

std::vector<std::string> flags_that_bring(const std::string& entry, const KernelChoice& choice) {
  std::vector<std::string> words{"--function", entry};
  for (const auto& [flag, value] :
       {std::pair("--framework", choice.framework), std::pair("--device", choice.device),
        std::pair("--arithmetic", choice.arithmetic), std::pair("--habits", choice.habits)}) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  }
  if (!choice.own_operator.empty())
    words.insert(words.end(), {"--operator", choice.own_operator, "--signature", choice.signature});
  for (const std::string& name : choice.overwrites)
    words.insert(words.end(), {"--overwrites", name});
  if (choice.deterministic) words.emplace_back("--deterministic");
  return words;
}

}  // namespace

std::uint64_t random_seed() { return std::random_device()(); }

harness::Where parse_where(const Words& clauses) {
  harness::Where where;
  for (const std::string& clause : clauses) where.add(clause);
  return where;
}

std::vector<DType> parse_dtypes(const std::vector<std::string>& names) {
  std::vector<DType> dtypes;
  for (const std::string& name : names) add_once(dtypes, parse_dtype(name));
  return dtypes;
}

Selection::Selection(Registry builtin, const KernelChoice& choice)
    : registry_(std::move(builtin)), choice_(choice) {
  parse_device();
  if (!choice.suite.empty()) suite_ = read_suite(choice.suite, registry_);
  if (!choice.own_operator.empty() || !choice.signature.empty()) {
    const std::size_t equals = choice.own_operator.find('=');
    if (equals == std::string::npos || choice.signature.empty()) {
      throw InvalidArgument("--operator", "NAME=module:function, with --signature",
                            "'" + choice.own_operator + "'");
    }
    add_operator(choice.own_operator.substr(0, equals), choice.own_operator.substr(equals + 1),
                 choice.signature, registry_);
  }
  add_own_kernels();
}

void Selection::add_own(Implementation implementation) {
  own_.emplace_back(implementation.op, implementation.name);
  registry_.add(std::move(implementation));
}

void Selection::add_own_kernels() {
  if (choice_.functions.empty() &&
      (!choice_.framework.empty() || !choice_.habits.empty() || choice_.deterministic)) {
    throw InvalidArgument(
        "--framework, --habits and --deterministic describe a --function; a plugin or a suite "
        "declares its own");
  }
  std::vector<std::filesystem::path> libraries = suite_.plugins;
  libraries.insert(libraries.end(), choice_.plugins.begin(), choice_.plugins.end());
  for (const auto& library : libraries) {
    for (auto& kernel : harness::load_plugin(library, registry_)) add_own(std::move(kernel));
  }
  for (PythonFunction function : suite_.functions) {
    if (function.device == "cuda" && gpu_ordinal_ > 0)
      function.device += ":" + std::to_string(gpu_ordinal_);
    add_own(implementation_of(function, registry_, choice_.python,
                              {"--suite", std::filesystem::absolute(choice_.suite).string()}));
  }
  for (const std::string& entry : choice_.functions) {
    add_own(implementation_of(function_of(entry, choice_), registry_, choice_.python,
                              flags_that_bring(entry, choice_)));
  }
}

bool Selection::is_own(const Implementation& implementation) const {
  return std::ranges::count(own_, std::pair(implementation.op, implementation.name)) > 0;
}

bool Selection::has_own_cuda_kernel() const {
  return std::ranges::any_of(own_, [&](const auto& own) {
    const Operator& op = registry_.find_operator(own.first);
    return registry_.find_implementation(op, own.second).device == DeviceKind::cuda;
  });
}

void Selection::parse_device() {
  const std::string device = detail::lower_case(choice_.device);
  if (device.empty()) return;
  device_ = device == "cpu" ? DeviceKind::cpu : DeviceKind::cuda;
  if (device == "cpu" || device == "cuda") return;
  constexpr std::string_view kPrefix = "cuda:";
  const char* end = device.data() + device.size();
  if (device.starts_with(kPrefix)) {
    const auto read = std::from_chars(device.data() + kPrefix.size(), end, gpu_ordinal_);
    if (read.ec == std::errc() && read.ptr == end && gpu_ordinal_ >= 0) return;
  }
  throw InvalidArgument("--device", "cpu, cuda or cuda:N", "'" + choice_.device + "'");
}

std::vector<const Operator*> Selection::operators(
    const std::vector<std::string>& names,
    const std::function<void(const Operator&)>& require) const {
  const auto require_suitable = [&](const Operator& op) {
    if (require) require(op);
    implementations(op);
  };
  for (const Operator* op : registry_.operators()) {
    const bool is_asked = names.empty() || std::ranges::any_of(names, [&](const auto& name) {
                            return &registry_.find_operator(name) == op;
                          });
    if (op->is_hosted() && is_asked && registry_.implementations(*op).empty()) {
      throw InvalidArgument(op->name + " has no kernel; give one with --function, or among the " +
                            "suite's functions");
    }
  }
  std::vector<const Operator*> ops;
  for (const std::string& name : names) {
    add_once(ops, &registry_.find_operator(name));
    require_suitable(*ops.back());
  }
  if (!ops.empty()) return ops;
  for (const Operator* op : registry_.operators()) {
    try {
      require_suitable(*op);
      ops.push_back(op);
    } catch (const InvalidArgument&) {
      continue;
    }
  }
  if (!ops.empty()) return ops;
  require_suitable(own_.empty() ? *registry_.operators().front()
                                : registry_.find_operator(own_.front().first));
  return ops;
}

std::vector<const Implementation*> Selection::unnamed(const Operator& op,
                                                      const std::string& usual) const {
  const auto those = [&](const std::function<bool(const Implementation&)>& is_wanted) {
    std::vector<const Implementation*> all = registry_.implementations(op);
    std::erase_if(all, [&](const Implementation* candidate) {
      return !is_wanted(*candidate) || candidate->device != device_.value_or(candidate->device);
    });
    return all;
  };
  const bool takes_builtin = own_.empty() || choice_.with_builtin;
  const auto may_run = [&](const Implementation& i) { return takes_builtin || is_own(i); };
  auto chosen = those([&](const Implementation& i) { return may_run(i) && i.name == usual; });
  if (!chosen.empty()) return chosen;
  if (own_.empty() && !usual.empty()) {
    try {
      registry_.find_implementation(op, usual);
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(error.what() +
                            std::string("; if that is yours, bring it with --plugin, --function or "
                                        "--suite, or else choose another with --impl"));
    }
  }
  chosen = those(
      [&](const Implementation& i) { return may_run(i) && i.role == harness::Role::shipped; });
  if (!chosen.empty() || takes_builtin) return chosen;
  throw InvalidArgument(
      "operator", "one that your kernels compute on this device, such as " + own_.front().first,
      op.name);
}

std::vector<const Implementation*> Selection::implementations(const Operator& op,
                                                              const std::string& usual) const {
  std::vector<const Implementation*> chosen;
  for (const std::string& name : choice_.implementations) {
    add_once(chosen, &registry_.find_implementation(op, name));
    if (device_ && chosen.back()->device != device_) {
      throw InvalidArgument("--impl", "one that runs on " + choice_.device, "'" + name + "'");
    }
  }
  if (chosen.empty()) chosen = unnamed(op, usual);
  // Or --require-gpu would drop the operators that a team computes on the CPU alone.
  const bool is_beside_cuda = !device_ && choice_.implementations.empty() && has_own_cuda_kernel();
  if (choice_.require_gpu && !is_beside_cuda &&
      std::ranges::count(chosen, DeviceKind::cuda, &Implementation::device) == 0) {
    throw InvalidArgument("--require-gpu", "a CUDA implementation among those chosen", "none");
  }
  return chosen;
}

std::vector<reports::KernelName> Selection::named(
    const std::vector<const Implementation*>& chosen) const {
  std::vector<reports::KernelName> names;
  for (const Implementation* kernel : chosen) {
    if (!choice_.implementations.empty() || is_own(*kernel))
      names.push_back({kernel->op, kernel->name});
  }
  return names;
}

void Selection::require_machine() const {
  if (!needs_gpu()) return;
  if (const harness::GpuInfo gpu = harness::find_gpu(gpu_ordinal_); !gpu.present()) {
    throw DeviceError("a GPU is required, but " + gpu.why_absent);
  }
}

}  // namespace backcheck::campaign
