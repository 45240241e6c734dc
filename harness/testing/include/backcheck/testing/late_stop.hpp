#pragma once

#include <functional>
#include <string>
#include <vector>

#include <backcheck/testing/files.hpp>

namespace backcheck::testing {

/// Asks a run to stop a little after its worker has ended, as when a signal reaches that first.
class LateStop {
 public:
  /// A worker's command. The script touches "$0" as it ends.
  std::vector<std::string> shell(const std::string& script) const {
    return {"sh", "-c", script, marker()};
  }

  /// It counts questions, so that the machine's load does not matter.
  std::function<bool()> should_stop() const {
    return [marker = marker(), refusals = 5]() mutable {
      return std::filesystem::exists(marker) && --refusals < 0;
    };
  }

 private:
  std::filesystem::path marker() const { return folder_.path() / "ended"; }

  ScratchFolder folder_;
};

}  // namespace backcheck::testing
