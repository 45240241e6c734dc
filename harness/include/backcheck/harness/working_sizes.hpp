// Cases at the sizes that people run. Such a case is a Recipe: its tensors are made, and its
// results judged, on the kernel's own device. docs/judging.md#working-sizes has the method.
#pragma once

#include <array>

#include <backcheck/harness/device_pool.hpp>
#include <backcheck/harness/operator.hpp>

namespace backcheck::harness {

/// The class of input that every recipe is in.
inline constexpr const char* kWorkingSizesClass = "working sizes";

/// A tensor in a pool, as the oracle reads it: values or indices. The kernel gets a copy.
struct Numbers {
  TensorSpec spec;
  const double* values = nullptr;
  const int* indices = nullptr;
};

/// For each element: its true value, and the sum of its terms' magnitudes.
struct Sums {
  double* values = nullptr;
  double* magnitudes = nullptr;  ///< null, or 0, for an element that nothing rounds
  double* terms = nullptr;       ///< how many are not 0; null if `most_terms` stands for all
  double most_terms = 0;
};

/// What the bound needs to know of every term of an output.
struct TermForm {
  int roundings = 0;
  /// Each term, and each product on the way to it, is a multiple of this power of two; 0 if not.
  double quantum = 1;
  double least_scalar = 1;  ///< in magnitude, among 1 and the scalars that are not 0
  double most_scalar = 1;
};

struct ExpectedSums {
  TensorSpec spec;
  Sums sums{};
  TermForm form{};
  const int* indices = nullptr;  ///< in place of the sums, for the pattern of a sparse result
};

/// A recipe's tensors.
struct Made {
  ByName<Numbers> inputs;
  ByName<ExpectedSums> outputs;  ///< those asked for
  Attributes attributes{};       ///< that follow from the recipe, beside the case's own
  ByName<std::int64_t> sizes{};  ///< those that came out other than the recipe has them
};

struct Cost {
  double elements;     ///< of the largest tensor
  double terms;        ///< of the costliest product
  double longest_sum;  ///< in terms, at worst
};

struct Extent {
  std::string name;
  std::int64_t least = 1;
  /// It counts edges or entries, without many of which the other sizes would not matter.
  bool is_always_large = false;
  std::string fixed_by{};  ///< the setting of `--where`, if it is not `name`
};

/// A kind of shape to draw on a GPU.
struct Aim {
  int turns;                                       ///< in each round of all the aims
  std::vector<std::array<std::int64_t, 2>> sizes;  ///< the least and the most, for each extent
  double most_terms;
  ByName<std::string> choices{};
};

struct WorkingSizes {
  std::vector<Extent> extents;
  /// Each is drawn evenly, but for "values", which suits the longest sum.
  std::vector<Setting> choices;
  std::vector<Aim> aims;

  /// Gives a recipe, which has no sizes yet, its attributes and outputs. It may change choices.
  std::function<void(Draw&, const Where&, Case&)> draw;
  std::function<Cost(const Case&)> cost;
  /// Shares no code with any kernel, nor with the reference.
  std::function<Made(const Case&, DevicePool&)> make;
  /// Each class of shape, and whether a case with its inputs written out is in it.
  std::function<std::vector<std::pair<std::string_view, bool>>(const Case&)> classify;
  /// The `pinned_recipes` of the operator's own tuned kernels. They may leave choices out.
  std::function<std::vector<Case>(DType)> for_tuned_kernels{};
};

/// What a recipe's values are drawn from. Saved recipes depend on these.
struct ValueSet {
  std::string_view name;
  int least;
  int most;
  int one_in;               ///< the rest are 0
  double most_exact_terms;  ///< in a sum of their products that stays exact and in range
};

inline constexpr std::array<ValueSet, 4> kValueSets{{{"signs", -1, 1, 1, 1 << 22},
                                                     {"sparse signs", -1, 1, 5, 1e30},
                                                     {"small integers", -3, 3, 1, 1 << 19},
                                                     {"like terms", 1, 3, 1, 1 << 12}}};

const ValueSet& value_set(std::string_view name);

/// The recipe that has this turn, for a kernel on this kind of device. Nothing if the constraints
/// leave none.
std::optional<Generated> draw_recipe(const Operator& op, Draw& draw, const Request& request,
                                     std::uint64_t turn, DeviceKind device);

/// Throws InvalidArgument unless the operator can make this recipe, within the limits. Returns the
/// case at its least sizes, written out.
Case check_recipe(const Operator& op, const Case& c);
/// Whether a GPU can be asked to make a recipe that costs this.
bool is_within_limits(const Cost& cost);
/// Whether the wide reference can judge it in about a second.
bool suits_the_reference(const Cost& cost);

/// The same case with its inputs on the host, in place of any recipe.
Case written_out(const Operator& op, Case c);
/// What the recipe says of the classes that it is in.
std::vector<std::string> classes_of_recipe(const Operator& op, const Case& c);

}  // namespace backcheck::harness
