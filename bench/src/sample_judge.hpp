#pragma once

#include <backcheck/harness/judge.hpp>

#include "workload.hpp"

namespace backcheck::bench {

/// Judges sampled parts of a large result by the rules of a property run.
class SampleJudge {
 public:
  /// `cases` are those of the problem's samples, complete.
  SampleJudge(const Operator& op, const Problem& problem, std::vector<Case> cases)
      : op_(op), problem_(problem), cases_(std::move(cases)) {}

  /// What is wrong with these parts of the outputs, if anything is.
  std::optional<std::string> complaint(const Tensors& parts, const Arithmetic& arithmetic);
  /// Of the last parts that were judged.
  const Tally& tally() const { return tally_; }

 private:
  const Expected& expected(const Arithmetic& arithmetic);

  const Operator& op_;
  const Problem& problem_;
  std::vector<Case> cases_;
  ByName<Expected> by_arithmetic_;
  Tally tally_;
};

/// Peers may sum in the storage type, with atomics that flush. They are held to that, not to more.
inline Arithmetic peer_arithmetic(DType dtype) { return {dtype, true}; }

/// The part of each output that is judged.
ByName<const Slice*> sampled_parts(const Problem& problem);

}  // namespace backcheck::bench
