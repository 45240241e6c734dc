#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <backcheck/harness/tensor.hpp>

namespace backcheck::harness {

using Attribute = std::variant<std::int64_t, double, std::string, Shape>;

std::string to_text(const Attribute& attribute);

class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<std::pair<const std::string, Attribute>> values)
      : values_(values) {}

  /// These throw InvalidArgument for an attribute that is missing or of another kind.
  const std::string& text(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  std::optional<std::int64_t> integer_if_present(std::string_view name) const;
  const Shape& shape(std::string_view name) const;
  double real_or(std::string_view name, double absent) const;
  bool flag_or(std::string_view name, bool absent) const;

  bool contains(std::string_view name) const { return values_.contains(name); }
  void set(const std::string& name, Attribute value) { values_[name] = std::move(value); }
  void erase(const std::string& name) { values_.erase(name); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

  bool operator==(const Attributes&) const = default;

 private:
  ByName<Attribute> values_;
};

/// Stands for inputs too large to hold. They are made from it, on the device that needs them.
struct Recipe {
  ByName<std::int64_t> sizes;
  ByName<std::string> choices;  ///< of layout, structure and values
  std::uint64_t seed = 0;

  bool operator==(const Recipe&) const = default;
};

/// How a Python operator's kernel is to be called.
struct Conduct {
  std::string style{};            ///< of the values, which cotangents follow
  ByName<std::string> layouts{};  ///< of the inputs that are views
  ByName<std::string> aliases{};  ///< arguments that are another's tensor
  std::string probe{};
  std::string derivative{};  ///< judged in place of the function itself
  bool keeps_end = false;    ///< how cotangents are to be cut, once the sizes have shrunk

  bool operator==(const Conduct&) const = default;
};

/// One call of an operator.
struct Case {
  DType dtype = DType::float32;  ///< of the values, as against indices and counts
  Tensors inputs;
  Attributes attributes;
  std::vector<std::string> outputs;  ///< those asked for
  /// Fixes what the checks vary around the call: alignment, poison, directions, permutations.
  std::uint64_t check_seed = 0;
  std::optional<Recipe> recipe{};  ///< in place of `inputs`
  Conduct conduct{};

  /// Throws InvalidArgument if there is none of that name.
  const Tensor& input(std::string_view name) const;
  /// Takes an output, or a part of one.
  bool asks_for(std::string_view output) const;
  std::int64_t input_elements() const;

  bool operator==(const Case&) const = default;
};

/// For people: attributes, shapes, and the values of tensors that are small enough to read.
std::string describe(const Case& c);

}  // namespace backcheck::harness
