// The parts of a case file that only a Python operator's cases have.
#pragma once

#include <backcheck/harness/case_file.hpp>

namespace backcheck::harness {

/// Brings a case that `backcheck.check` saved in its own first format to the present one.
void migrate(Arrays& arrays);

/// For a Python operator's case, the operator with its name, or else with its signature. Null for
/// any other case. Throws InvalidArgument.
const Operator* users_operator(const Registry& registry, const Arrays& arrays,
                               const Attributes& labels);

/// Adds the signature and the conduct, and sets aside an argument that has a label's name.
void add_hosted_entries(const Operator& op, const Case& c, Arrays& arrays);

/// The labels have been taken out of `arrays`. Throws InvalidArgument.
Case assemble_hosted(const Operator& op, Arrays arrays, const Attributes& labels,
                     const std::string& outputs);

/// As far as a case's file tells it, which is enough to read the case and not to judge it.
std::shared_ptr<const Operator> described_operator(Arrays arrays);

}  // namespace backcheck::harness
