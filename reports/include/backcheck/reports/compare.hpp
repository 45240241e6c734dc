// Whether a run has lost speed or accuracy. docs/nightly.md gives the method.
#pragma once

#include <span>

#include <backcheck/reports/outline.hpp>

namespace backcheck::reports {

/// What the user has said about a history.
struct Baseline {
  std::string pinned;                                        ///< a run's name, or empty
  std::map<std::string, std::vector<std::string>> accepted;  ///< rows' names, by run
};

std::string to_json(const Baseline& baseline);
/// Throws std::invalid_argument.
Baseline baseline_from_json(std::string_view text);

enum class Quantity : std::uint8_t { speed, accuracy };
enum class Shift : std::uint8_t { none, lost, gained, accepted };

/// One time or error, beside its baseline.
struct Change {
  Quantity quantity = Quantity::speed;
  std::string name;
  std::string workload;  ///< of a time
  Shift shift = Shift::none;
  double before = 0;  ///< microseconds or ULPs
  double after = 0;
  double net_ratio = 1;  ///< after over before, less what the peers put down to the machine
  double threshold = 1;  ///< the net ratio above which it is a loss
  std::string against;   ///< as in "the median of 7 runs"
};

struct Comparison {
  std::vector<Change> changes;     ///< the largest rise first
  std::vector<std::string> notes;  ///< on what could not be compared

  std::int64_t count(Shift shift) const;
};

/// The last of the runs, of which there is at least one, with those before it.
Comparison compare(std::span<const Outline> runs, const Baseline& baseline);

/// The figures, in a sentence.
std::string describe(const Change& change);
/// How many rows were compared, and how many of them changed.
std::string summarize(const Comparison& comparison);
std::string render(const Comparison& comparison);

}  // namespace backcheck::reports
