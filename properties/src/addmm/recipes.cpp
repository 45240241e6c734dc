// addmm at working sizes.
#include "addmm/recipes.hpp"

#include <algorithm>

#include "addmm/family.hpp"

namespace backcheck::properties::addmm {
namespace {

double draw_scalar(Draw& draw, const Where& where, std::string_view name) {
  const auto usual =
      draw.weighted<double>({{40, 1}, {20, 2}, {12, -1}, {12, 0.5}, {8, 3}, {5, -0.25}, {3, 0}});
  return where.draw_real(draw, name).value_or(usual);
}

void draw_call(Pass pass, Draw& draw, const Where& where, Case& c) {
  for (const char* scalar : {"alpha", "beta"})
    c.attributes.set(scalar, draw_scalar(draw, where, scalar));
  if (draw.percent(40)) c.recipe.value().choices["input"] = "row";
  c.outputs = {"out"};
  if (pass == Pass::backward) c.outputs = draw_outputs(draw, {"input_grad", "x_grad", "y_grad"});
}

Cost cost(Pass pass, const Case& c) {
  const double batch = size_in(c, "batch");
  const double m = size_in(c, "rows");
  const double k = size_in(c, "inner");
  const double n = size_in(c, "cols");
  return {batch * std::max({m * k, k * n, m * n}), batch * m * k * n,
          pass == Pass::forward ? k : batch * std::max(m, n)};
}

std::vector<Case> for_tuned_kernels(Pass pass, DType dtype) {
  using Names = std::vector<std::string>;
  std::vector<Case> cases;
  const auto add = [&](std::int64_t rows, std::int64_t inner, std::int64_t cols,
                       const Names& outputs, std::int64_t batch = 1) {
    cases.push_back(
        recipe_case(dtype, {{"batch", batch}, {"rows", rows}, {"inner", inner}, {"cols", cols}},
                    {{"members", "y"}}, {{"alpha", 2.0}, {"beta", 1.0}}, outputs));
  };
  const Names all = pass == Pass::forward ? Names{"out"} : Names{"input_grad", "x_grad", "y_grad"};
  // Each tile of the tall pass, and in 16 bits each least unit.
  for (const std::int64_t inner : {24, 56, 120}) {
    for (const std::int64_t cols : {24, 56, 120}) {
      for (const std::int64_t more : {0, 4, 1}) {
        if (more == 0 || size_of(dtype) == 2) add(70'001, inner + more, cols - more, all);
      }
    }
  }
  add(40'001, 50, 22, all);
  add(40'001, 121, 120, all);
  cases.back().attributes.set("beta", 0.0);
  for (const std::int64_t cols : {1024, 1027}) add(4096, 771, cols, all);  // on padded copies
  if (pass == Pass::forward) {
    add(128, 12'808, 128, all);  // a sum that cuBLASLt would split unevenly
    return cases;
  }
  add(12'808, 128, 128, {"y_grad"});
  add(12'808, 47, 40, {"input_grad", "x_grad"});
  // The bias's gradient before the products, beside them, and within one.
  for (const Names& outputs : {all, Names{"input_grad", "x_grad"}, Names{"input_grad"}}) {
    add(4096, 256, 512, outputs);
  }
  for (const Names& outputs : {all, Names{"input_grad", "x_grad"}}) add(65'536, 256, 512, outputs);
  add(268'240, 384, 96, all);
  // Slabs, narrow and wide, across K, N and both.
  for (const Names& outputs : {all, Names{"input_grad", "y_grad"}}) {
    add(301, 200, 301, outputs);
    add(1001, 300, 450, outputs);
    add(20'001, 602, 47, outputs);
    add(20'001, 301, 40, outputs);
    for (const std::int64_t inner : {24, 47, 56}) add(9001, inner, 1100, outputs);
  }
  add(1024, 1024, 8, all, 10);  // a sum over members, in several rounds
  return cases;
}

}  // namespace

WorkingSizes working_sizes(Pass pass) {
  constexpr double kUsual = 0x1p33;
  // A long sum beside a small result is where libraries split it. Each size is one of some product.
  const int long_forward_sums = pass == Pass::forward ? 5 : 1;
  const int long_backward_sums = pass == Pass::forward ? 1 : 3;
  return {.extents = {{"batch"}, {"rows"}, {"inner"}, {"cols"}},
          .choices = {Setting::one_of("input", {"row", "scalar", "column", "matrix", "whole"}),
                      Setting::one_of("members", {"both", "x", "y", "crossed", "nested"}),
                      values_choice()},
          .aims = {{5, {{1, 1}, {129, 1 << 17}, {17, 1 << 13}, {17, 1 << 13}}, kUsual},
                   {4, {{2, 512}, {8, 2048}, {8, 2048}, {8, 2048}}, kUsual},
                   {1, {{512, 1 << 17}, {1, 32}, {1, 32}, {1, 32}}, kUsual},
                   {1, {{2, 16}, {1, 8192}, {1, 8192}, {1, 8192}}, kUsual},
                   {1, {{1, 1}, {1024, 1 << 14}, {1024, 1 << 13}, {1024, 1 << 13}}, 0x1p36},
                   {1, {{1, 1}, {1 << 16, 1 << 22}, {1, 512}, {1, 2}}, kUsual},
                   {long_forward_sums, {{1, 1}, {1, 256}, {2048, 1 << 20}, {1, 256}}, kUsual},
                   {long_forward_sums, {{1, 1}, {2, 32}, {2048, 1 << 15}, {2, 1 << 13}}, kUsual},
                   // A layer that decodes a few tokens.
                   {2 * long_forward_sums,
                    {{1, 1}, {2, 8}, {2048, 1 << 14}, {2, 1 << 13}},
                    kUsual,
                    {{"input", "row"}}},
                   {long_backward_sums, {{1, 1}, {4096, 1 << 21}, {1, 256}, {1, 256}}, kUsual},
                   {long_backward_sums, {{1, 1}, {512, 1 << 18}, {17, 160}, {17, 160}}, kUsual},
                   {long_backward_sums, {{1, 1}, {1, 256}, {1, 256}, {2048, 1 << 20}}, kUsual}},
          .draw = std::bind_front(draw_call, pass),
          .cost = std::bind_front(cost, pass),
          .make = std::bind_front(make, pass),
          .for_tuned_kernels = std::bind_front(for_tuned_kernels, pass)};
}

}  // namespace backcheck::properties::addmm
