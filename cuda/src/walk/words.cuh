// Comparisons on a packet's 32-bit words, each a float or two 16-bit values, without unpacking it.
#pragma once

#include "common/leader.cuh"
#include "common/packet.cuh"

namespace backcheck::gpu {

template <class T, int V>
struct Words {
  using Row = Packet<T, V>;
  static constexpr int kCount = (sizeof(Row) + 3) / 4;
  static constexpr int kPerWord = 4 / sizeof(T);

  unsigned at[kCount] = {};

  Words() = default;
  __device__ explicit Words(const Row& packet) { memcpy(at, &packet, sizeof(packet)); }

  /// `value` in each element of one word.
  __device__ static unsigned word_of(float value) {
    if constexpr (sizeof(T) == 4) {
      return __float_as_uint(value);
    } else {
      return round_pair<T>(value, value);
    }
  }

  __device__ static Words filled(unsigned word) {
    return each([&](int) { return word; });
  }

  /// Rounded once. `factor` and `addend` are from `word_of`.
  __device__ Words times_plus(unsigned factor, unsigned addend) const {
    return each([&](int i) {
      if constexpr (sizeof(T) == 4) {
        return bits_of(fmaf(as_number(at[i]), as_number(factor), as_number(addend)));
      } else {
        return bits_of(__hfma2(as_number(at[i]), as_number(factor), as_number(addend)));
      }
    });
  }

  /// NaN where either is.
  __device__ Words greater_of(const Words& other) const {
    return each([&](int i) {
      if constexpr (sizeof(T) == 4) {
        return bits_of(gpu::greater_of(as_number(at[i]), as_number(other.at[i])));
      } else {
        return bits_of(__hmax2_nan(as_number(at[i]), as_number(other.at[i])));
      }
    });
  }

  /// All ones in each element that is equal, as a number, to the other's.
  __device__ Words equals(const Words& other) const {
    return each([&](int i) {
      if constexpr (sizeof(T) == 4) {
        return as_number(at[i]) == as_number(other.at[i]) ? ~0U : 0;
      } else {
        return __heq2_mask(as_number(at[i]), as_number(other.at[i])) & (V == 1 ? 0xffffU : ~0U);
      }
    });
  }

  __device__ Words operator&(const Words& other) const {
    return each([&](int i) { return at[i] & other.at[i]; });
  }

  __device__ bool any() const {
    unsigned all = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) all |= at[i];
    return all != 0;
  }

  __device__ auto unpack() const {
    Row packet;
    memcpy(&packet, at, sizeof(packet));
    return packet.unpack();
  }

  __device__ static Words each(auto word_at) {
    Words words;
#pragma unroll
    for (int i = 0; i < kCount; ++i) words.at[i] = word_at(i);
    return words;
  }

 private:
  using Number =
      std::conditional_t<sizeof(T) == 4, float,
                         std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>>;

  __device__ static Number as_number(unsigned word) {
    Number number;
    memcpy(&number, &word, sizeof(word));
    return number;
  }
  __device__ static unsigned bits_of(Number number) {
    unsigned word;
    memcpy(&word, &number, sizeof(word));
    return word;
  }
};

}  // namespace backcheck::gpu
