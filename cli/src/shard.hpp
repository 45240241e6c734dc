#pragma once

#include <backcheck/reports/record.hpp>

namespace backcheck::cli {

struct Share {
  reports::Shard shard;
  std::uint64_t seed = 0;
};

/// From --shard and --seed, or else from a Slurm array's variables. Throws InvalidArgument.
Share share_of(const std::optional<std::string>& shard, std::optional<std::string> seed);

}  // namespace backcheck::cli
