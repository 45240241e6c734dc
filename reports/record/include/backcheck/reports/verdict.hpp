#pragma once

#include <cstdint>
#include <string_view>

namespace backcheck::reports {

enum class Verdict : std::uint8_t {
  passed,
  failed,
  flaky,
  inconclusive,
  unsupported,
  skipped,
  known_failure,  ///< wrong only where the user's file of known failures says
  interrupted,    ///< nothing had failed when the run was stopped
};

std::string_view name_of(Verdict verdict);

inline bool is_wrong(Verdict verdict) {
  return verdict == Verdict::failed || verdict == Verdict::flaky;
}

}  // namespace backcheck::reports
