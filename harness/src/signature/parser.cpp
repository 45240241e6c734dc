#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/harness/signature.hpp>

#include "signature/syntax.hpp"

namespace backcheck::harness {
namespace {

using Text = std::string_view;

/// It bounds the depth of an expression's tree.
constexpr std::size_t kLongestItem = 400;
constexpr std::array<Text, 12> kTypes{"float64",       "float32",     "float16", "bfloat16",
                                      "float8_e4m3fn", "float8_e5m2", "int8",    "int32",
                                      "int64",         "bool",        "int",     "index"};
constexpr std::array<Text, 7> kWords{"nograd",  "optional", "sorted", "unique",
                                     "offsets", "csr",      "coo"};
constexpr std::array<Text, 5> kReserved{"dtype", "format_version", "inf", "true", "false"};

bool has(const auto& all, Text one) { return std::ranges::count(all, one) > 0; }

/// Removes a leading word or mark, and the blanks after it.
bool take(Text& text, Text token) {
  if (is_name_character(token.front()) ? leading_name(text) != token : !text.starts_with(token))
    return false;
  text = stripped(text.substr(token.size()));
  return true;
}

/// At commas, semicolons and line ends outside brackets. `[0, N)` counts as a pair.
std::vector<std::string> split(Text text) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (std::size_t i = 0; i < text.size() && depth >= 0; ++i) {
    const char c = text[i];
    depth += (has(std::array<Text, 3>{"(", "[", "{"}, {&c, 1}) ? 1 : 0) -
             (has(std::array<Text, 3>{")", "]", "}"}, {&c, 1}) ? 1 : 0);
    if (depth == 0 && (c == ',' || c == ';' || c == '\n')) {
      items.emplace_back();
    } else if (!stripped({&c, 1}).empty()) {
      items.back() += c;
    } else if (!items.back().ends_with(' ')) {
      items.back() += ' ';
    }
  }
  if (depth != 0) throw SignatureError(stripped(items.back()), "its brackets do not pair up");
  for (std::string& item : items) {
    item = std::string(stripped(item));
    if (item.size() <= kLongestItem) continue;
    throw SignatureError(item.substr(0, item.find_first_of(" (", 40)) + "...",
                         "it is too long; split it at `and`");
  }
  std::erase(items, "");
  return items;
}

Interval read_interval(Text item, Text text) {
  const bool is_bracketed = text.size() > 1 && (text.front() == '[' || text.front() == '(') &&
                            (text.back() == ']' || text.back() == ')');
  const auto ends = is_bracketed ? split(text.substr(1, text.size() - 2)) : split("");
  if (ends.size() != 2) throw SignatureError(item, "expected a range such as [0, N) or (0, 1]");
  return {Expression(ends[0]), Expression(ends[1]), text.front() == '(', text.back() == ')'};
}

bool is_finite(const Interval& interval) {
  for (Text rest : {Text(interval.low.text()), Text(interval.high.text())}) {
    for (; !rest.empty(); rest.remove_prefix(std::max<std::size_t>(leading_name(rest).size(), 1))) {
      if (leading_name(rest) == "inf") return false;
    }
  }
  return true;
}

Expression read_constraint(Text item) {
  const std::string name(leading_name(item));
  Text range = stripped(item.substr(name.size()));
  const bool is_half_open =
      take(range, "in") &&
      ((range.starts_with('[') && range.find_first_of("[]", 1) == Text::npos) ||
       (range.starts_with('(') && range.find_first_of("[]") == range.size() - 1));
  Expression constraint(is_half_open ? read_interval(item, range).holding(name)
                                     : std::string(item));
  if (constraint.is_condition()) return constraint;
  throw SignatureError(
      item, "expected an argument such as `x: [B, D]`, or a constraint such as `D % 2 == 0`");
}

void read_words(Text item, Text words, Operand& operand) {
  for (words = stripped(words); !words.empty();) {
    std::string word(words.substr(0, words.find(' ')));
    words = stripped(words.substr(word.size()));
    if (word == "float8_e4m3") word += "fn";
    if (word.starts_with("float8")) operand.words.insert("nograd");
    if (has(kByteTypes, word) || has(kWords, word)) operand.words.insert(word);
    if (word == "float" || has(kWords, word)) continue;
    if (!has(kTypes, word)) {
      throw SignatureError(item,
                           fmt::format("`{}` is unknown; before a shape may stand {}, {}", word,
                                       fmt::join(kTypes, ", "), fmt::join(kWords, ", ")));
    }
    if (operand.dtype) throw SignatureError(item, "expected one type");
    operand.dtype = word == "bool" || word == "int8"   ? DType::int32
                    : word.starts_with("float8")       ? DType::float32
                    : word == "int" || word == "index" ? DType::int64
                                                       : parse_dtype(word);
  }
  if (!operand.dtype && operand.is("offsets")) operand.dtype = DType::int64;
}

/// What follows the shape.
void read_values(Text item, Text rest, Operand& operand) {
  const std::size_t special =
      rest.starts_with("or ") ? 0 : rest.find("or ", rest.find_first_of("]) "));
  if (special != Text::npos && (special == 0 || !is_name_character(rest[special - 1]))) {
    operand.special = Expression(rest.substr(special + 2));
    rest = stripped(rest.substr(0, special));
  }
  if (take(rest, "<")) {
    operand.interval = {Expression("0"), Expression(rest), false, true};
    operand.dtype = operand.dtype.value_or(DType::int64);
  } else if (take(rest, "in")) {
    operand.interval = read_interval(item, rest);
  } else if (!rest.empty()) {
    throw SignatureError(item, "after the shape, expected a comma, `in [0, N)` or `or -100`");
  }
}

Operand read_operand(Text item, Text name, Text description) {
  const std::size_t open = description.find('[');
  const std::size_t close = description.find_first_of("[]", open + 1);
  const Text words = description.substr(0, open);
  if (open == Text::npos || close == Text::npos || description[close] != ']' ||
      !std::ranges::all_of(words, [](char c) { return c == ' ' || is_name_character(c); })) {
    throw SignatureError(item,
                         "expected a shape such as [B, D], or for an attribute `bool`, `int in [1, "
                         "8]`, `float in [0, 1]` or a set such as {1e-5, 1e-6}");
  }
  Operand operand{std::string(name)};
  read_words(item, words, operand);
  read_values(item, stripped(description.substr(close + 1)), operand);
  if (operand.is("int8") && !operand.interval)
    operand.interval = read_interval(item, "[-128, 127]");
  for (const std::string& axis : split(description.substr(open + 1, close - open - 1))) {
    if (axis == "...") {
      // Two, since a kernel that takes the first axis for all its rows is right with one.
      for (const char* name : {"Outer", "Inner"}) operand.axes.emplace_back(name);
    } else if (axis.find("...") != Text::npos || axis.starts_with('*')) {
      throw SignatureError(item, "name each axis, as in [B, N, D], or write [..., D]");
    } else {
      operand.axes.emplace_back(axis);
    }
  }
  if (operand.axes.size() <= Shape::kMaxRank) return operand;
  throw SignatureError(item, fmt::format("a tensor has at most {} axes", Shape::kMaxRank));
}

/// Empty if nothing is.
std::string what_is_wrong_with(const Operand& input) {
  const bool is_index = !input.is_float() && !input.is("bool");
  const auto& interval = input.interval;
  if (is_index && !(interval && is_finite(*interval))) {
    return fmt::format("give the integers a finite range, as in `{}: int64[B] in [0, N)`",
                       input.name);
  }
  if (interval && interval->low.names().empty() && interval->high.names().empty() &&
      !(interval->low.real({}) <= interval->high.real({}))) {
    return "expected a range that rises";
  }
  if (input.is("int8") && interval &&
      !(interval->low.names().empty() && interval->high.names().empty() &&
        interval->integers({}).first >= -128 && interval->integers({}).second <= 127)) {
    return "expected a range of numbers within [-128, 127]";
  }
  if (input.is_sparse() && !(input.is_float() && input.axes.size() == 2)) {
    return "a sparse argument is a matrix of floats, as in `a: csr[M, K]`";
  }
  if (input.is("offsets") && !(is_index && input.axes.size() == 1)) {
    return "offsets are a list of integers, as in `starts: offsets[S + 1] in [0, N]`";
  }
  if ((input.is("sorted") || input.is("unique")) && !input.is_sparse() &&
      (!is_index || input.axes.empty())) {
    return "`sorted` and `unique` are for lists of integers and for sparse arguments";
  }
  return "";
}

/// The text of the values, if the description lists them: `{a, b}`, `str in {a, b}`, `float = a`.
std::optional<Text> listed_values(Text description) {
  const Text type = leading_name(description);
  Text rest = type == "in" ? description : stripped(description.substr(type.size()));
  if (has(std::array<Text, 4>{"int", "float", "str", "bool"}, type) && take(rest, "=")) return rest;
  if ((type.empty() || take(rest, "in")) && rest.starts_with('{')) return rest;
  return std::nullopt;
}

/// Whether the description is that of a number.
bool read_number(Text item, const std::string& name, Text description, Signature& signature) {
  const bool is_whole = take(description, "int");
  if (!is_whole && !take(description, "float")) return false;
  if (!description.empty() && !take(description, "in")) return false;
  const auto interval =
      description.empty() ? std::nullopt : std::optional(read_interval(item, description));
  if (is_whole) {
    signature.sizes.push_back(name);
    if (!interval) return true;
    signature.constraints.emplace_back(interval->holding(name));
    signature.may_be_empty.insert(name);
  } else if (interval && is_finite(*interval)) {
    signature.reals.emplace(name, *interval);
  } else {
    throw SignatureError(
        item, fmt::format("give it a finite range, as in `{}: float in [0.5, 2]`", name));
  }
  return true;
}

void read_input(Text item, Signature& signature) {
  const std::string name(leading_name(item));
  Text description = stripped(item.substr(name.size()));
  const bool is_defined = !description.starts_with("==") && take(description, "=");
  if (name.empty() || !(is_defined || take(description, ":"))) {
    return signature.constraints.push_back(read_constraint(item));
  }
  if (signature.is_argument(name) || has(kReserved, name)) {
    throw SignatureError(item, fmt::format("the name {} is taken; choose another", name));
  }
  signature.arguments.push_back(name);
  if (description == "bool") description = "{False, True}";
  if (const auto listed = is_defined ? description : listed_values(description)) {
    const bool is_set = listed->starts_with('{') && listed->ends_with('}');
    const auto members = is_set ? split(listed->substr(1, listed->size() - 2)) : split(*listed);
    if (members.empty()) throw SignatureError(item, "expected at least one value");
    for (const std::string& member : members) signature.choices[name].emplace_back(member);
  } else if (!read_number(item, name, description, signature)) {
    const Operand& input = signature.inputs.emplace_back(read_operand(item, name, description));
    if (const auto problem = what_is_wrong_with(input); !problem.empty())
      throw SignatureError(item, problem);
  }
}

void read_outputs(Text text, Signature& signature) {
  std::string items(stripped(text));
  if (const std::size_t end = items.find_first_of("()", 1);
      items.starts_with('(') && end != Text::npos &&
      stripped(Text(items).substr(0, end)).ends_with(']')) {
    items[0] = items[end] = ' ';
  }
  for (const std::string& item : split(items)) {
    const std::size_t colon = item.rfind(':');
    if (colon == Text::npos && !item.starts_with('[') && !item.starts_with("nograd ")) {
      signature.constraints.push_back(read_constraint(item));
      continue;
    }
    const Text name = stripped(Text(item).substr(0, colon == Text::npos ? 0 : colon));
    if (!name.empty() && std::ranges::count(signature.outputs, name, &Operand::name) > 0) {
      throw SignatureError(item, fmt::format("the name {} is taken; choose another", name));
    }
    signature.outputs.push_back(read_operand(item, name, stripped(Text(item).substr(colon + 1))));
  }
}

void find_sizes(Signature& signature) {
  const auto add = [&](const std::set<std::string>& names) {
    for (const std::string& name : names) {
      if (!signature.is_argument(name) && !has(signature.sizes, name))
        signature.sizes.push_back(name);
    }
  };
  std::set<std::string> in_axes;
  std::set<std::string> hidden;
  std::set<std::string> widths;
  for (const Operand& input : signature.inputs) {
    for (const Expression& axis : input.axes) in_axes.merge(std::set(axis.names()));
    if (const auto& interval = input.interval) hidden.merge(std::set(interval->high.names()));
    if (input.axes.size() > 1) widths.merge(std::set(input.axes.back().names()));
  }
  // A size may also stand only in a range, or as an attribute's value: a number of segments.
  for (const auto& [name, values] : signature.choices) {
    if (values.size() == 1) hidden.merge(std::set(values.front().names()));
  }
  std::erase_if(hidden, [](const std::string& name) { return name[0] < 'A' || name[0] > 'Z'; });
  add(in_axes);
  add(hidden);

  // Few kernels mean to take rows of no width, so those are tried only if 0 is named.
  for (const std::string& size : signature.sizes) {
    if (!widths.contains(size) && !signature.is_argument(size)) signature.may_be_empty.insert(size);
  }
  for (const Expression& rule : signature.constraints) {
    if (rule.integers().contains(0) && rule.names().size() == 1 &&
        rule.text().find('%') == Text::npos) {
      signature.may_be_empty.insert(*rule.names().begin());
    }
  }
}

void require_known_names(const Signature& signature) {
  const auto require = [&](const Expression& expression) {
    for (const std::string& name : expression.names()) {
      if (std::ranges::count(signature.inputs, name, &Operand::name) > 0) {
        throw SignatureError(
            expression.text(),
            fmt::format("{0} is a tensor; give it a range instead, as in `{0}: [N] in (0, 1]`",
                        name));
      }
      if (signature.is_argument(name) || has(signature.sizes, name)) continue;
      const std::string sizes = fmt::to_string(fmt::join(signature.sizes, ", "));
      throw SignatureError(expression.text(),
                           fmt::format("{} is no size ({}) and no attribute; put text in quotes",
                                       name, sizes.empty() ? "none" : sizes));
    }
  };
  for (const auto* operands : {&signature.inputs, &signature.outputs}) {
    for (const Operand& operand : *operands) {
      std::ranges::for_each(operand.axes, require);
      if (operand.special) require(*operand.special);
      if (operand.interval)
        std::ranges::for_each(std::array{operand.interval->low, operand.interval->high}, require);
    }
  }
  std::ranges::for_each(signature.constraints, require);
  for (const auto& [name, values] : signature.choices) std::ranges::for_each(values, require);
  for (const auto& [name, range] : signature.reals)
    std::ranges::for_each(std::array{range.low, range.high}, require);
}

/// The constraints without which a tensor could not be drawn.
void add_implied(const Operand& input, std::vector<Expression>& rules) {
  std::vector<std::string> lengths;
  for (const Expression& axis : input.axes) {
    const std::string& length = lengths.emplace_back("(" + axis.text() + ")");
    const std::string names = fmt::to_string(fmt::join(axis.names(), ", "));
    rules.emplace_back(fmt::format("{0} % 1 == 0 and {0} >= min(1, 1, {1}) and {0} >= 0", length,
                                   names.empty() ? length : names));
  }
  if (!input.interval) return;
  const std::string low = "(" + input.interval->low.text() + ")";
  const std::string high = "(" + input.interval->high.text() + ")";
  const int open_ends = (input.interval->open_low ? 1 : 0) + (input.interval->open_high ? 1 : 0);
  if (input.is_float()) {
    rules.emplace_back(low + (open_ends > 0 ? " < " : " <= ") + high);
  } else if (input.is("offsets")) {
    rules.emplace_back(fmt::format("{0} <= {1} and {2} > ({0} < {1})", low, high, lengths.front()));
  } else {
    rules.emplace_back(fmt::format("{} - {} + {} >= {} or min(1, 1, {}) == 0", high, low,
                                   1 - open_ends, input.is("unique") ? lengths.back() : "1",
                                   fmt::join(lengths, ", ")));
  }
}

/// With commas for the word `where`, unless that names an argument.
std::string without_where(Text text) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t length = std::max<std::size_t>(leading_name(text).size(), 1);
    const bool is_where =
        leading_name(text) == "where" && !stripped(text.substr(length)).starts_with(':');
    plain += is_where ? "," : text.substr(0, length);
    text.remove_prefix(length);
  }
  return plain;
}

std::string on_one_line(Text text) {
  std::string line;
  while (!text.empty()) {
    const Text next = stripped(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
    if (line.empty() || next.empty()) {
      line += next;
      continue;
    }
    if (line.ends_with(',')) line.pop_back();
    line += (next.starts_with("->") ? " " : ", ") + std::string(next);
  }
  return line;
}

}  // namespace

Signature Signature::parse(std::string_view text) {
  Signature signature{on_one_line(text)};
  const std::string plain = without_where(text);
  const std::size_t arrow = plain.find("->");
  for (const std::string& item : split(Text(plain).substr(0, arrow))) read_input(item, signature);
  if (arrow != Text::npos) read_outputs(Text(plain).substr(arrow + 2), signature);
  if (signature.inputs.empty()) {
    throw SignatureError(signature.text, "expected a tensor, such as `x: [B, D]`");
  }
  if (arrow != Text::npos && signature.outputs.empty()) {
    throw SignatureError(signature.text, "expected an output after `->`, such as `out: [B]`");
  }
  find_sizes(signature);
  require_known_names(signature);
  for (const Operand& input : signature.inputs) add_implied(input, signature.constraints);
  return signature;
}

}  // namespace backcheck::harness
