// The self-test's nonlinear operators, which python/backcheck/_selftest runs in PyTorch.
#pragma once

#include <nlohmann/json.hpp>

#include <backcheck/campaign/conclusion.hpp>

namespace backcheck::cli {

/// Their kernels' names start so.
inline constexpr std::string_view kPythonKernels = "check";

/// Prints their lines, and adds their rows to `faults` and `correct`. Throws InvalidArgument.
campaign::Status selftest_in_python(const nlohmann::ordered_json& flags,
                                    nlohmann::ordered_json& results);

}  // namespace backcheck::cli
