#pragma once

#include "workload.hpp"

namespace backcheck::bench {

/// The first, last and heaviest rows of the result and some others, with all their edges.
Sample sample_message_passing(const Problem& problem, bool is_backward, std::int64_t rows);

}  // namespace backcheck::bench
