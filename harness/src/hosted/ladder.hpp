// Each size past 65,536 and each pair past 256, as far as the reference's cost allows.
#pragma once

#include <backcheck/harness/host.hpp>

#include "hosted/generator.hpp"

namespace backcheck::harness {

class Ladder {
 public:
  /// Some sizes that are to be large together.
  struct Climb {
    std::vector<std::string> group;
    Block like;
    std::int64_t turn = 0;
    bool is_early = false;   ///< the first of its sizes, in any type
    std::int64_t width = 0;  ///< in place of the highest rung
  };

  Ladder(const Generator& generator, Host& host);

  const std::vector<Climb>& climbs() const { return climbs_; }
  /// They fall in size, for a kernel that refuses the first.
  std::vector<Block> blocks(const Climb& climb);
  /// The block at the top, if the reference cannot afford it.
  std::optional<Block> pair_out_of_reach(const Climb& climb);

 private:
  /// Values, views and widths that a size's plain climbs lack.
  void add_variations(const std::string& size, std::int64_t turn);
  std::vector<Block> at_its_width(const Climb& climb);
  std::span<const std::int64_t> rungs(const std::vector<std::string>& group) const;
  std::optional<Block> block(const Climb& climb, std::int64_t rung, std::int64_t others) const;
  /// How many rungs the reference can afford.
  std::size_t reach(const std::vector<std::string>& group, std::int64_t others);
  std::size_t measure_reach(const std::vector<std::string>& group, std::int64_t others) const;

  const Generator& generator_;
  Host& host_;
  std::vector<Climb> climbs_;
  std::map<std::pair<std::vector<std::string>, std::int64_t>, std::size_t> reaches_;
};

}  // namespace backcheck::harness
