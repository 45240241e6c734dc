// A user's operator in one line, such as "x: [N, D], w: [D]". docs/new-operators.md has the
// grammar.
#pragma once

#include <array>

#include <backcheck/core/sparse.hpp>
#include <backcheck/harness/case.hpp>
#include <backcheck/harness/expression.hpp>
#include <backcheck/harness/settings.hpp>

namespace backcheck::harness {

/// The types that a kernel gets in one byte.
inline constexpr std::array<std::string_view, 4> kByteTypes{"bool", "int8", "float8_e4m3fn",
                                                            "float8_e5m2"};

struct Interval {
  Expression low;
  Expression high;
  bool open_low = false;
  bool open_high = false;

  /// The least and the greatest member.
  std::pair<double, double> reals(const Scalars& scalars) const;
  std::pair<std::int64_t, std::int64_t> integers(const Scalars& scalars) const;
  /// The text of the constraint that `value` lies inside.
  std::string holding(const std::string& value) const;
};

/// A tensor that the operator takes or gives.
struct Operand {
  std::string name;
  std::vector<Expression> axes{};
  /// Nothing for the case's own. A case holds `bool` and int8 as int32, and float8 as float32.
  std::optional<DType> dtype{};
  std::set<std::string> words{};  ///< such as `nograd`, `csr` and `bool`
  std::optional<Interval> interval{};
  std::optional<Expression> special{};  ///< a value beside the interval, such as -100 or -inf
  std::optional<Tensor> initial{};      ///< of a module's parameter

  bool is(const std::string& word) const { return words.contains(word); }
  bool is_float() const { return !dtype || !is_integer(*dtype); }
  bool is_sparse() const { return is("csr") || is("coo"); }
  bool has_gradient() const { return is_float() && !is("nograd"); }
  bool can_mask() const { return !is_sparse() && (is("bool") || special); }
  /// As the kernel gets it; empty for the case's own.
  std::string type_name() const;
  /// The name of the tensor that holds its values.
  std::string key() const { return is_sparse() ? name + ".values" : name; }
  std::string gradient() const { return name + "_grad"; }
  /// Whether any value of one is a value of the other.
  bool is_like(const Operand& other) const;
  /// Throws InvalidArgument.
  Shape shape(const Scalars& scalars) const;
};

struct Signature {
  /// Throws SignatureError, which says what to change.
  static Signature parse(std::string_view text);

  std::string text;
  std::vector<std::string> arguments;  ///< tensors and attributes, in order
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Expression> constraints;
  // Every scalar is in one of these three. Sizes include the integer attributes.
  std::vector<std::string> sizes;
  ByName<Interval> reals;
  ByName<std::vector<Expression>> choices;
  std::set<std::string> may_be_empty;  ///< the sizes that are tried at 0
  ByName<std::vector<Scalar>> fixed;   ///< by `--where`

  std::vector<std::string> scalar_names() const;
  bool is_argument(const std::string& name) const;
  /// Of the inputs.
  double elements(const Scalars& scalars) const;

  /// With the scalars that `where` names fixed. Throws InvalidArgument.
  Signature narrowed(const Where& where) const;

  /// A size that the case does not hold is read off a shape. Throws InvalidArgument.
  Scalars scalars_of(const Case& c) const;
  /// Throws InvalidArgument unless the case's tensors have the shapes and types that it gives.
  void require_form(const Case& c) const;
  /// The same for the constraints, and for the tensors' values.
  void require_contents(const Case& c) const;
  /// For people.
  std::string describe(const Case& c) const;
};

/// A probe: the kernel gets `count` shuffled copies of the case's rows along one size.
struct Copies {
  std::string size;
  std::int64_t count = 1;

  static std::optional<Copies> of(const Case& c);
  std::string probe() const;
};

/// In place of any that the case had.
void set_scalars(Case& c, const Scalars& scalars);

/// A case holds the cotangent of an output `out` as `cotangent.out`.
inline constexpr std::string_view kCotangent = "cotangent.";
/// A module's parameters are inputs whose names start with this.
inline constexpr std::string_view kParameter = "self_";

}  // namespace backcheck::harness
