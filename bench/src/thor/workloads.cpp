#include <algorithm>

#include "large/cases.hpp"

namespace backcheck::bench {
namespace {

struct Sizes {
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t split = 128;

  std::string name() const { return std::to_string(rows) + "x" + std::to_string(cols); }
  std::int64_t block_rows() const { return (rows + split - 1) / split; }
  std::int64_t block_cols() const { return (cols + split - 1) / split; }
};

/// The positions in these blocks.
Positions within(const Positions& blocks, std::int64_t size, std::int64_t split) {
  Positions positions;
  for (const std::int64_t block : blocks) {
    for (std::int64_t i = block * split; i < std::min(size, (block + 1) * split); ++i) {
      positions.push_back(i);
    }
  }
  return positions;
}

/// Of these block rows and columns. `rows` are all of the former's, or a few rows of one.
Sample sample_of(const Problem& problem, const Sizes& sizes, const Positions& block_rows,
                 const Positions& rows, const Positions& block_cols,
                 const std::vector<std::string>& outputs) {
  const std::int64_t split = sizes.split;
  Sample sample{{problem.dtype, {}, problem.attributes, outputs}, {}, {}};
  sample.inputs["gradient"] = Slice::block(sizes.cols, rows, within(block_cols, sizes.cols, split));
  if (problem.values.contains("out_grad")) sample.inputs["out_grad"] = sample.inputs["gradient"];
  Positions blocks;
  for (const std::int64_t i : block_rows) {
    for (const std::int64_t j : block_cols) blocks.push_back(i * sizes.block_cols() + j);
  }
  sample.inputs["matrix_g"] = Slice::rows({0, split, split}, blocks);
  if (std::ssize(rows) >= split) {
    sample.inputs["matrix_a"] = Slice::rows({0, split, split}, block_rows);
  } else {
    Positions offsets = rows;
    for (std::int64_t& offset : offsets) offset %= split;
    sample.inputs["matrix_a"] =
        Slice::block(split, rows, offsets).reshaped({1, std::ssize(rows), std::ssize(rows)});
  }
  for (const std::string& output : outputs) {
    sample.outputs[output] = {
        sample.inputs.at(output == "out" ? "gradient" : output.substr(0, output.rfind('_')))};
  }
  return sample;
}

/// Both sides are at least a block.
Problem make_problem(const Sizes& sizes, DType dtype, bool is_backward) {
  const std::int64_t split = sizes.split;
  const std::int64_t bh = sizes.block_rows();
  const std::int64_t bw = sizes.block_cols();
  const Shape shape{sizes.rows, sizes.cols};
  Problem problem{dtype, {{"split_dim", split}}};
  problem.add_values("matrix_a", {bh, split, split});
  problem.add_values("gradient", shape);
  problem.add_values("matrix_g", {bh, bw, split, split});

  std::vector<std::string> by_block{"out"};
  if (is_backward) {
    problem.add_values("out_grad", shape);
    for (const std::string name : {"matrix_a", "gradient", "matrix_g"}) {
      problem.outputs[name + "_grad"] = {dtype, problem.values.at(name).shape};
    }
    by_block = {"gradient_grad", "matrix_g_grad"};
    const Positions last_block = within({bh - 1}, sizes.rows, split);
    problem.samples.push_back(sample_of(problem, sizes, {bh - 1},
                                        sorted_unique({last_block.front(), last_block.back()}),
                                        all_positions(bw), {"matrix_a_grad"}));
  } else {
    problem.outputs["out"] = {dtype, shape};
  }
  const Positions corners = some_positions(bh, 2);
  problem.samples.push_back(sample_of(problem, sizes, corners, within(corners, sizes.rows, split),
                                      some_positions(bw, 2), by_block));
  problem.sizes = {{"rows", sizes.rows}, {"cols", sizes.cols}};
  problem.has_python_peers = !is_backward;
  problem.floor_bytes = problem.bytes_without({});
  // The backward needs five products: its three results share one of their inner ones.
  problem.floor_flops = (is_backward ? 10.0 : 4.0) * static_cast<double>(shape.elements() * split);
  return problem;
}

}  // namespace

std::vector<Workload> thor_workloads(const Options& options, DeviceKind device) {
  using enum DType;
  std::vector<Workload> all;
  const auto add = [&](const char* suite, const std::vector<Sizes>& shapes,
                       const std::vector<DType>& usual, const std::string& prefix = "") {
    for (const bool is_backward : {false, true}) {
      for (const DType dtype : chosen_types(options, usual)) {
        for (const Sizes& sizes : shapes) {
          all.push_back({is_backward ? "update_thor_gradient_grad" : "update_thor_gradient", suite,
                         prefix + sizes.name(), dtype,
                         [=] { return make_problem(sizes, dtype, is_backward); }});
        }
      }
    }
  };
  for (const auto& [op, name, dtype, row] : options.drawn) {
    if (op != "update_thor_gradient") continue;
    add("drawn", {{row.integer("height"), row.integer("width"), row.integer("split_dim")}}, {dtype},
        name + "-");
  }
  if (device == DeviceKind::cpu) {
    add("small", {{133, 260}}, {float32});
    return all;
  }
  add("layers", {{512, 4608}, {1000, 2048}, {4096, 4096}, {4096, 11'008}},
      {float32, float16, bfloat16});
  add("huge", {{46'400, 46'408}}, {bfloat16});
  return all;
}

std::vector<LargeCase> thor_large_cases() {
  std::vector<LargeCase> all;
  const auto add = [&](Tier tier, const Sizes& sizes, bool is_backward) {
    all.push_back({is_backward ? "update_thor_gradient_grad" : "update_thor_gradient", tier,
                   sizes.name() + " by " + std::to_string(sizes.split), [=](DType dtype) {
                     return with_small_integers(make_problem(sizes, dtype, is_backward));
                   }});
  };
  for (const bool is_backward : {false, true}) {
    add(Tier::offsets, {46'400, 46'408}, is_backward);
    add(Tier::grid, {16 * 65'537 + 5, 16, 16}, is_backward);
    add(Tier::grid, {4, 4 * 65'537 + 1, 4}, is_backward);
  }
  // Only matrix_a_grad sums over a whole side.
  add(Tier::long_sum, {4, kLongSum / 4, 4}, true);
  return all;
}

}  // namespace backcheck::bench
