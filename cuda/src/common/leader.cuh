// The greatest of some terms, and which of them tie for it.
#pragma once

#include <backcheck/core/message_passing.hpp>

#include "common/numeric.cuh"

namespace backcheck::gpu {

/// Reverses the order of values if `reverses`, so that a minimum is a maximum. It undoes itself.
template <class Acc>
__device__ Acc oriented(Acc value, bool reverses) {
  if constexpr (std::is_integral_v<Acc>) {
    return reverses ? ~value : value;
  } else {
    return value * (reverses ? Acc{-1} : Acc{1});
  }
}

/// NaN if either is.
template <class Acc>
__device__ Acc greater_of(Acc a, Acc b) {
  if constexpr (std::is_integral_v<Acc>) {
    using Signed = std::make_signed_t<Acc>;
    return max(static_cast<Signed>(a), static_cast<Signed>(b));
  } else if constexpr (std::is_same_v<Acc, float>) {
    float greater;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(greater) : "f"(a), "f"(b));
    return greater;
  } else {
    return isnan(a) || isnan(b) ? a + b : fmax(a, b);
  }
}

/// The value that `greater_of` never prefers.
template <class Acc>
__device__ Acc bottom() {
  if constexpr (std::is_integral_v<Acc>) {
    return ~(~Acc{0} >> 1);
  } else {
    return -INFINITY;
  }
}

template <class Acc>
struct Leader {
  Acc best;
  /// Under `first` the lowest of their numbers, and under `split` the sum. A NaN has none.
  unsigned winners;

  __device__ static unsigned nobody(Ties ties) { return ties == Ties::first ? ~0U : 0; }
  __device__ static Leader none(Ties ties) { return {bottom<Acc>(), nobody(ties)}; }

  __device__ Leader joined(const Leader& other, Ties ties) const {
    const Acc both = greater_of(best, other.best);
    const unsigned kept = best == both ? winners : nobody(ties);
    // One instruction on sm_90 serves both rules.
    const unsigned with_other =
        min(kept + (other.winners & ~nobody(ties)), other.winners | ~nobody(ties));
    return {both, other.best == both ? with_other : kept};
  }
};

}  // namespace backcheck::gpu
