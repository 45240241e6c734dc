// A C++ kernel, for a plugin or a test. This header links nothing, and needs only C++17.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include <backcheck/core/error.hpp>
#include <backcheck/plugin.h>

namespace backcheck {

/// One call's arguments, by their names in the manual. A tensor that is not what is asked for, in
/// type or in order, throws Unsupported, which declines the case.
class Arguments {
 public:
  explicit Arguments(const BackcheckCall& call) : call_(call) {}

  /// Null if the call has no such input. A T of two bytes stands for float16 and for bfloat16.
  template <class T>
  const T* input(const char* name) const {
    return data<T>(name, backcheck_input(&call_, name));
  }
  /// Null if it is not asked for.
  template <class T>
  T* output(const char* name) const {
    return data<T>(name, backcheck_output(&call_, name));
  }

  /// Of an input, an output, or a sparse argument such as "x". Throws InvalidArgument for others.
  std::vector<std::int64_t> shape(const char* name) const {
    const DLTensor* tensor = backcheck_input(&call_, name);
    if (tensor == nullptr) tensor = backcheck_output(&call_, name);
    if (tensor != nullptr) return {tensor->shape, tensor->shape + tensor->ndim};
    const auto* sparse = backcheck_attribute(&call_, (name + std::string(".shape")).c_str());
    if (sparse == nullptr) throw InvalidArgument(name, "a tensor of this call", "none");
    return {sparse->sizes, sparse->sizes + sparse->rank};
  }
  std::int64_t elements(const char* name) const {
    std::int64_t count = 1;
    for (const std::int64_t size : shape(name)) count *= size;
    return count;
  }

  bool has(const char* name) const {
    return backcheck_input(&call_, name) != nullptr || backcheck_output(&call_, name) != nullptr ||
           backcheck_attribute(&call_, name) != nullptr;
  }
  /// These throw InvalidArgument for an attribute that the call does not have.
  std::string text(const char* name) const { return attribute(name).text; }
  std::int64_t integer(const char* name) const { return attribute(name).integer; }
  double real(const char* name) const { return attribute(name).real; }

  void* workspace() const { return call_.workspace; }
  /// A cudaStream_t.
  void* stream() const { return call_.stream; }
  /// For strides and types.
  const BackcheckCall& raw() const { return call_; }

 private:
  const BackcheckAttribute& attribute(const char* name) const {
    const BackcheckAttribute* found = backcheck_attribute(&call_, name);
    if (found == nullptr) throw InvalidArgument(name, "an attribute of this call", "none");
    return *found;
  }

  template <class T>
  static T* data(const char* name, const DLTensor* tensor) {
    if (tensor == nullptr) return nullptr;
    const bool holds_integers = tensor->dtype.code == kDLInt;
    if (tensor->dtype.bits != 8 * sizeof(T) ||
        (sizeof(T) > 2 && holds_integers != std::is_integral_v<T>)) {
      const char* kind = holds_integers                    ? "int"
                         : tensor->dtype.code == kDLBfloat ? "bfloat"
                                                           : "float";
      throw Unsupported(name + std::string(" is ") + kind + std::to_string(tensor->dtype.bits));
    }
    if (backcheck_is_row_major(tensor) == 0) throw Unsupported(name + std::string(" is strided"));
    return static_cast<T*>(tensor->data);
  }

  const BackcheckCall& call_;
};

/// The fields are those of BackcheckKernel. `run` may throw: Unsupported declines the case, and
/// anything else is a finding.
struct Kernel {
  std::string op;
  std::string name = "kernel";
  DLDeviceType device = kDLCPU;
  std::function<void(const Arguments&)> run{};
  std::function<std::size_t(const Arguments&)> workspace_bytes{};
  std::string dtypes{};
  std::string arithmetic{};
  std::string habits{};
  bool deterministic = false;
  std::vector<std::int64_t> tile_sizes{};
};

namespace detail {

inline int run_kernel(const BackcheckCall* call) {
  const auto say = [&](const char* message, int status) {
    std::snprintf(call->message, call->message_bytes, "%s", message);
    return status;
  };
  try {
    static_cast<const Kernel*>(call->user_data)->run(Arguments(*call));
    return BACKCHECK_OK;
  } catch (const Unsupported& refusal) {
    return say(refusal.what(), BACKCHECK_DECLINED);
  } catch (const std::exception& error) {
    return say(error.what(), BACKCHECK_FAILED);
  } catch (...) {
    return say("it threw something that is no std::exception", BACKCHECK_FAILED);
  }
}

inline std::size_t size_workspace(const BackcheckCall* call) {
  const auto& bytes = static_cast<const Kernel*>(call->user_data)->workspace_bytes;
  try {
    return bytes ? bytes(Arguments(*call)) : 0;
  } catch (const Unsupported&) {
    return 0;  // `run` will decline it too
  }
}

/// The result points into `kernel`.
inline BackcheckKernel to_abi(const Kernel& kernel) {
  return {kernel.op.c_str(),
          kernel.name.c_str(),
          kernel.device,
          kernel.run ? run_kernel : nullptr,
          size_workspace,
          kernel.dtypes.c_str(),
          kernel.arithmetic.c_str(),
          kernel.habits.c_str(),
          kernel.deterministic ? 1 : 0,
          kernel.tile_sizes.data(),
          kernel.tile_sizes.size(),
          const_cast<Kernel*>(&kernel)};
}

inline std::vector<BackcheckKernel> to_abi(const std::vector<Kernel>& kernels) {
  std::vector<BackcheckKernel> all;
  all.reserve(kernels.size());
  for (const Kernel& kernel : kernels) all.push_back(to_abi(kernel));
  return all;
}

}  // namespace detail
}  // namespace backcheck

/// Makes this library a plugin with these Kernels.
#define BACKCHECK_PLUGIN(...)                                                                 \
  extern "C" const BackcheckPlugin* backcheck_plugin() {                                      \
    static const std::vector<backcheck::Kernel> kernels{__VA_ARGS__};                         \
    static const std::vector<BackcheckKernel> described = backcheck::detail::to_abi(kernels); \
    static const BackcheckPlugin plugin{BACKCHECK_ABI_VERSION, described.data(),              \
                                        described.size()};                                    \
    return &plugin;                                                                           \
  }
