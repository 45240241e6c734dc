// Faults of addmm and addmm_grad.
#include <csignal>
#include <mutex>

#include <backcheck/core/detail/checks.hpp>

#include "faults/planter.hpp"

namespace backcheck::selftest {
namespace {

constexpr const char* kForward = "addmm";
constexpr const char* kBackward = "addmm_grad";

void leaves_out_the_cotangent(Case& c) {
  change(c.inputs.at("out_grad"), [](auto, Wide) { return 1; });
}

void swaps_the_scalars(Case& c) {
  const double beta = c.attributes.real_or("beta", 1);
  if (c.attributes.real_or("alpha", 1) != 0 && beta != 0) c.attributes.set("alpha", beta);
}

void skips_the_batch_sum(Case& c) {
  if (c.input("input").shape().rank() != 2) return;
  Tensor& out_grad = c.inputs.at("out_grad");
  const std::int64_t member = out_grad.shape().end()[-2] * out_grad.shape().end()[-1];
  change(out_grad, [&](auto i, Wide v) { return i < member ? v : 0; });
}

/// Only y is stretched by its axes. Where x is short of members too, they are taken in turn.
void stretches_one_side(Case& c) {
  Tensor x = c.input("x");
  const Shape x_members = members_of(x.shape());
  const Shape y_members = members_of(c.input("y").shape());
  const Shape batch = detail::broadcast(x_members, y_members).value_or(Shape());
  if (std::max(x_members.elements(), y_members.elements()) >= batch.elements()) return;
  Positions sizes(batch.begin(), batch.end());
  sizes.insert(sizes.end(), x.shape().end() - 2, x.shape().end());
  Positions sources = all_positions(Shape(sizes).elements());
  for (std::int64_t& source : sources) source %= x.size();
  c.inputs.at("x") = x.gather(sources, Shape(sizes));
}

void stops_at_the_grids_end(const Case& /*c*/, Tensor& x_grad) {
  constexpr std::int64_t kGridEnd = 65'535;
  const std::int64_t rows = x_grad.shape().end()[-2];
  const std::int64_t cols = x_grad.shape().end()[-1];
  if (rows > kGridEnd)
    change(x_grad, [&](auto i, Wide v) { return i / cols % rows < kGridEnd ? v : 0; });
}

void returns_before_scaling(Case& c) {
  if (c.input("x").shape().end()[-1] == 0 && c.attributes.real_or("beta", 1) != 0) {
    c.attributes.set("beta", 1.0);
  }
}

void rounds_alpha(Case& c) {
  c.attributes.set("alpha",
                   static_cast<double>(round_to(c.dtype, c.attributes.real_or("alpha", 1))));
}

void multiplies_by_0(const Case& c, Tensor& out) {
  if (c.attributes.real_or("beta", 1) != 0) return;
  const Tensor& input = c.input("input");
  const Positions sources = sources_of(input.shape(), out.shape());
  change(out, [&](auto i, Wide v) { return v + 0 * input.get(sources[i]); });
}

void ignores_strides(Call& call, const Kernel& correct) {
  call.inputs.at("out_grad").strides = {};
  correct(call);
}

void writes_an_absent_gradient(Call& call, const Kernel& correct) {
  if (!call.output("input_grad") && call.attributes.real_or("beta", 1) == 0) {
    static_cast<void>(std::raise(SIGSEGV));
  }
  correct(call);
}

void caches_the_weights(Call& call, const Kernel& correct) {
  static std::mutex mutex;
  static const void* address = nullptr;
  static Shape x_shape;
  static Tensor packed;
  const std::scoped_lock lock(mutex);
  TensorView& y = call.inputs.at("y");
  if (address != y.data || x_shape != call.input("x").shape ||
      packed.spec() != TensorSpec{y.dtype, y.shape}) {
    address = y.data;
    x_shape = call.input("x").shape;
    packed = copy_of(y);
  }
  y = packed.view();
  correct(call);
}

}  // namespace

void plant_in_addmm(Planter& p) {
  p.in_inputs({1, kBackward, "leaves-out-the-cotangent", "input_grad takes out_grad to be 1"},
              leaves_out_the_cotangent, "input_grad");
  p.in_inputs({5, kBackward, "swaps-the-scalars", "y_grad is scaled by beta"}, swaps_the_scalars,
              "y_grad");
  p.in_inputs({10, kBackward, "skips-the-batch-sum", "a 2-D input gets one member's gradient"},
              skips_the_batch_sum, "input_grad");
  p.in_inputs({11, kForward, "stretches-one-side", "x and y cannot both be stretched"},
              stretches_one_side);
  p.in_output({16, kBackward, "has-a-block-a-row", "rows of x_grad past 65,535 stay 0"},
              stops_at_the_grids_end, "x_grad");
  p.in_inputs({17, kForward, "returns-before-scaling", "with K = 0, beta is not applied"},
              returns_before_scaling);
  p.in_inputs({40, kBackward, "rounds-alpha", "alpha is rounded to the storage type"},
              rounds_alpha);
  p.in_arithmetic({41, kBackward, "runs-as-tf32", "float32 runs on TF32 tensor cores (emulated)"},
                  "tf32");
  p.in_output({48, kForward, "multiplies-by-0", "input is read although beta is 0"},
              multiplies_by_0, "out");
  p.in_layout({54, kBackward, "ignores-strides", "out_grad is read as if it were row-major"},
              ignores_strides);
  p.in_conduct({63, kBackward, "writes-an-absent-gradient",
                "with beta = 0, input_grad is cleared through a null pointer"},
               writes_an_absent_gradient);
  p.in_conduct({65, kForward, "caches-the-weights", "y is remembered by address and shape"},
               caches_the_weights);
}

}  // namespace backcheck::selftest
