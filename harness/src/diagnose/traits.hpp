// What can be said of a case in a word, and conditions on that.
#pragma once

#include <set>

#include <backcheck/harness/operator.hpp>

namespace backcheck::harness {

struct Traits {
  ByName<std::string> settings;       ///< the type, choices and flags, by name
  std::set<std::string> facts{};      ///< classes of input, and the like
  std::set<std::string> ruled_out{};  ///< classes that it is known not to be in
  bool knows_classes = true;          ///< only a generator knows them all
};

/// `classes` is empty for a case that was not generated.
Traits traits_of(const Operator& op, const Case& c, const std::vector<std::string>& classes);

/// Written "reduce_op=min,max", "an empty row" or "not an empty row".
struct Condition {
  std::string subject;
  std::set<std::string> values{};  ///< of a setting; empty for a fact
  bool is_negated = false;

  /// Throws InvalidArgument for what no case of `op` can have.
  static Condition parse(const Operator& op, std::string_view text);

  /// What cannot be known of a case is taken to hold.
  bool holds(const Traits& traits) const;
  std::string text() const;
};

/// As in: only when reduce_op is min or max; only with "an empty row".
std::string in_words(const std::vector<Condition>& conditions);

/// The fewest conditions that all the failing cases meet, each of which rules out too many of the
/// passing ones to be chance.
std::vector<Condition> common_ground(const std::vector<Traits>& failing,
                                     std::vector<Traits> passing);

}  // namespace backcheck::harness
