// Calls with no plan. An assertion ends the CUDA context, so each runs in a process of its own.
#include <cstdio>
#include <cstdlib>
#include <functional>

#include <backcheck/cuda/cvm.hpp>
#include <backcheck/cuda/sparse_dense.hpp>
#include <backcheck/cuda/sparse_sparse.hpp>

#include "on_gpu.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;
using Indices = std::vector<std::int64_t>;

constexpr std::int64_t kRows = 4;
constexpr std::int64_t kLowWordIsOne = (std::int64_t{1} << 32) + 1;
/// More than the counting sort takes.
constexpr std::int64_t kMany = 200'000;

class BadIndicesDeathTest : public OnGpu {
 protected:
  static void expect_assertion(const std::string& argument, const std::function<void()>& call) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto call_and_wait = [&] {
      try {
        call();
      } catch (const DeviceError& error) {
        std::fputs(error.what(), stderr);  // a later launch has met the assertion
      }
      std::_Exit(cudaDeviceSynchronize() != cudaSuccess ? 7 : 0);
    };
    EXPECT_EXIT(call_and_wait(), testing::ExitedWithCode(7), "Assertion `" + argument + " must");
  }

  TensorView indices(const Indices& values) { return upload(values, int64, {std::ssize(values)}); }

  static Indices zeros_then(std::int64_t count, std::int64_t last) {
    Indices values(count, 0);
    values.back() = last;
    return values;
  }

  /// The middle of a larger block, so that a stray access would stay in memory of ours.
  MutableTensorView rows(std::int64_t width) {
    MutableTensorView view = allocate(float32, {4 * kRows, width});
    return {static_cast<float*>(view.data) + kRows * width, float32, {kRows, width}};
  }

  SparseView csr(const Indices& offsets, const Indices& columns) {
    return {SparsePattern::csr({kRows, kRows}, indices(offsets), indices(columns)),
            allocate(float32, {std::ssize(columns)})};
  }

  void send(const Indices& sources, const Indices& destinations, std::int64_t width) {
    const SendUeRecvArgs args{{.x = rows(width),
                               .src_index = indices(sources),
                               .dst_index = indices(destinations),
                               .message_op = MessageOp::copy},
                              rows(width)};
    send_ue_recv(args, allocate(workspace_bytes(args)), nullptr);
  }

  void multiply(const SparseView& x, std::int64_t width = 2) {
    const SparseDenseArgs args{x, rows(width), rows(width)};
    const DeviceBytes workspace = allocate(workspace_bytes(args));
    x.pattern.row_offsets ? matmul_csr_dense(args, workspace, nullptr)
                          : matmul_coo_dense(args, workspace, nullptr);
  }
};

TEST_F(BadIndicesDeathTest, OfAGraph) {
  expect_assertion("src_index", [&] { send({0, kRows}, {0, 1}, 2); });
  expect_assertion("src_index", [&] { send({0, kLowWordIsOne}, {0, 1}, 2); });
  expect_assertion("dst_index", [&] { send({0, 1}, {0, -1}, 2); });
}

TEST_F(BadIndicesDeathTest, WhereNothingIsToBeComputed) {
  expect_assertion("dst_index", [&] { send({0, 1}, {0, kRows}, 0); });
  expect_assertion("x.col_indices", [&] { multiply(csr({0, 1, 1, 1, 1}, {kRows}), 0); });
}

TEST_F(BadIndicesDeathTest, OfCsr) {
  expect_assertion("x.col_indices", [&] { multiply(csr({0, 1, 1, 1, 2}, {0, kLowWordIsOne})); });
  expect_assertion("x.row_offsets", [&] { multiply(csr({0, 2, 1, 2, 2}, {0, 1})); });
}

TEST_F(BadIndicesDeathTest, OfCooInEitherSort) {
  for (const std::int64_t entries : {std::int64_t{3}, kMany}) {
    expect_assertion(R"(x.indices\[1\])", [&] {
      const TensorView both = upload(zeros_then(2 * entries, kLowWordIsOne), int64, {2, entries});
      multiply({SparsePattern::coo({kRows, kRows}, both), allocate(float32, {entries})});
    });
  }
}

TEST_F(BadIndicesDeathTest, OfASparseCotangent) {
  expect_assertion("out_grad.col_indices", [&] {
    const SparseView good = csr({0, 1, 1, 1, 1}, {0});
    const SparseSparseGradArgs args{good, good, csr({0, 1, 1, 1, 1}, {-1}),
                                    GradientPattern::operand, SparseResult{allocate(float32, {1})}};
    matmul_csr_csr_grad(args, allocate(workspace_bytes(args)), nullptr);
  });
}

TEST_F(BadIndicesDeathTest, OfSequences) {
  expect_assertion("lod", [&] {
    cvm_grad(
        {allocate(float32, {2, 2}), rows(3), indices({0, kLowWordIsOne, kRows}), true, rows(3)},
        nullptr);
  });
}

}  // namespace
}  // namespace backcheck::gpu
