#pragma once

#include <backcheck/reports/record.hpp>

namespace backcheck::reports {

/// Fills in the time, the commits, the command, the CPU, the libraries' versions and the
/// environment. What cannot be found out stays empty.
void stamp(Record& record);

}  // namespace backcheck::reports
