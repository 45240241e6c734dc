// Draws the cases of a signature, for operators in C++ and in Python alike.
#pragma once

#include <array>

#include <backcheck/harness/operator.hpp>
#include <backcheck/harness/signature.hpp>

namespace backcheck::harness {

/// A larger tensor is drawn on all cores, this many values at a time.
inline constexpr std::int64_t kStretchOfValues = 1 << 19;

/// Usual sizes end here. A kernel may refuse larger ones.
inline constexpr std::int64_t kLargestUsualSize = 4100;

/// Gives each scalar, in this order and then the others, the value nearest its aim that the
/// constraints so far allow. One with no aim has 1.
std::optional<Scalars> solve(const Signature& signature, const Scalars& aims,
                             std::vector<std::string> order);

/// Sizes as near these as the constraints allow, and attributes to go with them. With a `turn`,
/// attributes take their values in turn.
std::optional<Scalars> scalars_near(const Signature& signature, Scalars sizes,
                                    const std::vector<std::string>& order, Draw& draw,
                                    std::optional<std::int64_t> turn);

struct SizeLimits {
  std::int64_t ceiling = 20;  ///< of one size
  double budget = HUGE_VAL;   ///< of input values, which is kept if it can be
  bool is_empty = false;      ///< a size is to be 0
  std::optional<std::int64_t> turn{};
};

/// A few sizes are large and the others small. Nothing if none meet the constraints.
std::optional<Scalars> draw_scalars(const Signature& signature, Draw& draw,
                                    const SizeLimits& limits);
/// For that.
SignatureError no_sizes_error(const Signature& signature);

/// Far below 0 and rising along the longest axis, so that a running maximum keeps changing and
/// padding with 0 shows. Indices lie at the top of their range.
inline constexpr const char* kRamp = "a ramp";
/// Classes of values that aim where nonlinear kernels break. The first two are the plain ones.
inline constexpr std::array<std::string_view, 10> kStyles{
    "ordinary values", "like signs", "ties",  "wide ranges", "large values",
    "a large offset",  "tiny norms", "zeros", "outliers",    kRamp};

struct LongestAxis {
  std::int64_t length = 1;
  std::int64_t stride = 1;
};
LongestAxis longest_axis(const Shape& shape);

/// Gives an input's floating-point values in this shape, before its range is applied.
using DrawFloats = std::function<std::vector<double>(const Shape&)>;
std::vector<double> draw_in_style(Draw& draw, const Shape& shape, std::string_view style);

/// Adds an input to a case that has its type and scalars. `style` says how it fills its range.
void draw_input(const Operand& input, const Scalars& scalars, std::string_view style,
                const DrawFloats& floats, Draw& draw, Case& c);

/// The nearest values that the input's type, range and order allow.
Tensor admitted(const Operand& input, const Shape& shape, std::vector<double> values,
                const Scalars& scalars, DType dtype);

std::vector<double> values_of(const Tensor& tensor);

/// The first or last elements along each axis, repeated if there are too few.
Tensor cropped(const Tensor& tensor, const Shape& shape, bool keeps_end);

/// What a Python reference gave, in order.
struct OutputForm {
  std::string name;
  Shape shape;
  bool is_float = true;
};

/// Only a reference knows its outputs' shapes, so cotangents are drawn or cut last. Throws
/// SignatureError if the outputs are not as declared.
void settle_cotangents(const Signature& signature, std::vector<OutputForm> outputs, Case& c);

/// The layout in which a case's tensor is given; empty for a plain one.
std::string layout_of(const Case& c, const std::string& name);

/// Those of its operator's classes that the case is in.
std::vector<std::string> classes_of(const Signature& signature, const Case& c);

/// Gives the operator its `signature`, and what follows from that alone.
void describe_by(const Signature& signature, Operator& op);

}  // namespace backcheck::harness
