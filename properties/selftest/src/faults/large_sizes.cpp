// Faults that need two or three sizes past two tiles at once, as those of real kernels do.
#include "faults/planter.hpp"

namespace backcheck::selftest {
namespace {

constexpr std::int64_t kTwoTiles = 256;

std::int64_t rows_of(const Shape& shape) { return shape.end()[-2]; }
std::int64_t cols_of(const Shape& shape) { return shape.end()[-1]; }
bool is_large(const Shape& shape) {
  return rows_of(shape) > kTwoTiles && cols_of(shape) > kTwoTiles;
}

void loses_the_far_tiles(const Case& /*c*/, Tensor& matrices) {
  const Shape shape = matrices.shape();
  if (shape.rank() < 2 || !is_large(shape)) return;
  change(matrices, [&](auto i, Wide v) {
    const bool is_far =
        i % cols_of(shape) >= kTwoTiles && i / cols_of(shape) % rows_of(shape) >= kTwoTiles;
    return is_far ? 0 : v;
  });
}

void drop_last_rows(Tensor& matrices) {
  const Shape shape = matrices.shape();
  change(matrices, [&](auto i, Wide v) {
    return i / cols_of(shape) % rows_of(shape) < rows_of(shape) / 3 * 3 ? v : 0;
  });
}

void splits_the_rows_unevenly(Case& c) {
  if (is_large(c.input("y").shape()) && is_large(c.input("out_grad").shape())) {
    drop_last_rows(c.inputs.at("out_grad"));
  }
}

void splits_the_inner_axis_unevenly(Case& c) {
  if (is_large(c.input("y").shape()) && is_large(c.attributes.shape("x.shape"))) {
    drop_last_rows(c.inputs.at("y"));
  }
}

void sums_two_tiles_of_a_block_row(Case& c) {
  if (c.attributes.integer_if_present("split_dim") < kTwoTiles + 1) return;
  loses_the_far_tiles(c, c.inputs.at("gradient"));
}

}  // namespace

void plant_at_large_sizes(Planter& p) {
  for (const auto& [op, name, output] : {std::array{"addmm", "loses-the-far-tiles", "out"},
                                         {"send_ue_recv_grad", "loses-the-far-nodes", "x_grad"},
                                         {"cvm_grad", "loses-the-far-rows", "x_grad"}}) {
    p.in_output({67, op, name, "a tile that is past 256 both ways stays 0"}, loses_the_far_tiles,
                output);
  }
  p.in_inputs({67, "addmm_grad", "splits-the-rows-unevenly",
               "with M, K and N past 256, y_grad sums three equal parts and no rest"},
              splits_the_rows_unevenly, "y_grad");
  p.in_inputs({67, "matmul_csr_dense", "splits-the-inner-axis-unevenly",
               "with M, K and N past 256, out sums three equal parts and no rest"},
              splits_the_inner_axis_unevenly);
  p.in_inputs({67, "update_thor_gradient_grad", "sums-two-tiles",
               "with blocks, rows and columns past 256, matrix_a_grad loses the far terms"},
              sums_two_tiles_of_a_block_row, "matrix_a_grad");
}

}  // namespace backcheck::selftest
