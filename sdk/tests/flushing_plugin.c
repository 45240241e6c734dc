/* Makes its thread flush subnormals when it is loaded, as a library linked with -ffast-math does.
 */
#include <float.h>
#include <stdio.h>

#include <backcheck/plugin.h>

#ifdef __SSE2__
#include <pmmintrin.h>

__attribute__((constructor)) static void start_flushing(void) {
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}
#endif

static int tells_its_mode(const BackcheckCall* call) {
  const volatile float least = FLT_MIN;
  snprintf(call->message, call->message_bytes, "subnormals are %s",
           least / 2 == 0 ? "flushed" : "kept");
  return BACKCHECK_DECLINED;
}

const BackcheckPlugin* backcheck_plugin(void) {
  static const BackcheckKernel kernel = {
      .op = "addmm", .name = "tells_its_mode", .device = kDLCPU, .run = tells_its_mode};
  static const BackcheckPlugin plugin = {BACKCHECK_ABI_VERSION, &kernel, 1};
  return &plugin;
}
