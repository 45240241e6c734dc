// What an accuracy audit measured, as plain data. docs/audit.md defines each figure.
// Every number is finite.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <backcheck/reports/verdict.hpp>

namespace backcheck::reports {

struct Quantiles {
  double median = 0;
  double p99 = 0;
  double worst = 0;

  bool operator==(const Quantiles&) const = default;
};

/// The errors of some elements against the wide reference.
struct Errors {
  std::int64_t elements = 0;  ///< that the quantiles and the bias are over
  Quantiles ulps;
  Quantiles share_of_bound;     ///< 1 is all that the declared arithmetic can explain
  double bias_ulps = 0;         ///< negative if results fall short of the truth, toward zero
  std::int64_t not_finite = 0;  ///< further elements: the result or the truth is NaN or infinite
  std::int64_t wrong = 0;       ///< of either kind, that the judge does not admit

  bool operator==(const Errors&) const = default;
};

struct NamedErrors {
  std::string name;
  Errors errors;

  bool operator==(const NamedErrors&) const = default;
};

/// Bin i of a histogram counts errors above edge i - 1 and up to edge i; the last has no end.
inline constexpr std::array<double, 13> kUlpEdges{0,  0.25, 0.5, 1,   2,    4,   8,
                                                  16, 32,   64,  256, 1024, 4096};

struct GrowthPoint {
  std::int64_t terms = 0;
  Errors errors;

  bool operator==(const GrowthPoint&) const = default;
};

/// One output's errors as its sums get longer.
struct Growth {
  std::string output;
  std::vector<GrowthPoint> points;  ///< by rising length

  bool operator==(const Growth&) const = default;
};

/// How results differ from run to run on the same inputs.
struct Spread {
  int runs = 0;  ///< 0 if it was not measured
  std::int64_t elements = 0;
  std::int64_t differing = 0;
  double worst_ulps = 0;

  bool operator==(const Spread&) const = default;
};

/// One property of the arithmetic, such as the accumulator, as declared and as seen.
struct Trait {
  std::string name;
  std::string declared;
  std::string inferred;  ///< "not determined" where no probe could tell
  /// The kernel does worse than it declares.
  bool is_mismatch = false;

  bool operator==(const Trait&) const = default;
};

/// The element that used the largest share of its bound.
struct WorstCase {
  std::string origin;   ///< as in "case 3 of the cancelling values"
  std::string element;  ///< as in "x_grad[2, 0] is 1.5, and the reference 1.25"
  double ulps = 0;
  double share_of_bound = 0;
  std::string case_file;  ///< empty if it was not saved
  std::string replay_command;

  bool operator==(const WorstCase&) const = default;
};

/// The 99th percentile beside that of the most accurate baseline, on the same cases.
struct BaselineRatio {
  std::string baseline;
  double baseline_p99_ulps = 0;
  double ratio = 0;
  bool is_on_target = false;  ///< at most 1.25, or the error is within one ULP

  bool operator==(const BaselineRatio&) const = default;
};

/// One implementation of one operator, in one type.
struct Audit {
  std::string op;
  std::string implementation;
  std::string dtype;
  std::string input;  ///< the file that gave the case, if any
  bool is_baseline = false;
  Verdict verdict = Verdict::skipped;
  std::string reason;      ///< for any verdict but passed
  std::uint64_t seed = 0;  ///< equal seeds give equal cases, so only those compare closely
  double seconds = 0;

  Errors errors;                        ///< on normal values, or on the given case
  std::vector<std::int64_t> histogram;  ///< of those errors, by kUlpEdges
  std::vector<NamedErrors> outputs;     ///< the same errors, for each output
  std::vector<NamedErrors> classes;     ///< on each class of hard values
  std::vector<Growth> growth;
  Spread spread;
  std::vector<Trait> arithmetic;
  std::optional<BaselineRatio> baseline;
  std::optional<WorstCase> worst;

  bool operator==(const Audit&) const = default;
};

}  // namespace backcheck::reports
