// The little of a record that comparisons and trends need, so that a year of runs reads quickly.
#pragma once

#include <backcheck/reports/record.hpp>

namespace backcheck::reports {

struct Estimate {
  double value = 0;
  double error = 0;  ///< the standard error, as a share of the value
};

/// One workload's results, by implementation. A time is the lower quartile of its samples, in
/// microseconds: a disturbance only ever adds time.
struct Race {
  std::map<std::string, Estimate> ours;
  std::map<std::string, Estimate> peers;
  std::string partner;                     ///< the first peer, which took turns with ours
  std::map<std::string, Estimate> paired;  ///< our samples over the partner's beside them
};

struct Outline {
  std::string name;        ///< of the run
  std::int64_t bytes = 0;  ///< of the record's file
  std::string time;
  std::string commit;
  std::string card;    ///< empty with no GPU
  std::string device;  ///< that the times are from
  std::int64_t passed = 0;
  std::int64_t wrong = 0;
  std::int64_t gaps = 0;
  std::map<std::string, Race> workloads;
  std::uint64_t audit_seed = 0;
  std::map<std::string, double> p99_ulps;  ///< of all but the baselines
};

/// A time with fewer samples is left out.
inline constexpr int kFewestSamples = 3;

Outline outline_of(const Record& record, const std::string& name);

std::string to_json(const Outline& outline);
/// Throws std::invalid_argument.
Outline outline_from_json(std::string_view text);

}  // namespace backcheck::reports
