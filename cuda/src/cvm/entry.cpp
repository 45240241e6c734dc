#include <array>

#include <backcheck/cuda/cvm.hpp>

#include "common/carver.hpp"
#include "common/status.hpp"
#include "cvm/pointers.hpp"
#include "cvm/row_copy.hpp"
#include "segments/index_range.hpp"

namespace backcheck::gpu {

void cvm(const CvmArgs& args, cudaStream_t stream) {
  check(args);
  require_pointers(args);
  check_nothing_is_pending();
  if (args.out.shape.elements() > 0) launch_cvm(args, row_copy(args), stream);
}

void cvm_grad(const CvmGradArgs& args, cudaStream_t stream) {
  check(args);
  require_pointers(args);
  check_nothing_is_pending();
  if (args.x_grad.shape.elements() > 0) {
    launch_cvm_grad(args, row_copy(args), stream);
  } else if (args.lod) {
    assert_in_range(std::array{lod_range(*args.lod, args.x_grad.shape[0])}, stream);
  }
}

void validate(const CvmGradArgs& args, DeviceBytes scratch, cudaStream_t stream) {
  check(args);
  detail::require_data("lod", args.lod);
  Carver memory(scratch);
  auto* slot = memory.take<unsigned long long>(1);
  memory.require_fit("scratch");
  check_nothing_is_pending();
  if (!args.lod) return;
  require_in_range(std::array{lod_range(*args.lod, args.x_grad.shape[0])}, slot, stream);
}

}  // namespace backcheck::gpu
