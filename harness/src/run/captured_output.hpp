#pragma once

#include <array>
#include <string>

namespace backcheck::harness {

/// Takes all that the process writes to its standard output and error, for as long as it lives.
class CapturedOutput {
 public:
  /// Throws DeviceError.
  CapturedOutput();
  CapturedOutput(const CapturedOutput&) = delete;
  CapturedOutput& operator=(const CapturedOutput&) = delete;
  ~CapturedOutput();

  /// The start of it.
  std::string text() const;

 private:
  int file_;
  std::array<int, 2> originals_{};
};

}  // namespace backcheck::harness
