// From a record to the exit status, and to JUnit files that agree with it.
#pragma once

#include <backcheck/reports/outcomes.hpp>

#include "command_line.hpp"

namespace backcheck::cli {

/// Gives the record its gap if this process was interrupted.
void note_interruption(reports::Record& record);

Status status_of(const reports::Record& record, const reports::Comparison& comparison = {});

/// Call it after all other outputs, since one that was lost is a failure here. Returns the files
/// that were written.
std::vector<std::string> write_junit(std::vector<std::string> files, const reports::Record& record,
                                     const reports::Comparison& comparison = {});

}  // namespace backcheck::cli
