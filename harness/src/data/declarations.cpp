#include <algorithm>
#include <bit>
#include <charconv>

#include <fmt/format.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/declarations.hpp>

namespace backcheck::harness {
namespace {

constexpr std::size_t kMostAlignment = 256;

struct Word {
  std::string name;  ///< with its `=`, if it has a value
  std::string value;
};

/// Throws InvalidArgument for a word that is not among `known`.
std::vector<Word> split_words(std::string_view argument, std::string_view text,
                              const std::vector<std::string_view>& known) {
  constexpr std::string_view kSeparators = ", \t\r\n";
  std::vector<Word> words;
  std::size_t begin = text.find_first_not_of(kSeparators);
  while (begin != std::string_view::npos) {
    const std::size_t end = std::min(text.find_first_of(kSeparators, begin), text.size());
    const std::string_view word = text.substr(begin, end - begin);
    const std::size_t name_end = std::min(word.find('='), word.size() - 1) + 1;
    const std::size_t which = detail::find_name(argument, word.substr(0, name_end), known);
    words.push_back({std::string(known[which]), std::string(word.substr(name_end))});
    begin = text.find_first_not_of(kSeparators, end);
  }
  return words;
}

/// Nothing for the values' own type.
std::optional<DType> parse_accumulator(const std::string& value) {
  const std::vector<std::string_view> known{"storage", "float64", "float32", "float16", "bfloat16"};
  if (detail::find_name("accumulator", value, known) == 0) return std::nullopt;
  return parse_dtype(value);
}

std::size_t parse_alignment(const std::string& value) {
  std::size_t bytes = 0;
  const char* end = value.data() + value.size();
  if (std::from_chars(value.data(), end, bytes).ptr != end || !std::has_single_bit(bytes) ||
      bytes > kMostAlignment) {
    throw InvalidArgument("alignment", fmt::format("a power of two up to {}", kMostAlignment),
                          "'" + value + "'");
  }
  return bytes;
}

Arithmetic declared_for(DType dtype, const std::vector<Word>& words) {
  Arithmetic arithmetic = Arithmetic::contract(dtype);
  if (is_integer(dtype)) return arithmetic;
  for (const auto& [name, value] : words) {
    if (name == "tf32") arithmetic.tf32 = dtype == DType::float32;
    if (name == "tensor_cores") arithmetic.tensor_cores = size_of(dtype) == 2;
    if (name == "flush_to_zero") arithmetic.flushes_subnormals = true;
    if (name == "rounded_intermediates" && size_of(dtype) == 2) arithmetic.intermediates = dtype;
    if (name == "accumulator=") arithmetic.accumulator = parse_accumulator(value).value_or(dtype);
  }
  arithmetic.tensor_cores = arithmetic.tensor_cores || arithmetic.tf32;
  // Operands and scalars that do not fit the accumulator are rounded on their way into it.
  const DType accumulator = arithmetic.accumulator;
  if (size_of(accumulator) < size_of(Arithmetic::contract(dtype).accumulator)) {
    arithmetic.intermediates = arithmetic.intermediates.value_or(accumulator);
  }
  return arithmetic;
}

}  // namespace

std::function<Arithmetic(DType)> parse_arithmetic(std::string_view words) {
  const std::vector<Word> parsed = split_words(
      "arithmetic", words,
      {"tf32", "tensor_cores", "flush_to_zero", "rounded_intermediates", "accumulator="});
  declared_for(DType::float32, parsed);  // refuses a bad value now
  return [parsed](DType dtype) { return declared_for(dtype, parsed); };
}

Habits parse_habits(std::string_view words) {
  Habits habits;
  for (const auto& [name, value] :
       split_words("habits", words,
                   {"zeroed_outputs", "contiguous", "one_caller", "allocates", "no_capture",
                    "alignment=", "requires=", "checks_indices"})) {
    if (name == "zeroed_outputs") habits.zeroed_outputs = true;
    if (name == "contiguous") habits.contiguous = true;
    if (name == "one_caller") habits.one_caller = true;
    if (name == "allocates" || name == "no_capture") habits.no_capture = true;
    if (name == "checks_indices") habits.checks_indices = true;
    if (name == "alignment=") habits.alignment = parse_alignment(value);
    if (name == "requires=") habits.required_outputs.push_back(value);
  }
  return habits;
}

std::vector<std::string> waivers_of(const Habits& habits) {
  std::vector<std::string> waivers;
  if (habits.zeroed_outputs) waivers.emplace_back("poisoned outputs (it expects zeros)");
  if (habits.contiguous) waivers.emplace_back("strided views (it expects row-major order)");
  if (habits.one_caller) waivers.emplace_back("two callers (it expects one at a time)");
  if (habits.no_capture) waivers.emplace_back("graph capture (it may allocate or wait)");
  if (habits.alignment != 0) {
    waivers.push_back(fmt::format("odd alignment (it expects {} bytes)", habits.alignment));
  }
  for (const std::string& output : habits.required_outputs) {
    waivers.push_back(fmt::format("calls without {} (it is required)", output));
  }
  return waivers;
}

}  // namespace backcheck::harness
