// Cases at the sizes of training. The reference runs on a few rows and the kernel on many copies of
// them, which python/backcheck/_check/copies.py makes and compares on the kernel's device.
#pragma once

#include <backcheck/harness/host.hpp>

#include "hosted/generator.hpp"

namespace backcheck::harness {

class AtSize {
 public:
  AtSize(const Generator& generator, Host& host) : generator_(generator), host_(host) {}

  /// With wide rows, and more than this many elements in the largest input: one block for each size
  /// that is that of independent rows, unless the constraints forbid so many.
  std::vector<Block> past(double elements, DType dtype, std::int64_t turn);
  /// Falling from 4,099 in each size along which the rows see each other, as in attention.
  std::vector<Block> long_sequences(DType dtype, std::int64_t turn);
  /// As many sizes as the reference can afford are multiples of 128, where a kernel needs no masks.
  /// The second block is smaller.
  std::vector<Block> whole_tiles(DType dtype, std::int64_t turn);
  /// At least these sizes, as copies along one of `sizes` of so few rows that they cost little.
  std::optional<Block> affordable(const Block& block, const std::vector<std::string>& sizes);
  /// The same sizes as copies of fewer rows, if it is large and that can be done; else itself.
  Block as_copies(const Block& block);

 private:
  /// Along the size of its probe; and the copies fit in memory.
  bool is_independent(Block block);
  /// Widths come last.
  const std::vector<std::string>& independent_sizes();
  /// The sizes along which the rows see each other.
  std::set<std::string> lengths();
  const Scalars& one_tile_each();

  const Generator& generator_;
  Host& host_;
  std::optional<std::vector<std::string>> independent_;
  std::optional<Scalars> tiled_;
  std::map<std::pair<Scalars, std::string>, bool> can_run_;
};

}  // namespace backcheck::harness
