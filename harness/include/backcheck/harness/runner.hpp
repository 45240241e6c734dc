// Runs one implementation on cases, and watches its conduct.
#pragma once

#include <chrono>
#include <memory>

#include <backcheck/harness/judge.hpp>
#include <backcheck/harness/registry.hpp>

namespace backcheck::harness {

/// All bits set is NaN in every float type. The second poison is finite, so that an expected NaN
/// hides nothing.
inline constexpr std::byte kNanPoison{0xff};
inline constexpr std::byte kFinitePoison{0x7b};

inline constexpr const char* kGuardCheck = "guard bands";
inline constexpr const char* kInputsCheck = "unchanged inputs";
inline constexpr const char* kCaptureCheck = "graph capture";
/// The kernel reported a failure, and left its device usable.
inline constexpr const char* kErrorCheck = "error";
inline constexpr const char* kRuinedContextCheck = "ruined context";
inline constexpr const char* kHangCheck = "hang";
inline constexpr const char* kSanitizerCheck = "sanitizer";

enum class Launching : std::uint8_t {
  plain,
  captured,     ///< from a CUDA graph
  busy_stream,  ///< while earlier work on its stream has yet to deliver the inputs
};

/// Replaces one element of an index input, once the outputs' sizes are known.
struct BadIndex {
  std::string input;
  std::int64_t position = 0;
  std::int64_t value = 0;
};

struct Conditions {
  std::byte poison = kNanPoison;  ///< what outputs and scratch start as
  /// If not 0, picks buffers to start one to three elements off their alignment.
  std::uint64_t misalignment = 0;
  Launching launching = Launching::plain;
  /// In elements, for inputs that are not to be row-major.
  ByName<std::vector<std::int64_t>> strides{};
  /// Inputs of the same shapes, on which a second thread calls the kernel meanwhile.
  std::optional<Tensors> rival_inputs{};
  int timed_repeats = 0;  ///< further launches, once the outputs have been read
  std::optional<BadIndex> bad_index{};
};

/// A recipe's outputs stay on the device, and this comes back in their place.
struct Judgement {
  std::optional<Finding> finding;
  Tally tally;
  std::uint64_t digest = 0;  ///< of the outputs' bits
  ByName<std::int64_t> sizes;
};

struct Outcome {
  Tensors outputs;
  std::optional<Finding> misconduct;    ///< a crash, a hang, an error, or a stray write
  std::optional<std::string> declined;  ///< why the implementation does not take the case
  std::vector<double> samples_us{};     ///< of the timed repeats
  std::optional<Judgement> judgement{};
  bool is_crowded = false;  ///< a recipe did not fit, while others held most of the memory
};

/// What a runner throws once `should_stop` says so.
struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  /// Safe to call from many threads. Throws DeviceError if the machine, not the kernel, fails.
  /// `op` is the implementation's own, or another that has an implementation of the same name.
  virtual Outcome run(const Operator& op, const Case& c, const Conditions& conditions) = 0;

  /// Makes the next call the kernel's very first, if it runs in a worker.
  virtual void restart() {}
  /// From now on a call hangs if it takes far longer than any that has ended.
  virtual void shorten_timeout() {}
};

struct WorkerOptions {
  int gpu_ordinal = 0;
  /// A call that takes longer than this, and a second for each million input values, is a hang.
  std::chrono::milliseconds patience{60'000};
  /// What a call on the CPU may allocate, besides 256 times the size of its tensors.
  std::size_t memory_bytes = std::size_t{4} << 30;
  /// A tool of compute-sanitizer's to run workers under. On the CPU, Valgrind is the `memcheck`.
  std::string sanitizer{};
  /// Asked from any thread, also while a call is awaited.
  std::function<bool()> should_stop{};
};

/// Runs kernels where their `hosting` says. Workers are long-lived programs: one for a GPU, or one
/// for each calling thread. One that crashes, hangs or spoils its context is replaced.
std::unique_ptr<Runner> make_runner(const Implementation& implementation,
                                    const WorkerOptions& options = {});

/// Inside a kernel's `prepare` or launch: keeps the memory behind the call's views from being
/// freed, for a kernel that lends them to code which may hold on to them.
std::shared_ptr<const void> memory_of_current_call();

/// Call first in `main`. In a worker process it serves the parent, and then exits. A worker's own
/// arguments come last, after any of `Hosting::worker_command`.
void serve_if_worker(int argc, char** argv, const Registry& registry);

/// Under a sanitizer each buffer is its own exact allocation, and there are no guard bands.
bool is_under_sanitizer(const WorkerOptions& options = {});

}  // namespace backcheck::harness
