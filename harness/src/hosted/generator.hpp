// A Python operator's cases come in blocks that share a type, sizes and attributes, and so one
// compile.
#pragma once

#include <backcheck/harness/signature_cases.hpp>

namespace backcheck::harness {

inline constexpr std::int64_t kCasesInABlock = 3;

struct Block {
  DType dtype = DType::float32;
  Scalars scalars{};
  std::set<std::string> absent{};
  std::string style{};              ///< for plain calls in this style alone, as at large sizes
  std::optional<bool> run_leads{};  ///< whether its long masked run, if any, comes first
  std::string probe{};              ///< of each of its cases
  std::string layout{};             ///< of each of their tensors
  bool freezes_first = false;       ///< the first gradient is not asked for, if there is another
};

struct Generator {
  Signature signature;
  std::vector<DType> dtypes;
  std::uint64_t seed = 1;
  std::vector<std::string> layouts{};
  std::int64_t ceiling = kLargestUsualSize;  ///< of one size
  std::int64_t budget = 1 << 16;             ///< of input values
  std::vector<std::string> probes{};

  /// These have every type, and every value of each attribute.
  std::int64_t first_blocks() const;
  /// The type for forward mode, whose rules in the frameworks overflow in 16 bits.
  DType widest() const;

  /// A later attempt is smaller. So are the first blocks, where a plain fault shows.
  Block block(std::int64_t number, int attempt) const;
  Case make_case(std::int64_t number, const Block& block) const;
};

/// For `scalars_near`: the integer attributes at `attribute`, and every other size at `size`.
Scalars uniform_aims(const Signature& signature, std::int64_t size, std::int64_t attribute);

struct Profile;

/// Unseen intermediates may be huge, and finite differences take many runs, so a reference whose
/// operations cannot be seen gets smaller cases.
Generator generator_for(const Profile& profile, Signature signature, std::vector<DType> dtypes,
                        std::uint64_t seed);

}  // namespace backcheck::harness
