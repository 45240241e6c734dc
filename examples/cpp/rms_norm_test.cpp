// An operator that backcheck does not have, and a test of a kernel for its gradients.
#include <cmath>

#include <backcheck/gtest.hpp>

constexpr double kEpsilon = 1e-5;

void rms_norm(backcheck::Operands& t) {
  const std::int64_t width = t.size("D");
  for (std::int64_t n = 0; n < t.size("N"); ++n) {
    backcheck::Real squares = 0;
    for (std::int64_t d = 0; d < width; ++d) squares += t("x", n, d) * t("x", n, d);
    const backcheck::Real scale = 1 / sqrt(squares / static_cast<double>(width) + kEpsilon);
    for (std::int64_t d = 0; d < width; ++d) t("y", n, d) = t("x", n, d) * scale * t("w", d);
  }
}

/// The kernel under test, as a framework would have it. It adds to w_grad.
void rms_norm_backward(const float* x, const float* w, const float* y_grad, float* x_grad,
                       float* w_grad, std::int64_t rows, std::int64_t width) {
  const auto count = static_cast<float>(width);
  for (std::int64_t n = 0; n < rows; ++n, x += width, y_grad += width, x_grad += width) {
    float squares = 0;
    float dot = 0;
    for (std::int64_t d = 0; d < width; ++d) {
      squares += x[d] * x[d];
      dot += x[d] * w[d] * y_grad[d];
    }
    const float scale = 1 / std::sqrt(squares / count + static_cast<float>(kEpsilon));
    for (std::int64_t d = 0; d < width; ++d) {
      x_grad[d] = scale * (w[d] * y_grad[d] - x[d] * scale * scale * dot / count);
      w_grad[d] += y_grad[d] * x[d] * scale;
    }
  }
}

TEST(RmsNorm, GradientsAreRight) {
  const auto run = [](const backcheck::Arguments& call) {
    rms_norm_backward(call.input<float>("x"), call.input<float>("w"), call.input<float>("y_grad"),
                      call.output<float>("x_grad"), call.output<float>("w_grad"),
                      call.shape("x")[0], call.shape("x")[1]);
  };
  BACKCHECK_EXPECT_VERIFIED({"rms_norm", "x: [N, D], w: [D] -> y: [N, D]", rms_norm},
                            {.op = "rms_norm_grad",
                             .run = run,
                             .dtypes = "float32",
                             .habits = "zeroed_outputs, requires=x_grad, requires=w_grad"});
}
