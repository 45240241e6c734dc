// A kernel as the harness sees it.
#pragma once

#include <functional>

#include <backcheck/harness/case.hpp>
#include <backcheck/harness/expectation.hpp>

namespace backcheck::harness {

enum class DeviceKind : std::uint8_t { cpu, cuda };

template <class T>
struct ScratchOf {
  T plan{};
  T plan_scratch{};  ///< used only while the plan is built
  T workspace{};
};

/// Of a kernel that picks its own algorithm and allocates its own buffers.
struct Choice {
  std::string algorithm;
  std::optional<std::int64_t> held_bytes;
};

/// One call, with every view in the memory of the implementation's device.
struct Call {
  ByName<TensorView> inputs;
  Attributes attributes;
  ByName<MutableTensorView> outputs;  ///< those asked for
  ScratchOf<std::span<std::byte>> scratch{};
  void* stream = nullptr;  ///< a cudaStream_t
  /// Set in a benchmark. There `prepare` may time its algorithms on the outputs, and say what it
  /// chose.
  Choice* choice = nullptr;

  /// Throws InvalidArgument if there is none of that name.
  const TensorView& input(std::string_view name) const;
  std::optional<TensorView> optional_input(std::string_view name) const;
  std::optional<MutableTensorView> output(std::string_view name) const;

  /// A case's own memory on the host, with no outputs.
  static Call reading(const Case& c);
};

/// The part of a call that is timed, repeated and captured.
using Launch = std::function<void()>;

enum class Role : std::uint8_t {
  shipped,   ///< verified unless the user chooses others
  optional,  ///< baselines and the reference: verified when named
  library,   ///< the same, and built on a vendor's library, so a benchmark counts it as a peer
};

/// What a kernel expects beyond the contract. Each habit waives a check, and the verdict says so.
struct Habits {
  bool zeroed_outputs = false;
  bool contiguous = false;    ///< it does not look at strides
  bool one_caller = false;    ///< it cannot be called from two threads at once
  bool no_capture = false;    ///< it allocates or waits
  std::size_t alignment = 0;  ///< of every buffer, in bytes
  std::vector<std::string> required_outputs{};
  bool checks_indices = false;  ///< the one promise among them, which adds a check
};

/// What passes between the harness and the host of a Python operator.
struct Message {
  std::string json;
  Case c;
};

/// Where a kernel runs.
struct Hosting {
  /// For a closure, which no other process can make again.
  bool in_process = false;
  /// Starts a program that knows the kernel and calls `serve_if_worker`; empty for this program.
  std::vector<std::string> worker_command{};
  /// The flags that make the command line know it, for a printed replay command.
  std::vector<std::string> flags{};
  /// Of a Python operator's kernel in this process.
  std::function<Message(Message)> answer{};
  /// Why it cannot run on this machine, if its caller knows that.
  std::optional<std::string> obstacle{};
  /// Its framework finds its device, which backcheck need not have been built for.
  bool finds_its_device = false;
};

struct Implementation {
  std::string op;
  std::string name;
  std::string summary;
  DeviceKind device = DeviceKind::cpu;
  Role role = Role::shipped;
  bool deterministic = false;
  Habits habits{};
  /// Tile sizes and dispatch thresholds. Generators aim at both sides of them.
  std::vector<std::int64_t> tile_sizes{};
  /// Recipes that reach each of its kernels whatever the seed. A run judges them first.
  std::function<std::vector<Case>(DType)> pinned_recipes{};
  Hosting hosting{};
  std::function<Arithmetic(DType)> arithmetic = Arithmetic::contract;
  /// Given views with no data. May throw Unsupported.
  std::function<ScratchOf<std::size_t>(const Call&)> scratch_bytes{};
  /// Builds the plan, if there is one. Empty in a build that lacks the implementation's device.
  std::function<Launch(const Call&)> prepare{};
};

}  // namespace backcheck::harness
