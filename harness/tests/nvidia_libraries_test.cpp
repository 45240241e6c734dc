// These calls of NVIDIA's libraries need no GPU.
#include <array>

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cusparse.h>
#include <gtest/gtest.h>

namespace {

TEST(NvidiaLibraries, CublasIsTheVersionOfItsHeaders) {
  int major = 0;
  ASSERT_EQ(cublasGetProperty(MAJOR_VERSION, &major), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(major, CUBLAS_VER_MAJOR);
}

TEST(NvidiaLibraries, CublasLtGivesItsOwnAnswers) {
  cublasLtMatrixLayoutOpaque_t layout{};
  ASSERT_EQ(cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, 2, 3, 2), CUBLAS_STATUS_SUCCESS);
  const std::int32_t batch = 5;
  const auto set = [&](std::size_t bytes) {
    return cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                            bytes);
  };
  EXPECT_EQ(set(sizeof(batch)), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(set(1), CUBLAS_STATUS_INVALID_VALUE);
}

TEST(NvidiaLibraries, CusparseGetsItsArgumentsInOrder) {
  std::array<int, 8> unread{};
  cusparseSpMatDescr_t matrix = nullptr;
  ASSERT_EQ(cusparseCreateCsr(&matrix, 2, 3, 4, unread.data(), unread.data(), unread.data(),
                              CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                              CUDA_R_32F),
            CUSPARSE_STATUS_SUCCESS);
  std::array<std::int64_t, 3> sizes{};
  EXPECT_EQ(cusparseSpMatGetSize(matrix, &sizes[0], &sizes[1], &sizes[2]), CUSPARSE_STATUS_SUCCESS);
  EXPECT_EQ(sizes, (std::array<std::int64_t, 3>{2, 3, 4}));
  EXPECT_EQ(cusparseDestroySpMat(matrix), CUSPARSE_STATUS_SUCCESS);
}

}  // namespace
