// Index arrays that are judged, at their full width, by the kernel that first reads them.
//
// A call does not wait for the device, so it cannot throw. A bad index fails an assertion instead,
// which names the argument, stops the kernels that follow, and is reported by the next wait. The
// kernel that asserts must itself be safe with any index.
#pragma once

#include "common/numeric.cuh"
#include "segments/index_range.hpp"

// What `assert` calls, which <cassert> does not declare under NDEBUG.
extern "C" __host__ __device__ void __assert_fail(const char* claim, const char* file,
                                                  unsigned line, const char* function) noexcept;

namespace backcheck::gpu {

/// Only the first caller asserts, so that there is one message.
__noinline__ __device__ inline void fail_assertion(const char* argument, const char* claim) {
  static int is_taken = 0;
  static char text[128];
  if (atomicExch(&is_taken, 1) != 0) return;
  int length = 0;
  while (*argument != '\0') text[length++] = *argument++;
  while (*claim != '\0') text[length++] = *claim++;
  __threadfence_system();
  __assert_fail(text, "backcheck", 0, "index check");
}

/// Pass it to a kernel as __grid_constant__, or its name is copied to each thread's stack.
class CheckedIndices {
 public:
  explicit CheckedIndices(const IndexRange& range)
      : values_(range.indices),
        count_(range.indices.shape.elements()),
        limit_(range.limit),
        holds_offsets_(range.holds_offsets) {
    range.argument.copy(argument_, sizeof(argument_) - 1);
  }

  __device__ const IndexArray& unchecked() const { return values_; }
  __device__ std::int64_t count() const { return count_; }

  __device__ bool is_bad(std::int64_t k) const {
    const std::int64_t value = values_[k];
    if (!holds_offsets_) return is_outside(value);
    const std::int64_t previous = k == 0 ? 0 : values_[k - 1];
    return value < previous || (k == 0 && value != 0) || (k == count_ - 1 && value != limit_);
  }

  /// For an index that the kernel has loaded, and not for an offset.
  __device__ void check(std::int64_t index) const {
    if (is_outside(index)) fail();
  }

  /// Checks every `step`th element from `first` on.
  __device__ void check_each(std::int64_t first, std::int64_t step) const {
    bool has_bad = false;
#pragma unroll 4
    for (auto k = first; k < count_; k += step) has_bad |= is_bad(k);
    if (has_bad) fail();
  }

  /// For offsets, in few instructions: `threads` threads check `steps` steps from `first` on.
  __device__ void check_steps(std::int64_t first, int steps, int thread, int threads) const {
    bool has_bad = first + thread == 0 && (is_bad(0) || is_bad(count_ - 1));
    steps = static_cast<int>(max(min(std::int64_t{steps}, count_ - 1 - first), std::int64_t{0}));
    values_.from(first, [&](const auto* offsets) {
#pragma unroll 1
      for (int k = thread; k < steps; k += threads) has_bad |= offsets[k + 1] < offsets[k];
    });
    if (has_bad) fail();
  }

  /// For a loop that keeps several loads in flight, and asserts after them.
  __device__ bool is_outside(std::int64_t index) const {
    return static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(limit_);
  }
  __device__ void fail() const {
    fail_assertion(argument_, holds_offsets_ ? " must run from 0 to the count, and never fall"
                                             : " must be in range");
  }

 private:
  IndexArray values_;
  std::int64_t count_;
  std::int64_t limit_;
  bool holds_offsets_;
  char argument_[31] = {};
};

}  // namespace backcheck::gpu
