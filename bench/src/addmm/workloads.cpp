#include <algorithm>
#include <cmath>

#include "large/cases.hpp"

namespace backcheck::bench {
namespace {

struct Sizes {
  std::int64_t m;
  std::int64_t k;
  std::int64_t n;

  std::string name() const {
    return std::to_string(m) + "x" + std::to_string(k) + "x" + std::to_string(n);
  }
};

/// The case on these rows, inner positions and columns. Right for the outputs that sum over a side
/// which is kept whole.
Sample sample_of(const Problem& problem, const Sizes& sizes, const Positions& rows,
                 const Positions& inner, const Positions& cols,
                 const std::vector<std::string>& outputs) {
  Sample sample{{problem.dtype, {}, problem.attributes, outputs}, {}, {}};
  sample.inputs["input"] = Slice::rows({sizes.n}, cols);
  sample.inputs["x"] = Slice::block(sizes.k, rows, inner);
  sample.inputs["y"] = Slice::block(sizes.n, inner, cols);
  if (outputs.front() == "out") {
    sample.outputs["out"] = {Slice::block(sizes.n, rows, cols)};
    return sample;
  }
  sample.inputs["out_grad"] = Slice::block(sizes.n, rows, cols);
  for (const std::string& output : outputs) {
    sample.outputs[output] = {sample.inputs.at(output.substr(0, output.rfind('_')))};
  }
  return sample;
}

/// The longer the sums, the fewer elements are judged.
Positions some_for(std::int64_t size, std::int64_t terms) {
  constexpr double kBudget = 4e6;
  const auto count = static_cast<std::int64_t>(std::sqrt(kBudget / static_cast<double>(terms)));
  return some_positions(size, std::clamp<std::int64_t>(count, 2, 128));
}

Problem make_problem(const Sizes& sizes, DType dtype, bool is_backward, ValueClass values) {
  const auto [m, k, n] = sizes;
  Problem problem{dtype, {{"alpha", 1.0}, {"beta", 1.0}}};
  problem.add_values("input", {n}, values);
  problem.add_values("x", {m, k}, values);
  problem.add_values("y", {k, n}, values);
  if (is_backward) {
    problem.add_values("out_grad", {m, n}, values);
    problem.outputs = {
        {"input_grad", {dtype, {n}}}, {"x_grad", {dtype, {m, k}}}, {"y_grad", {dtype, {k, n}}}};
    problem.samples.push_back(
        sample_of(problem, sizes, some_for(m, n), some_for(k, n), all_positions(n), {"x_grad"}));
    problem.samples.push_back(sample_of(problem, sizes, all_positions(m), some_for(k, m),
                                        some_for(n, m), {"input_grad", "y_grad"}));
    problem.ablation = {"cublas", "its two GEMMs", "input_grad"};
  } else {
    problem.outputs = {{"out", {dtype, {m, n}}}};
    problem.samples.push_back(
        sample_of(problem, sizes, some_for(m, k), all_positions(k), some_for(n, k), {"out"}));
  }
  problem.sizes = {{"rows", m}, {"inner", k}, {"cols", n}};
  problem.floor_bytes = problem.bytes_without({});
  problem.floor_flops = (is_backward ? 4.0 : 2.0) * static_cast<double>(m * k * n);
  problem.has_python_peers = values == ValueClass::normal;
  return problem;
}

}  // namespace

Problem plain_product(DType dtype) {
  constexpr std::int64_t kSide = 4096;
  Problem problem = make_problem({kSide, kSide, kSide}, dtype, false, ValueClass::normal);
  problem.attributes.set("beta", 0.0);
  problem.samples.front().c.attributes = problem.attributes;
  return problem;
}

std::vector<Workload> addmm_workloads(const Options& options, DeviceKind device) {
  using enum DType;
  std::vector<Workload> all;
  const auto add = [&](const char* suite, const std::vector<Sizes>& shapes,
                       const std::vector<DType>& usual, ValueClass values,
                       const std::string& prefix = "") {
    for (const bool is_backward : {true, false}) {
      for (const DType dtype : chosen_types(options, usual)) {
        for (const Sizes& sizes : shapes) {
          all.push_back({is_backward ? "addmm_grad" : "addmm", suite, prefix + sizes.name(), dtype,
                         [=] { return make_problem(sizes, dtype, is_backward, values); }});
        }
      }
    }
  };
  for (const auto& [op, name, dtype, row] : options.drawn) {
    if (op != "addmm") continue;
    add("drawn", {{row.integer("m"), row.integer("k"), row.integer("n")}}, {dtype},
        ValueClass::normal, name + "-");
  }
  if (device == DeviceKind::cpu) {
    add("small", {{300, 24, 40}}, {float32}, ValueClass::normal);
    return all;
  }
  const std::vector<Sizes> tall{{262'144, 128, 128}, {1'048'576, 64, 64}};
  add("wide", {{8192, 4096, 4096}, {16'384, 768, 3072}}, {float32, float16, bfloat16},
      ValueClass::normal);
  add("tall", tall, {float32, float16, bfloat16}, ValueClass::normal);
  // On normal values a sum this long is judged only weakly.
  add("exact", tall, {float32, float16}, ValueClass::small_integers);
  add("huge", {{1'048'579, 16, 2056}, {16'777'227, 128, 128}}, {bfloat16},
      ValueClass::small_integers);
  return all;
}

std::vector<LargeCase> addmm_large_cases() {
  std::vector<LargeCase> all;
  const auto add = [&](Tier tier, const Sizes& sizes, bool is_backward) {
    all.push_back({is_backward ? "addmm_grad" : "addmm", tier, sizes.name(), [=](DType dtype) {
                     Problem problem =
                         make_problem(sizes, dtype, is_backward, ValueClass::small_integers);
                     // Sums along so long a side would not be exact, and would fill the host.
                     std::erase_if(problem.samples, [](const Sample& sample) {
                       return sample.inputs.at("x").shape[0] == kLongSide ||
                              sample.inputs.at("y").shape[1] == kLongSide;
                     });
                     return problem;
                   }});
  };
  for (const bool is_backward : {false, true}) {
    add(Tier::offsets, {kManyRows, 16, kWide}, is_backward);
    add(Tier::offsets, {kManyRows, kWide, 16}, is_backward);
    add(Tier::offsets, {16, kWide, kManyRows}, is_backward);
    add(Tier::grid, {kLongSide, 2, 2}, is_backward);
    add(Tier::grid, {2, 2, kLongSide}, is_backward);
  }
  add(Tier::long_sum, {8, kLongSum, 8}, false);
  add(Tier::long_sum, {kLongSum, 8, 8}, true);
  add(Tier::long_sum, {8, 8, kLongSum}, true);
  return all;
}

}  // namespace backcheck::bench
