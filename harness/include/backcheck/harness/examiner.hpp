// Puts one case through the checks.
#pragma once

#include <cmath>

#include <backcheck/harness/runner.hpp>

namespace backcheck::harness {

inline constexpr const char* kRepeatCheck = "repeat";
inline constexpr const char* kNewDataCheck = "new data";
inline constexpr const char* kStridesCheck = "strided views";
inline constexpr const char* kTwoCallersCheck = "two callers";
inline constexpr const char* kBusyStreamCheck = "busy stream";
inline constexpr const char* kBadIndicesCheck = "bad indices";
inline constexpr const char* kFiniteDifferencesCheck = "finite differences";

/// Conduct is watched on every run of the kernel, whatever is chosen here.
struct CheckChoice {
  bool values = true;
  /// Probes are the checks that cost further runs: those of conduct, finite differences and each
  /// law. These are tried in order.
  std::vector<std::string> probes;
  bool stop_after_one_probe = false;
  // For an oracle that estimates: a finding may be provisional, and be in this one output.
  bool is_quick = false;
  std::optional<std::string> only{};
};

/// A case, what the kernel gave, and what it should have.
struct Trial {
  Case c;
  Tensors outputs;
  Expected expected;
};

struct Examination {
  std::optional<Finding> finding;
  std::string probe;  ///< that led to the finding; empty if the first run did
  std::optional<std::string> declined;
  Tally tally;
  std::vector<std::string> checks;  ///< those that ran
  std::int64_t kinks_left_out = 0;
  std::optional<Trial> evidence;  ///< if the first run gave wrong values
  ByName<std::int64_t> sizes;     ///< of a recipe, where they came out other than it has them

  // Only a Python operator's have these.
  double excess = HUGE_VAL;         ///< the error, in allowances
  std::optional<Case> completed{};  ///< the case as it was run, with its cotangents
  std::map<std::string, std::array<std::int64_t, 2>> outputs{};  ///< elements, and strong ones
  bool is_void = false;   ///< the reference could expect nothing of it
  bool is_spent = false;  ///< and another case would fare no better
  bool is_extra = false;  ///< it takes nothing from the budget
};

/// How a case's buffers are laid out, which follows from its `check_seed`.
Conditions conditions_for(const Case& c);

class Examiner {
 public:
  Examiner(const Operator& op, const Implementation& implementation, Runner& runner)
      : op_(op), implementation_(implementation), runner_(runner) {}

  /// All that can apply to this operator and implementation.
  std::vector<std::string> probes() const;

  /// Safe to call from many threads.
  Examination examine(const Case& c, const CheckChoice& choice) const;

 private:
  void examine_recipe(const Case& c, const CheckChoice& choice, const Judgement& first,
                      Examination& result) const;

  const Operator& op_;
  const Implementation& implementation_;
  Runner& runner_;
};

}  // namespace backcheck::harness
