#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <backcheck/harness/inspection.hpp>
#include <backcheck/harness/parallel.hpp>

#include "command_line.hpp"

namespace backcheck::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kKeyWidth = 18;

/// Those of all nodes or, where most have no entry, of the others. So memory follows the entries,
/// and not the number of rows that a file claims.
std::vector<std::uint32_t> degrees_of(const std::vector<std::int64_t>& ends, std::int64_t size) {
  std::vector<std::uint32_t> degrees;
  if (size <= 2 * std::ssize(ends)) {
    degrees.resize(size);
    for (const std::int64_t end : ends) ++degrees[end];
    return degrees;
  }
  std::vector<std::int64_t> sorted = ends;
  std::ranges::sort(sorted);
  for (std::size_t k = 0; k < sorted.size(); ++k) {
    if (k == 0 || sorted[k] != sorted[k - 1]) degrees.push_back(0);
    ++degrees.back();
  }
  return degrees;
}

Json degree_figures(const std::vector<std::int64_t>& ends, std::int64_t size) {
  std::vector<std::uint32_t> degrees = degrees_of(ends, size);
  std::erase(degrees, 0);
  const std::int64_t empty = size - std::ssize(degrees);
  Json figures{{"min", 0}, {"median", 0}, {"mean", 0.0}, {"max", 0}, {"empty", empty}};
  if (degrees.empty()) return figures;
  if (empty == 0) figures["min"] = std::ranges::min(degrees);
  if (const std::int64_t middle = size / 2 - empty; middle >= 0) {
    std::ranges::nth_element(degrees, degrees.begin() + middle);
    figures["median"] = degrees[middle];
  }
  figures["mean"] = static_cast<double>(ends.size()) / static_cast<double>(size);
  figures["max"] = std::ranges::max(degrees);
  return figures;
}

Json pattern_figures(const harness::Pattern& pattern) {
  Json row_degree;
  Json col_degree;
  std::int64_t diagonal = 0;
  long double sum = 0;
  // Each is a pass over all the entries.
  const std::vector<std::function<void()>> passes{
      [&] { row_degree = degree_figures(pattern.row, pattern.rows); },
      [&] { col_degree = degree_figures(pattern.col, pattern.cols); },
      [&] {
        sum = pattern.values.empty()
                  ? static_cast<long double>(pattern.entries())
                  : std::accumulate(pattern.values.begin(), pattern.values.end(), 0.0L);
      },
      [&] {
        diagonal = std::inner_product(pattern.row.begin(), pattern.row.end(), pattern.col.begin(),
                                      std::int64_t{0}, std::plus(), std::equal_to());
      }};
  const int jobs = std::min(harness::available_cores(), static_cast<int>(passes.size()));
  harness::for_each_until(jobs, [&](std::int64_t i) {
    if (i < std::ssize(passes)) passes[i]();
    return i < std::ssize(passes);
  });
  return {{"format", pattern.format},
          {"rows", pattern.rows},
          {"cols", pattern.cols},
          {"entries", pattern.entries()},
          {"value_sum", static_cast<double>(sum)},
          {"diagonal_entries", diagonal},
          {"row_degree", row_degree},
          {"col_degree", col_degree},
          {"assumed", pattern.assumptions}};
}

Json json_of(const Shape& shape) { return std::vector(shape.begin(), shape.end()); }
Json json_of(const auto& value) { return value; }

Json case_figures(const harness::SavedCase& saved) {
  Json figures{{"format", "case"}, {"operator", saved.op->name}, {"outputs", saved.c.outputs}};
  for (const auto& [name, attribute] : saved.c.attributes) {
    figures["attributes"][name] =
        std::visit([](const auto& value) { return json_of(value); }, attribute);
  }
  for (const auto& [name, tensor] : saved.c.inputs) {
    figures["inputs"][name] = {{"dtype", name_of(tensor.dtype())},
                               {"shape", json_of(tensor.shape())}};
  }
  if (const auto& recipe = saved.c.recipe) {
    figures["dtype"] = name_of(saved.c.dtype);
    figures["sizes"] = recipe->sizes;
    figures["choices"] = recipe->choices;
  }
  return figures;
}

std::string plain(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_number_float()) return fmt::format("{:.15g}", value.get<double>());
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> parts;
  for (const auto& [key, part] : value.items()) {
    const std::string text =
        part.is_number_float() ? fmt::format("{:.2f}", part.get<double>()) : plain(part);
    parts.push_back(value.is_array() ? text : fmt::format("{} {}", key, text));
  }
  const std::string separator = value.is_array() ? "\n" + std::string(kKeyWidth, ' ') : ", ";
  return parts.empty() ? "nothing" : fmt::format("{}", fmt::join(parts, separator));
}

struct InspectFlags {
  std::string file;
  bool json = false;
};

void declare(Flags& flags, InspectFlags& to) {
  flags.text({"file", "FILE", "Matrix Market, an edge list, .smtx, .npy or .npz", true}, to.file);
  flags.toggle("--json", to.json, "Print JSON");
}

Status inspect(const Registry& registry, const InspectFlags& flags) {
  const auto contents = harness::read_pattern_or_case(flags.file, registry);
  if (const auto* saved = std::get_if<harness::SavedCase>(&contents)) {
    print(flags.json ? case_figures(*saved).dump(1) + "\n"
                     : "a case of " + saved->op->name + "\n" + describe(saved->c));
    return Status::held;
  }
  const Json figures = pattern_figures(std::get<harness::Pattern>(contents));
  if (flags.json) {
    print(figures.dump(1) + "\n");
    return Status::held;
  }
  for (const auto& [key, value] : figures.items()) {
    print(fmt::format("{:<{}}{}\n", key, kKeyWidth, plain(value)));
  }
  return Status::held;
}

}  // namespace

Command inspect_command() {
  return make_command(
      {"inspect", "Show what a data file is read as", {"backcheck inspect edges.csv.gz --json"}},
      declare, inspect);
}

}  // namespace backcheck::cli
