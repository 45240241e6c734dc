// What wrong values look like.
#pragma once

#include <set>

#include <backcheck/harness/examiner.hpp>

namespace backcheck::harness {

/// Gathers the looks of several failing cases, and says what most of them share.
class Symptoms {
 public:
  void add(const Trial& trial);
  std::vector<std::string> sentences() const;

 private:
  struct Count {
    std::int64_t cases = 0;  ///< that could have shown a symptom of this kind
    std::vector<std::pair<std::string, std::int64_t>> by_symptom;  ///< the most telling first
  };

  static void count(Count& kind, const std::vector<std::string>& symptoms);

  std::set<std::string> wrong_outputs_;
  std::set<std::string> outputs_;
  std::int64_t cases_ = 0;
  Count of_value_;
  Count of_place_;
};

}  // namespace backcheck::harness
