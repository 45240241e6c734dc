#include <cmath>

#include "variants/calculator.hpp"

namespace backcheck::selftest {

void plain_cvm(const Case& c, Calculator& calculator, Tensors& outputs) {
  if (!c.attributes.flag_or("use_cvm", true)) return;
  const Tensor& x = c.input("x");
  const auto logarithm = [&](std::int64_t at) {
    const double count = calculator.rounded(static_cast<double>(x.get(at)));
    return calculator.intermediate(
        calculator.rounded(calculator.grouping() == Grouping::pulled_out
                               ? std::log1p(count)
                               : std::log(calculator.intermediate(calculator.add(count, 1)))));
  };
  for (std::int64_t at = 0; at < x.size(); at += x.shape()[1]) {
    outputs.at("out").set(at, logarithm(at));
    outputs.at("out").set(at + 1, calculator.add(logarithm(at + 1), -logarithm(at)));
  }
}

}  // namespace backcheck::selftest
