/* The plugin ABI. A plugin is a shared library that exports `backcheck_plugin`, and links nothing
 * of backcheck's. Within a version the structs below do not change; a later backcheck goes on
 * loading plugins of earlier versions. */
#ifndef BACKCHECK_PLUGIN_H
#define BACKCHECK_PLUGIN_H

#define BACKCHECK_ABI_VERSION 1

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* DLTensor is the same in every DLPack from 0.6 on. A copy is installed beside this file. */
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#else
#include "dlpack.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct BackcheckTensor {
  const char* name; /* a sparse argument comes as its parts, such as "x.values" */
  /* On the kernel's device. `strides` is never null and is in elements; `byte_offset` and
   * `device_id` are 0, and the GPU that holds it is the current one. `data` is aligned to its
   * element only, unless the kernel's habits ask for more. */
  DLTensor tensor;
} BackcheckTensor;

typedef struct BackcheckAttribute {
  const char* name;
  const char* text; /* never null; a name in lower case, or the value written out */
  int64_t integer;  /* of a count, or 0 or 1 for a flag; else 0 */
  double real;      /* of any number; else 0 */
  int32_t rank;     /* of a sparse argument's shape, such as "x.shape"; else 0 */
  const int64_t* sizes;
} BackcheckAttribute;

/* backcheck owns all of this, and it is valid until the function that received it returns. */
typedef struct BackcheckCall {
  const BackcheckTensor* inputs;
  size_t input_count;
  const BackcheckTensor* outputs; /* only those that are asked for */
  size_t output_count;
  const BackcheckAttribute* attributes;
  size_t attribute_count;
  void* workspace; /* on the kernel's device; it holds old data */
  size_t workspace_bytes;
  void* stream;    /* the cudaStream_t that all work goes on; null on the CPU */
  void* user_data; /* the kernel's own */
  char* message;   /* for the kernel to say why it declined or failed */
  size_t message_bytes;
} BackcheckCall;

enum { BACKCHECK_OK = 0, BACKCHECK_DECLINED = 1, BACKCHECK_FAILED = 2 };

typedef struct BackcheckKernel {
  const char* op;
  const char* name;
  DLDeviceType device; /* kDLCPU or kDLCUDA */
  /* Returns BACKCHECK_OK, or one of the other two with a message. */
  int (*run)(const BackcheckCall* call);
  /* All that follows may be null or 0. The texts are words between commas. */
  size_t (*workspace_bytes)(const BackcheckCall* call); /* its tensors have no data yet */
  const char* dtypes;                                   /* null for all */
  const char* arithmetic;                               /* null for the contract's */
  const char* habits;
  int deterministic;         /* promises the same bits from run to run */
  const int64_t* tile_sizes; /* generators aim at both sides of each */
  size_t tile_size_count;
  void* user_data;
} BackcheckKernel;

typedef struct BackcheckPlugin {
  uint32_t abi_version; /* BACKCHECK_ABI_VERSION; first in every version */
  const BackcheckKernel* kernels;
  size_t kernel_count;
} BackcheckPlugin;

/* The plugin owns the result, which lives as long as the process. */
__attribute__((visibility("default"))) const BackcheckPlugin* backcheck_plugin(void);

/* These three return null for a name that the call does not have. */

static inline const DLTensor* backcheck_input(const BackcheckCall* call, const char* name) {
  for (size_t i = 0; i < call->input_count; ++i) {
    if (strcmp(call->inputs[i].name, name) == 0) return &call->inputs[i].tensor;
  }
  return NULL;
}

static inline const DLTensor* backcheck_output(const BackcheckCall* call, const char* name) {
  for (size_t i = 0; i < call->output_count; ++i) {
    if (strcmp(call->outputs[i].name, name) == 0) return &call->outputs[i].tensor;
  }
  return NULL;
}

static inline const BackcheckAttribute* backcheck_attribute(const BackcheckCall* call,
                                                            const char* name) {
  for (size_t i = 0; i < call->attribute_count; ++i) {
    if (strcmp(call->attributes[i].name, name) == 0) return &call->attributes[i];
  }
  return NULL;
}

static inline int backcheck_is_row_major(const DLTensor* tensor) {
  int64_t packed = 1;
  for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
    if (tensor->shape[axis] > 1 && tensor->strides[axis] != packed) return 0;
    packed *= tensor->shape[axis];
  }
  return 1;
}

#ifdef __cplusplus
}
#endif

#endif
