#pragma once

#include <backcheck/harness/case.hpp>

namespace backcheck::detail {

using Sizes = harness::ByName<std::int64_t>;

struct Parameter {
  std::string name;
  std::vector<std::string> axes;  ///< symbols, or sizes in digits
  std::optional<std::pair<double, double>> range{};
  std::string indexes{};  ///< for an index input: the symbol that bounds it

  bool is_index() const { return !indexes.empty(); }
  Shape shape(const Sizes& sizes) const;
};

struct Signature {
  std::vector<Parameter> inputs;  ///< the first holds values
  Parameter output;
  std::vector<std::string> symbols;  ///< in the order of their first use

  /// Throws InvalidArgument, which says what was expected where.
  static Signature parse(std::string_view text);

  /// Throws InvalidArgument if the inputs' shapes or types do not fit the signature.
  Sizes sizes_of(const harness::Case& c) const;
  /// The same for their values. It is apart since finite differences step outside a range.
  void require_contents(const harness::Case& c, const Sizes& sizes) const;
};

}  // namespace backcheck::detail
