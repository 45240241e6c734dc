// Kernels that test the harness: wrong ones that it must catch, and right ones that it must pass.
#pragma once

#include <backcheck/harness/registry.hpp>

namespace backcheck::selftest {

struct Fault {
  int kind;  ///< as docs/selftest.md numbers them
  std::string op;
  std::string name;  ///< of its implementation; empty if this build has none
  std::string summary;
  /// Its outputs follow from its inputs' values alone, so any checker could see it.
  bool is_value_fault = false;
  bool hangs = false;
  bool needs_sanitizer = false;
  bool needs_large_tier = false;
  std::string why_not_hunted{};
};

struct CorrectKernel {
  std::string op;
  std::string name;
  std::vector<DType> dtypes;  ///< those in which it has an arithmetic of its own
};

struct Catalog {
  std::vector<Fault> faults;  ///< by kind
  std::vector<CorrectKernel> correct;
};

/// Adds the kernels, named `fault-NN-...` and `variant-...`, to the built-in ones.
Catalog add_kernels(harness::Registry& registry);

/// Whether a command line, or a worker's, may need them. Others are better off not seeing them.
bool is_needed_by(int argc, char** argv);

}  // namespace backcheck::selftest
