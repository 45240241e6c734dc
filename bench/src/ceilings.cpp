#include "ceilings.hpp"

#include <backcheck/reports/render.hpp>

#include "contender.hpp"

namespace backcheck::bench {
namespace {

constexpr int kSamples = 7;

}  // namespace

double copy_gb_per_s(Device& device, DeviceKind kind) {
  const std::size_t bytes = std::size_t{1} << (kind == DeviceKind::cuda ? 30 : 26);
  const DeviceMemory memory = device.allocate(2 * bytes);
  device.fill(memory.get(), std::byte{0x5a}, 2 * bytes);
  std::vector<double> samples(kSamples);
  for (double& sample : samples) {
    sample = device.time([&] { device.copy(memory.get(), memory.get() + bytes, bytes); });
  }
  return 2e-3 * static_cast<double>(bytes) / reports::quantile(samples, 0.5);
}

std::optional<double> gemm_tflops(const Registry& registry, Device& device, DType dtype) {
  const Operator& op = registry.find_operator("addmm");
  const Problem problem = plain_product(dtype);
  const Resident resident(device, problem);
  SampleJudge judge(op, problem, resident.sampled_cases());
  Contender contender(device, problem, resident, registry.find_implementation(op, "cublas"));
  contender.verify(judge);
  for (int i = 0; i < kSamples; ++i) {
    if (!contender.time_once()) return std::nullopt;
  }
  return 1e-6 * problem.floor_flops / reports::quantile(contender.timing().samples_us, 0.5);
}

}  // namespace backcheck::bench
