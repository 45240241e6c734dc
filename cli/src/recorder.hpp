#pragma once

#include <backcheck/reports/record.hpp>

#include "command_line.hpp"

namespace backcheck::cli {

struct RecordFlags {
  std::string json;
  std::string junit;

  void declare(Flags& flags, bool with_junit);
};

/// Keeps a run's results, and sees that they reach the record's files however the run ends.
class Recorder {
 public:
  /// Throws now if a file could not be written later, or is one of the `inputs`.
  Recorder(RecordFlags flags, const std::vector<std::string>& inputs, int gpu_ordinal);

  reports::Record& record() { return record_; }
  /// The run is no pass unless these are judged.
  void expect(const std::vector<reports::KernelName>& named);
  /// Prints it too.
  void add(const reports::Verification& verification);
  void add(const reports::Audit& audit);
  /// Writes the files with this gap, in case the program is killed.
  void write_so_far(const std::string& gap) const;

  /// Runs `work`, prints the summary, and writes the files. What ends the work early becomes a gap,
  /// but bad input before any result is thrown on, and nothing is written.
  Status run(const std::function<void()>& work,
             const std::function<std::string(const reports::Record&)>& summarize);
  /// The same, with the summary of the verifications.
  Status run(const std::function<void()>& work);

 private:
  RecordFlags flags_;
  reports::Record record_;
};

}  // namespace backcheck::cli
