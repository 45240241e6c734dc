// Faults of update_thor_gradient and its gradient.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "faults/planter.hpp"
#include "thor/blocking.hpp"

namespace backcheck::selftest {
namespace {

using properties::thor::Blocking;

constexpr const char* kForward = "update_thor_gradient";
constexpr const char* kBackward = "update_thor_gradient_grad";

Blocking blocking(const Call& call, int axis) {
  return {call.input("gradient").shape[axis],
          call.attributes.integer_if_present("split_dim").value_or(1)};
}

void misses_a_transpose(Case& c) {
  Tensor& a = c.inputs.at("matrix_a");
  const std::int64_t side = a.shape()[1];
  Positions sources = all_positions(a.size());
  for (std::int64_t& i : sources) i += (i % side - i / side % side) * (side - 1);
  a = a.gather(sources, a.shape());
}

/// The padding of the factor is 0, and that of the staged gradient is whatever was there.
void pads_with_old_data(Call& call, const Kernel& correct) {
  correct(call);
  const Blocking rows = blocking(call, 0);
  if (!rows.is_padded()) return;
  const Wide old =
      copy_of({call.scratch.workspace.data(), call.input("gradient").dtype, {}}).get(0);
  const std::int64_t last_block = (rows.size - rows.rest()) * blocking(call, 1).size;
  edit_outputs(call, [&](Tensors& outputs) {
    change(outputs.at("out"), [&](auto i, Wide v) { return i < last_block ? v : v + 0 * old; });
  });
}

/// With one block across, the padded result has the output's own layout, so it is not cut back.
void writes_the_padding(Call& call, const Kernel& correct) {
  correct(call);
  if (!blocking(call, 0).is_padded() || blocking(call, 1).blocks() != 1) return;
  const std::span<std::byte> out = bytes_of(call.outputs.at("out"));
  std::fill_n(out.data() + out.size(), size_of(call.input("gradient").dtype), std::byte{0});
}

/// Block (i, j) gets the factor at `source(i, j)`.
void move_blocks(Case& c, const std::function<std::int64_t(std::int64_t, std::int64_t)>& source) {
  const Blocking cols = blocking(Call::reading(c), 1);
  Tensor& g = c.inputs.at("matrix_g");
  const std::int64_t block = cols.side() * cols.side();
  Positions sources = all_positions(g.size());
  for (std::int64_t& at : sources) {
    const std::int64_t moved = source(at / block / cols.blocks(), at / block % cols.blocks());
    at = (moved * block + at % block) % g.size();
  }
  g = g.gather(sources, g.shape());
}

void takes_the_first_block_row(Case& c) {
  if (c.input("matrix_g").shape().rank() == 4) move_blocks(c, [](auto, auto j) { return j; });
}

void steps_by_block_rows(Case& c) {
  const std::int64_t down = blocking(Call::reading(c), 0).blocks();
  if (blocking(Call::reading(c), 1).blocks() < 2) return;
  move_blocks(c, [&](auto i, auto j) { return i * down + j; });
}

/// The first block of each row is one part of the sum, and the others are the second.
void joins_in_16_bits(Call& call, const Kernel& correct) {
  correct(call);
  const Blocking cols = blocking(call, 1);
  const auto view = call.output("matrix_a_grad");
  if (!view || size_of(view->dtype) > 2 || cols.blocks() < 2) return;
  call.outputs = {{"matrix_a_grad", *view}};
  Tensor whole = copy_of(*view);
  const auto part = [&](bool is_first) {
    Case c = case_of(call);
    change(c.inputs.at("out_grad"),
           [&](auto i, Wide v) { return (i % cols.size < cols.side()) == is_first ? v : 0; });
    run_on(c, call, correct);
    return copy_of(*view);
  };
  const Tensor first = part(true);
  const Tensor second = part(false);
  change(whole,
         [&](auto i, Wide v) { return std::isfinite(v) ? first.get(i) + second.get(i) : v; });
  std::ranges::copy(whole.bytes(), bytes_of(*view).begin());
}

/// Now and then a block's last warp is late, and the others read zeros for its row.
void misses_a_barrier(Call& call, const Kernel& correct) {
  static std::atomic<int> calls = 0;
  if (blocking(call, 0).side() <= 32 || ++calls % 8 != 0) return correct(call);
  Case c = case_of(call);
  const std::int64_t last_row = (blocking(call, 0).size - 1) * blocking(call, 1).size;
  change(c.inputs.at("gradient"), [&](auto i, Wide v) { return i < last_row ? v : 0; });
  run_on(c, call, correct);
}

}  // namespace

void plant_in_thor(Planter& p) {
  p.in_inputs({3, kBackward, "misses-a-transpose", "gradient_grad takes matrix_a as it lies"},
              misses_a_transpose, "gradient_grad");
  p.in_conduct({33, kForward, "pads-with-old-data", "a partial block is padded with the workspace"},
               pads_with_old_data);
  p.in_conduct({34, kForward, "writes-the-padding", "a narrow result is not cut back"},
               writes_the_padding);
  p.in_inputs(
      {37, kBackward, "takes-the-first-block-row", "matrix_g of rank 4 is not stepped by row"},
      takes_the_first_block_row);
  p.in_inputs({37, kForward, "steps-by-block-rows", "matrix_g is stepped by the wrong block count"},
              steps_by_block_rows);
  p.in_values({38, kBackward, "joins-in-16-bits", "parts of matrix_a_grad are rounded, then added"},
              joins_in_16_bits);
  p.in_conduct(
      {59, kForward, "misses-a-barrier", "one call in 8 reads a late warp's row (emulated)"},
      misses_a_barrier);
}

}  // namespace backcheck::selftest
