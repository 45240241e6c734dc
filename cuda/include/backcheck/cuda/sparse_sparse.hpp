// Tuned products of two sparse matrices, and their gradients. All views are of device memory.
//
// A plan does the work that depends only on the patterns, and gives each result's number of
// entries. The calls then only enqueue work on `stream`: they do not allocate, synchronise or keep
// state, so they can be captured in a graph and called from many threads, each with its own
// workspace. Outputs must not overlap each other or an input. Results are the same bit for bit for
// the same arguments, build and card, with a plan or without. Storage, scratch and workspace grow
// with the inputs alone, never with a result or with the number of its terms.
//
// A plan for a full result uses any storage beyond what it asks for to spare each call a sort. It
// takes two to four bytes a term for scattered rows of 257 to 2,048 terms, and serves as many rows
// as fit. The results' bits do not change.
//
// Bad arguments throw InvalidArgument before anything is written. An input with more than 2^31 - 1
// entries, or a batch with about as many rows or columns in all, throws Unsupported. A failed
// launch throws DeviceError, as does an error that an earlier CUDA call left pending.
#pragma once

#include <cstdint>
#include <memory>

#include <cuda_runtime_api.h>

#include <backcheck/core/error.hpp>
#include <backcheck/core/sparse_matmul.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu {

struct PlannedProducts;

/// For x y with these patterns and any values of either type. It is an immutable view of
/// `storage`: cheap to copy, and safe to share.
class SparseSparsePlan {
 public:
  /// It depends on no pointer and on no data.
  static PlanBytes bytes(const SparsePattern& x, const SparsePattern& y);

  /// Validates the patterns, and returns when the plan is ready for use on any stream. Throws
  /// InvalidArgument if x's index type cannot count the product's entries.
  SparseSparsePlan(const SparsePattern& x, const SparsePattern& y, DeviceBytes storage,
                   DeviceBytes scratch, cudaStream_t stream);

  std::int64_t out_entries() const;

 private:
  friend struct PlannedProducts;

  std::shared_ptr<const PlannedProducts> products_;
};

struct SparseSparseGradPatterns {
  SparsePattern x;
  SparsePattern y;
  SparsePattern out_grad;
  GradientPattern pattern = GradientPattern::full;
  /// The gradients to plan for. A call may ask for fewer.
  bool x_grad = true;
  bool y_grad = true;
};

/// As SparseSparsePlan, for the gradients.
class SparseSparseGradPlan {
 public:
  static PlanBytes bytes(const SparseSparseGradPatterns& patterns);

  SparseSparseGradPlan(const SparseSparseGradPatterns& patterns, DeviceBytes storage,
                       DeviceBytes scratch, cudaStream_t stream);

  /// 0 for a gradient that was not planned for.
  std::int64_t x_grad_entries() const;
  std::int64_t y_grad_entries() const;

 private:
  friend struct PlannedProducts;

  std::shared_ptr<const PlannedProducts> products_;
};

/// The workspace that a call with a plan needs. It depends on no pointer, on no data and on no
/// result's number of entries.
std::size_t workspace_bytes_with_plan(const SparseSparseArgs& args);
std::size_t workspace_bytes_with_plan(const SparseSparseGradArgs& args);

/// The patterns in `args` must be those that the plan was built from, and each result must have
/// room for exactly the plan's number of entries. Indices and offsets are written by every call.
void matmul_csr_csr(const SparseSparseArgs& args, const SparseSparsePlan& plan,
                    DeviceBytes workspace, cudaStream_t stream);
void matmul_coo_coo(const SparseSparseArgs& args, const SparseSparsePlan& plan,
                    DeviceBytes workspace, cudaStream_t stream);
void matmul_csr_csr_grad(const SparseSparseGradArgs& args, const SparseSparseGradPlan& plan,
                         DeviceBytes workspace, cudaStream_t stream);
void matmul_coo_coo_grad(const SparseSparseGradArgs& args, const SparseSparseGradPlan& plan,
                         DeviceBytes workspace, cudaStream_t stream);

/// The workspace that a call without a plan needs. It depends on no pointer and on no data.
std::size_t workspace_bytes(const SparseSparseGradArgs& args);

/// For patterns that are used once, with `operand` only: a full result needs a plan to size it.
/// A bad offset or index fails an assertion on the device; see <backcheck/cuda/sparse.hpp>.
void matmul_csr_csr_grad(const SparseSparseGradArgs& args, DeviceBytes workspace,
                         cudaStream_t stream);
void matmul_coo_coo_grad(const SparseSparseGradArgs& args, DeviceBytes workspace,
                         cudaStream_t stream);

}  // namespace backcheck::gpu
