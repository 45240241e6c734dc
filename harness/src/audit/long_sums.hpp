// Cases with sums of a chosen length, for an operator of which nothing is known. With every value
// at 1 the reference counts each element's terms, so small trials show which sizes lengthen a sum.
#pragma once

#include "audit/cases.hpp"

namespace backcheck::harness {

/// How to lengthen the sums of one output.
struct SumRecipe {
  std::string output;  ///< as a case asks for it
  DType dtype;
  Where fixed;
  std::vector<std::string> lengthening;  ///< sizes that are set to the length
  std::vector<std::string> widening{};   ///< sizes that give more such sums
  std::int64_t least_size = 1;           ///< which all others are set to
  /// The rest of a case is drawn, and these draws gave a sum of the whole length.
  std::vector<std::uint64_t> draws{};
  int power = 1;             ///< of the length, that the work grows with
  std::int64_t longest = 0;  ///< beyond which a case would cost too much
};

struct LongSum {
  Case c;  ///< which asks for the one output
  std::string output;
  std::int64_t terms;  ///< in its longest sum
};

/// One for each output that has a sum whose length these constraints leave free.
std::vector<SumRecipe> find_sum_recipes(const Operator& op, DType dtype, const Where& where);

/// About `width` sums of about `length` terms. Nothing if a few draws find no such case.
std::optional<LongSum> make_long_sum(const Operator& op, const SumRecipe& recipe,
                                     std::int64_t length, std::int64_t width);

}  // namespace backcheck::harness
