// What the descriptions of all families are made of.
#pragma once

#include <backcheck/harness/generators.hpp>
#include <backcheck/harness/registry.hpp>

namespace backcheck::properties {

using namespace harness;

enum class Pass : std::uint8_t { forward, backward };

inline constexpr const char* kCuda = "cuda";
inline constexpr const char* kCudaNoPlan = "cuda-no-plan";

inline const Habits kChecksIndices{.checks_indices = true};

std::vector<DType> float_types(const Where& where);

/// Each class of input, and whether a case is in it.
using Classes = std::vector<std::pair<std::string_view, bool>>;

/// Those, the classes of values, and each choice of each of the operator's settings.
void name_classes(Operator& op, const Classes& classes);
void add_reached(Generated& generated, const Classes& classes);
void add_reached(Generated& generated, ValueClass values);

/// Draws one of the setting's allowed choices, and counts it as reached.
std::string draw_choice(Draw& draw, const Setting& setting, const Where& where,
                        Generated& generated);
/// Fills these inputs with values of one class.
void draw_operands(Draw& draw, const std::vector<std::pair<std::string, Shape>>& operands,
                   ValueClass values, Generated& generated);
/// Mostly all of them, and otherwise any subset but the empty one.
std::vector<std::string> draw_outputs(Draw& draw, const std::vector<std::string>& outputs);
/// The count that the user fixed, or else from 0 to `most`: as `draw_size` gives for a number of
/// rows, and as `draw_width` gives for their length.
std::int64_t draw_rows(Draw& draw, const Where& where, std::string_view name, std::int64_t most);
std::int64_t draw_cols(Draw& draw, const Where& where, std::string_view name, std::int64_t most);

/// On a real pattern: as wide as keeps a case to a second or so, and at least a wide load.
std::int64_t most_width_on(Draw& draw, const Pattern& pattern);

/// An axis that is `back` from the end of each tensor that is there and is not stretched along it.
Axis axis_from_back(const Case& c, std::int64_t size,
                    const std::vector<std::pair<std::string, int>>& backs);

/// Adds `cpu`, which runs the reference in the working precision.
void add_cpu(Registry& registry, const Operator& op, const std::function<void(const Call&)>& run);
/// `bind` gives the implementation its code; in a build without CUDA it does nothing.
void add_cuda(Registry& registry, const Operator& op, void (*bind)(Implementation&),
              Implementation implementation);

/// Adds `cuda` and the baseline `cublas`, both of which use tensor cores for the 16-bit types.
void add_blas_kernels(Registry& registry, const Operator& op, void (*bind)(Implementation&),
                      const std::string& baseline);

/// For sums made with float atomics, which flush subnormals.
Arithmetic flushing_arithmetic(DType dtype);

}  // namespace backcheck::properties
