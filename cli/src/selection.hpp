// From flags to operators, implementations and a device. Bad names throw InvalidArgument.
#pragma once

#include <backcheck/harness/device.hpp>
#include <backcheck/harness/registry.hpp>
#include <backcheck/reports/record.hpp>

#include "command_line.hpp"
#include "suite.hpp"

namespace backcheck::cli {

using harness::DeviceKind;
using harness::Implementation;
using harness::Operator;

/// Which kernels run, and where.
struct KernelFlags {
  std::vector<std::string> implementations;
  std::string device;
  bool require_gpu = false;
  std::vector<std::string> plugins;
  std::string suite;
  bool with_builtin = false;
  std::vector<std::string> functions;
  std::string python = usual_python();
  // What those functions declare.
  std::string framework;
  std::string arithmetic;
  std::string habits;
  bool deterministic = false;

  void declare(Flags& flags);
};

std::vector<DType> parse_dtypes(const std::vector<std::string>& names);
/// A random one if there is no text.
std::uint64_t parse_seed(const std::optional<std::string>& text);

class Selection {
 public:
  Selection(Registry builtin, const KernelFlags& flags);

  /// The built-in kernels, and those that the flags bring.
  const Registry& registry() const { return registry_; }
  const Suite& suite() const { return suite_; }
  /// Those named, or else all that have a chosen implementation and that `require` accepts.
  /// `require` throws InvalidArgument for an operator that the command's other flags do not suit.
  std::vector<const Operator*> operators(
      const std::vector<std::string>& names,
      const std::function<void(const Operator&)>& require = {}) const;
  /// Those named, or else `usual`, or else the user's own, or else the shipped ones; on the chosen
  /// device if there is one.
  std::vector<const Implementation*> implementations(const Operator& op,
                                                     const std::string& usual = "") const;
  /// Those of the `chosen` that the user asked for: by --impl, or by bringing them.
  std::vector<reports::KernelName> named(const std::vector<const Implementation*>& chosen) const;
  /// Throws DeviceError if a GPU is required and there is none. Call it after the usage checks.
  void require_machine() const;

  std::optional<DeviceKind> device() const { return device_; }
  int gpu_ordinal() const { return gpu_ordinal_; }
  bool needs_gpu() const { return flags_.require_gpu || device_ == DeviceKind::cuda; }

  /// Whether the flags bring kernels of the user's own.
  bool has_own_kernels() const { return !own_.empty(); }
  bool has_python_kernels() const { return !flags_.functions.empty() || !suite_.functions.empty(); }

 private:
  void parse_device();
  void add_own(Implementation implementation);
  void add_own_kernels();
  bool has_own_cuda_kernel() const;
  bool is_own(const Implementation& implementation) const;
  std::vector<const Implementation*> unnamed(const Operator& op, const std::string& usual) const;

  Registry registry_;
  KernelFlags flags_;
  Suite suite_;
  std::vector<std::pair<std::string, std::string>> own_;  ///< operators and names
  std::optional<DeviceKind> device_;
  int gpu_ordinal_ = 0;
};

}  // namespace backcheck::cli
