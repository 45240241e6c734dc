// Kernels that come through the C ABI of <backcheck/plugin.h>.
#pragma once

#include <filesystem>

#include <backcheck/harness/registry.hpp>

struct BackcheckKernel;

namespace backcheck::harness {

/// A plugin's worker is this program, started with this flag and the library's path.
inline constexpr const char* kPluginFlag = "--plugin";

/// Names between commas or blanks. Throws InvalidArgument.
std::vector<DType> parse_dtypes(std::string_view words);

/// Checks what the kernel declares, and throws InvalidArgument. `kernel` must outlive the result.
Implementation adapt(const BackcheckKernel& kernel, const Registry& registry);

/// The kernels of a shared library, which stays loaded. Throws InvalidArgument.
std::vector<Implementation> load_plugin(const std::filesystem::path& library,
                                        const Registry& registry);

/// Throws InvalidArgument if the operator has an implementation of that name, or lacks an output
/// that the habits require.
void require_addable(const Implementation& implementation, const Registry& registry);

}  // namespace backcheck::harness
