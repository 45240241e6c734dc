// THOR at working sizes.
#include "thor/recipes.hpp"

#include "thor/blocking.hpp"

namespace backcheck::properties::thor {
namespace {

void draw_call(Pass pass, Draw& draw, const Where& /*where*/, Case& c) {
  c.outputs = {"out"};
  if (pass == Pass::forward) return;
  c.outputs = draw_outputs(draw, {"gradient_grad", "matrix_a_grad", "matrix_g_grad"});
}

Cost cost(Pass pass, const Case& c) {
  const auto& sizes = c.recipe.value().sizes;
  const Blocking rows{sizes.at("rows"), sizes.at("split_dim")};
  const Blocking cols{sizes.at("cols"), sizes.at("split_dim")};
  const auto h = static_cast<double>(rows.side());
  const auto w = static_cast<double>(cols.side());
  const auto blocks = static_cast<double>(rows.blocks() * cols.blocks());
  return {std::max({blocks * h * w, blocks * w * w, static_cast<double>(rows.blocks()) * h * h}),
          blocks * h * w * std::max(h, w),
          pass == Pass::forward ? h * w : std::max(size_in(c, "cols") * w, h * std::max(h, w))};
}

/// Each size of tile, with whole packets and without.
std::vector<Case> for_tuned_kernels(Pass pass, DType dtype) {
  std::vector<Case> cases;
  std::vector<std::string> outputs{"gradient_grad", "matrix_a_grad", "matrix_g_grad"};
  if (pass == Pass::forward) outputs = {"out"};
  for (const std::int64_t side : {4, 16, 32, 64, 127, 128, 256}) {
    for (const std::int64_t blocks : {2, 23}) {
      const std::int64_t size = side * blocks;
      cases.push_back(recipe_case(dtype, {{"split_dim", side}, {"rows", size}, {"cols", size}}, {},
                                  {}, outputs));
    }
  }
  return cases;
}

}  // namespace

WorkingSizes working_sizes(Pass pass) {
  constexpr double kUsual = 0x1p32;
  // matrix_a's gradient sums over a whole row of blocks, which libraries split if there are few.
  const int long_sums = pass == Pass::forward ? 1 : 5;
  return {.extents = {{"split_dim"}, {"rows"}, {"cols"}},
          // No other values keep a product of two factors within bfloat16's 8 bits.
          .choices = {Setting::one_of("matrix_g", {"rank 4", "rank 3"}), values_choice(2)},
          .aims = {{4, {{128, 128}, {129, 1 << 14}, {129, 1 << 14}}, 2 * kUsual},
                   {5, {{17, 127}, {129, 1 << 13}, {129, 1 << 13}}, kUsual},
                   {2, {{1, 16}, {129, 1 << 13}, {129, 1 << 13}}, kUsual},
                   {4, {{129, 1024}, {129, 1 << 13}, {129, 1 << 13}}, kUsual},
                   {1, {{1024, 8192}, {1, 1 << 12}, {1, 1 << 12}}, 2 * kUsual},
                   {2, {{16, 256}, {4096, 1 << 19}, {1, 256}}, kUsual},
                   {long_sums, {{128, 128}, {128, 128}, {4096, 1 << 17}}, kUsual},
                   {long_sums, {{128, 128}, {16, 256}, {4096, 1 << 17}}, kUsual},
                   {long_sums, {{8, 256}, {8, 256}, {4096, 1 << 17}}, kUsual}},
          .draw = std::bind_front(draw_call, pass),
          .cost = std::bind_front(cost, pass),
          .make = std::bind_front(make, pass),
          .for_tuned_kernels = std::bind_front(for_tuned_kernels, pass)};
}

}  // namespace backcheck::properties::thor
