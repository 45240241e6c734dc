// Right kernels that round differently, as real ones do. They share no arithmetic with the
// reference.
#pragma once

#include <backcheck/selftest/catalog.hpp>

#include "host.hpp"

namespace backcheck::selftest {

inline constexpr std::string_view kVariantPrefix = "variant-";

enum class Order : std::uint8_t { sequential, reversed, pairwise, shuffled };

/// How the factors of a term are put together.
enum class Grouping : std::uint8_t {
  as_written,
  reciprocals,    ///< in place of divisions; THOR rounds its first product
  factors_first,  ///< scalars and counts go into an operand; THOR rounds its last product
  pulled_out,     ///< common factors are applied to the finished sum; THOR starts from the right
};

struct Style {
  Order order = Order::sequential;
  bool fma = false;
  Grouping grouping = Grouping::as_written;
  std::function<Arithmetic(DType)> arithmetic = Arithmetic::contract;
  std::uint64_t shuffle = 0;  ///< picks the shuffled order
};

Kernel cpu_kernel(const Registry& registry, const std::string& op);

/// Computes the operator in this style. What no style can change is left to `correct`.
void run_plain(std::string_view op, const Style& style, const Call& call, const Kernel& correct);

std::vector<CorrectKernel> add_variants(Registry& registry);

}  // namespace backcheck::selftest
