// The stand-in for a build without the CUDA Toolkit: it names the kinds that have no CPU kernel.
#include "faults/planter.hpp"

namespace backcheck::selftest {

void plant_on_gpu(Planter& planter) {
  planter.without_kernel(60, "work is put on the default stream");
  planter.without_kernel(61, "a size is read back to the host");
}

}  // namespace backcheck::selftest
