#pragma once

#include <backcheck/reports/record.hpp>

#include "command_line.hpp"

namespace backcheck::cli {

struct RecordFlags {
  std::string json;
  std::string junit;

  void declare(Flags& flags, bool with_junit);
};

/// Prints results as they come, and writes the record's files at the end.
class Recorder {
 public:
  /// Throws now if a file could not be written later, or is one of the `inputs`.
  Recorder(RecordFlags flags, const std::vector<std::string>& inputs, int gpu_ordinal);

  reports::Record& record() { return record_; }
  void add(const reports::Verification& verification);
  void write_files() const;
  /// Writes the record with a gap, for a run that may yet be cut short.
  void write_so_far() const;
  /// Prints the closing verdict of the verifications, and writes the files.
  Status conclude() const;

 private:
  RecordFlags flags_;
  reports::Record record_;
};

}  // namespace backcheck::cli
