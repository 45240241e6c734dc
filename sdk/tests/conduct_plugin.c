/* CVM's gradient in float32, right and with several kinds of misconduct. */
#define _POSIX_C_SOURCE 200809L

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <backcheck/plugin.h>

static int decline(const BackcheckCall* call, const char* why) {
  snprintf(call->message, call->message_bytes, "%s", why);
  return BACKCHECK_DECLINED;
}

static int uses_cvm(const BackcheckCall* call) {
  return backcheck_attribute(call, "use_cvm")->integer != 0;
}

static const DLTensor* x_grad_of(const BackcheckCall* call) {
  return backcheck_output(call, "x_grad");
}

static float at(const DLTensor* matrix, int64_t row, int64_t col) {
  return ((const float*)matrix->data)[row * matrix->strides[0] + col * matrix->strides[1]];
}

static int right(const BackcheckCall* call) {
  if (backcheck_input(call, "lod") != NULL) return decline(call, "no sequences");
  const DLTensor* cvm = backcheck_input(call, "cvm");
  const DLTensor* out_grad = backcheck_input(call, "out_grad");
  const DLTensor* x_grad = x_grad_of(call);
  const int64_t skipped = uses_cvm(call) ? 0 : 2;
  float* next = x_grad->data;
  for (int64_t row = 0; row < x_grad->shape[0]; ++row) {
    for (int64_t col = 0; col < x_grad->shape[1]; ++col) {
      *next++ = col < 2 ? at(cvm, row, col) : at(out_grad, row, col - skipped);
    }
  }
  return BACKCHECK_OK;
}

static int wrong_with_cvm(const BackcheckCall* call) {
  const int status = right(call);
  if (status == BACKCHECK_OK && uses_cvm(call) && x_grad_of(call)->shape[0] > 0) {
    *(float*)x_grad_of(call)->data = 12345;
  }
  return status;
}

static int crashes_on_three_rows(const BackcheckCall* call) {
  if (x_grad_of(call)->shape[0] >= 3) raise(SIGSEGV);
  return right(call);
}

static int wrong_in_two_ways(const BackcheckCall* call) {
  return uses_cvm(call) ? wrong_with_cvm(call) : crashes_on_three_rows(call);
}

static int hangs_on_three_rows(const BackcheckCall* call) {
  while (x_grad_of(call)->shape[0] >= 3) pause();
  return right(call);
}

static int wants_a_gibibyte(const BackcheckCall* call) {
  void* volatile memory = malloc((size_t)1 << 30);
  if (memory == NULL) {
    snprintf(call->message, call->message_bytes, "out of memory");
    return BACKCHECK_FAILED;
  }
  free(memory);
  return right(call);
}

static int peeks_past_the_end(const BackcheckCall* call) {
  const DLTensor* x_grad = x_grad_of(call);
  const volatile float* values = x_grad->data;
  (void)values[x_grad->shape[0] * x_grad->shape[1]];
  return right(call);
}

static size_t a_kibibyte(const BackcheckCall* call) { return call == NULL ? 0 : 1024; }

static int needs_its_habits(const BackcheckCall* call) {
  const DLTensor* x_grad = x_grad_of(call);
  const int is_zeroed = x_grad->shape[0] == 0 || *(const float*)x_grad->data == 0;
  if (!is_zeroed || (uintptr_t)x_grad->data % 16 != 0 || call->workspace_bytes != 1024 ||
      !backcheck_is_row_major(backcheck_input(call, "cvm"))) {
    return BACKCHECK_FAILED;
  }
  return right(call);
}

#define KERNEL(function) \
  .op = "cvm_grad", .name = #function, .device = kDLCPU, .run = function, .dtypes = "float32"

const BackcheckPlugin* backcheck_plugin(void) {
  static const BackcheckKernel kernels[] = {
      {KERNEL(right), .deterministic = 1},
      {KERNEL(wrong_with_cvm)},
      {KERNEL(wrong_in_two_ways)},
      {KERNEL(crashes_on_three_rows)},
      {KERNEL(hangs_on_three_rows)},
      {KERNEL(wants_a_gibibyte)},
      {KERNEL(peeks_past_the_end)},
      {KERNEL(needs_its_habits), .workspace_bytes = a_kibibyte,
       .habits = "zeroed_outputs, alignment=16, contiguous"}};
  static const BackcheckPlugin plugin = {BACKCHECK_ABI_VERSION, kernels,
                                         sizeof(kernels) / sizeof(kernels[0])};
  return &plugin;
}
