#include <algorithm>
#include <cmath>

#include "large/cases.hpp"

namespace backcheck::bench {
namespace {

struct Variant {
  std::int64_t elements;  ///< at least this many, of x
  std::int64_t width;
  bool use_cvm;
  bool has_lod;

  std::string name() const {
    return "w" + std::to_string(width) + (use_cvm ? "-cvm" : "") + (has_lod ? "-lod" : "");
  }
};

/// Sequences of 0 to 16 rows.
Positions make_lod(std::int64_t rows) {
  Draw draw(0, "lod");
  Positions lod{0};
  while (lod.back() < rows) lod.push_back(std::min(rows, lod.back() + draw.below(17)));
  return lod;
}

/// Scattered rows, and a stretch that is longer than a kernel's tile.
Positions choose_rows(std::int64_t rows) {
  constexpr std::int64_t kStretch = 2048;
  Positions chosen = some_positions(rows, 256);
  for (std::int64_t r = std::max<std::int64_t>(rows - kStretch, 0); r < rows; ++r)
    chosen.push_back(r);
  return sorted_unique(chosen);
}

void add_forward(const Shape& x, const Shape& out, const Positions& rows, Problem& problem) {
  problem.add_values("x", x);
  Tensor& counts = problem.values.at("x").pool;
  for (std::int64_t i = 0; i < counts.size(); ++i) counts.set(i, 100 * std::abs(counts.get(i)));
  problem.outputs["out"] = {problem.dtype, out};
  problem.samples.push_back({{problem.dtype, {}, problem.attributes, {"out"}},
                             {{"x", Slice::rows(x, rows)}},
                             {{"out", {Slice::rows(out, rows)}}}});
}

void add_backward(const Shape& x, const Shape& out, const Positions& rows, bool has_lod,
                  Problem& problem) {
  Shape cvm{x[0], 2};
  Positions sequences = rows;
  if (has_lod) {
    const Positions lod = make_lod(x[0]);
    cvm = {std::ssize(lod) - 1, 2};
    for (std::int64_t& row : sequences) row = std::ranges::upper_bound(lod, row) - lod.begin() - 1;
    problem.index_sets = {std::make_shared<const IndexSet>(
        IndexSet{"lod " + std::to_string(x[0]), {{"lod", Tensor::of_indices(DType::int64, lod)}}})};
  }
  problem.add_values("cvm", cvm);
  problem.add_values("out_grad", out);
  problem.outputs["x_grad"] = {problem.dtype, x};
  problem.samples.push_back(
      {{problem.dtype, {}, problem.attributes, {"x_grad"}},
       {{"cvm", Slice::rows(cvm, sequences)}, {"out_grad", Slice::rows(out, rows)}},
       {{"x_grad", {Slice::rows(x, rows)}}}});
}

Problem make_problem(const Variant& variant, DType dtype, bool is_backward) {
  const std::int64_t rows = (variant.elements + variant.width - 1) / variant.width;
  const Shape x{rows, variant.width};
  const Shape out{rows, variant.width - (variant.use_cvm ? 0 : 2)};
  Problem problem{dtype, {{"use_cvm", std::int64_t{variant.use_cvm}}}};
  is_backward ? add_backward(x, out, choose_rows(rows), variant.has_lod, problem)
              : add_forward(x, out, choose_rows(rows), problem);
  problem.sizes = {{"rows", rows}, {"cols", variant.width}};
  problem.floor_bytes = problem.bytes_without({});
  return problem;
}

}  // namespace

std::vector<Workload> cvm_workloads(const Options& options, DeviceKind device) {
  std::vector<Workload> all;
  const auto add = [&](const char* suite, std::int64_t bytes, const Positions& widths,
                       const std::vector<DType>& usual) {
    for (const bool is_backward : {true, false}) {
      for (const DType dtype : chosen_types(options, usual)) {
        for (const std::int64_t width : widths) {
          for (int mode = 0; mode < (is_backward ? 4 : 2); ++mode) {
            const Variant variant{bytes / static_cast<int>(size_of(dtype)), width, mode % 2 == 0,
                                  mode >= 2};
            all.push_back({is_backward ? "cvm_grad" : "cvm", suite, variant.name(), dtype,
                           [=] { return make_problem(variant, dtype, is_backward); }});
          }
        }
      }
    }
  };
  if (device == DeviceKind::cpu) {
    add("small", 1 << 18, {11}, {DType::float32});
    return all;
  }
  add("widths", 256 << 20, {11, 18, 66, 130}, {DType::float32, DType::float16});
  add("huge", std::int64_t{4200} << 20, {131}, {DType::float16});
  return all;
}

std::vector<LargeCase> cvm_large_cases() {
  std::vector<LargeCase> all;
  const auto add = [&](Tier tier, std::int64_t rows, std::int64_t width, bool use_cvm) {
    for (const bool is_backward : {false, true}) {
      const Variant variant{rows * width, width, use_cvm, is_backward && use_cvm};
      all.push_back({is_backward ? "cvm_grad" : "cvm", tier,
                     std::to_string(rows) + " rows, " + variant.name(),
                     [=](DType dtype) { return make_problem(variant, dtype, is_backward); }});
    }
  };
  for (const bool use_cvm : {true, false}) {
    add(Tier::offsets, kManyRows, kWide + 1, use_cvm);
    add(Tier::grid, kLongSide, 3, use_cvm);
  }
  return all;
}

}  // namespace backcheck::bench
