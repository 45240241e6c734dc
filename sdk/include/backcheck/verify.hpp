// Judges a kernel in this process. Link backcheck::verify.
#pragma once

#include <cstdint>

#include <backcheck/kernel.hpp>
#include <backcheck/new_operator.hpp>

namespace backcheck {

/// These mean what the flags of `backcheck verify` do.
struct VerifyOptions {
  std::int64_t cases = 2000;
  std::uint64_t seed = 1;
  std::vector<std::string> where{};
  std::string input{};
  std::string known_failures{};
  std::string case_dir = "backcheck-cases";  ///< empty to save nothing
  /// A saved case to judge by every check, in place of generated ones.
  std::string replay{};
};

struct VerifyResult {
  bool passed = false;
  bool skipped = false;  ///< it could not run here, as a CUDA kernel with no GPU cannot
  std::string report;    ///< what the command line would print
  std::string json;      ///< the result record
};

/// The kernel is called from several threads, one call at a time but for the two-callers probe. If
/// it crashes, the seed and the case's number are printed first. Throws InvalidArgument.
VerifyResult verify(const Kernel& kernel, const VerifyOptions& options = {});

/// `kernel.op` is the operator's name for its forward, and that with "_grad" for its gradients.
VerifyResult verify(const NewOperator& op, const Kernel& kernel, const VerifyOptions& options = {});

}  // namespace backcheck
