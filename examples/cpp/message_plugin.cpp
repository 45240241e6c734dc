// A plugin with a fault and its repair: x's gradient when messages are copies of x.
#include <backcheck/kernel.hpp>

template <bool kIsRepaired>
void copy_grad(const backcheck::Arguments& call) {
  const bool is_mean = call.text("reduce_op") == "mean";
  if (call.text("message_op") != "copy" || (!is_mean && call.text("reduce_op") != "sum")) {
    throw backcheck::Unsupported("only the sum or the mean of copies");
  }
  const auto* src = call.input<std::int64_t>("src_index");
  const auto* dst = call.input<std::int64_t>("dst_index");
  const auto* count = call.input<std::int32_t>("dst_count");
  const auto* out_grad = call.input<float>("out_grad");
  auto* x_grad = call.output<float>("x_grad");
  const std::int64_t edges = call.elements("src_index");
  const std::int64_t width = edges == 0 ? 0 : call.elements("x") / call.shape("x")[0];
  for (std::int64_t k = 0; k < edges; ++k) {
    // The fault: a count that is kept in a byte.
    const int degree = !is_mean ? 1 : kIsRepaired ? count[dst[k]] : count[dst[k]] % 256;
    for (std::int64_t f = 0; f < width; ++f) {
      x_grad[src[k] * width + f] += out_grad[dst[k] * width + f] / static_cast<float>(degree);
    }
  }
}

BACKCHECK_PLUGIN({.op = "send_ue_recv_grad",
                  .name = "faulty",
                  .run = copy_grad<false>,
                  .dtypes = "float32",
                  .habits = "zeroed_outputs"},
                 {.op = "send_ue_recv_grad",
                  .name = "repaired",
                  .run = copy_grad<true>,
                  .dtypes = "float32",
                  .habits = "zeroed_outputs"})
