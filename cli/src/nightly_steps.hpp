#pragma once

#include "history.hpp"
#include "recorder.hpp"
#include "selection.hpp"

namespace backcheck::cli {

using Words = std::vector<std::string>;

inline constexpr std::array<std::string_view, 3> kSteps{"verify", "audit", "bench"};

struct NightlyFlags {
  Words ops;
  std::string history = "backcheck-history";
  Words out;
  RecordFlags record;
  KernelFlags kernels;
  Words skipped;
  Words dtypes;
  int jobs = 0;
  std::optional<std::int64_t> cases;
  std::optional<std::string> seed;
  std::string known_failures;
  std::string saved_cases;
  Words inputs;
  int repeats = 0;
  bool no_peers = false;
  std::optional<std::string> filter;
  std::string retime = "1m";
};

/// The steps' joined record, with a gap for each that did not finish. The caller holds the
/// history's lock. Throws DeviceError if none left a record. After an interruption no step begins.
reports::Record run_steps(const NightlyFlags& flags, const History& history,
                          const std::vector<reports::Outline>& earlier);

}  // namespace backcheck::cli
