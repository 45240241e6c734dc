#include "blas/blas.hpp"

#include <cstdlib>
#include <numeric>
#include <random>

#include <cuda_fp16.h>

#include <backcheck/cuda/addmm.hpp>

#include "on_gpu.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;

TEST(BlasFaults, Algorithm66IsPassedOverWhereItCanBeWrong) {
  const BlasFaults hopper{9};
  Gemm gemm{float16, 64, 64, 1000, {nullptr, 1000}, {nullptr, 64}, {nullptr, 64}};
  EXPECT_TRUE(hopper.is_sound(66, 4, gemm));
  EXPECT_FALSE(hopper.is_sound(66, 3, gemm));
  EXPECT_TRUE(hopper.is_sound(21, 3, gemm));
  EXPECT_FALSE(BlasFaults{10}.is_sound(66, 1, gemm));
  EXPECT_FALSE(BlasFaults{11}.is_sound(66, 1, gemm));
  gemm.a.row_stride = 1 << 30;
  EXPECT_FALSE(hopper.is_sound(66, 1, gemm));
}

TEST(BlasFaults, Capability12SharesNoOperandInABatch) {
  Gemm gemm{float32, 8, 8, 8, {nullptr, 8, 64}, {nullptr, 8, 64}, {nullptr, 8, 64}, 2};
  EXPECT_TRUE(BlasFaults{12}.can_batch(gemm));
  gemm.b.batch_stride = 0;
  EXPECT_FALSE(BlasFaults{12}.can_batch(gemm));
  EXPECT_TRUE(BlasFaults{9}.can_batch(gemm));
}

class BlasOnGpu : public OnGpu {
 protected:
  /// Of random signs: `batch` matrices [m, k], each times the transpose of one [m, k].
  void expect_exact(BlasContext& context, std::int64_t batch, std::int64_t m, std::int64_t k) {
    std::minstd_rand random;
    std::vector<int> signs((batch + 1) * m * k);
    for (int& sign : signs) sign = static_cast<int>(random() % 3) - 1;
    const auto* b = static_cast<const __half*>(
        upload(std::vector<__half>(signs.begin(), signs.end()), float16, {batch + 1, m, k}).data);
    const MutableTensorView c = allocate(float16, {batch, m, m});
    Blas(context, allocate(32 << 20), nullptr)
        .multiply(
            {float16, m, m, k, {b + m * k, k, m * k}, {b, k, 0, true}, {c.data, m, m * m}, batch});
    const auto got = download<__half>(c);
    std::int64_t wrong = 0;
    for (std::int64_t i = 0; i < std::ssize(got); ++i) {
      const auto row = signs.begin() + (m + i / m) * k;
      wrong += static_cast<int>(got[i]) !=
               std::inner_product(row, row + k, signs.begin() + i % m * k, 0);
    }
    EXPECT_EQ(wrong, 0) << batch << " x " << m << " x " << k;
  }

  /// 1024.5 has a bit more than TF32 keeps.
  bool keeps_float32(double beta) {
    constexpr std::int64_t kSide = 512;
    const std::vector<float> x(kSide * kSide, 1024.5F);
    std::vector<float> identity(kSide * kSide);
    for (std::int64_t i = 0; i < kSide; ++i) identity[i * kSide + i] = 1;
    const AddmmArgs args{
        {upload(std::vector<float>(kSide), float32, {kSide}), upload(x, float32, {kSide, kSide}),
         upload(identity, float32, {kSide, kSide}), 1, beta},
        allocate(float32, {kSide, kSide})};
    BlasContext context;
    addmm(args, context, allocate(workspace_bytes(args)), nullptr);
    return download<float>(args.out) == x;
  }
};

// cuBLAS splits these sums into parts that do not divide them.
TEST_F(BlasOnGpu, ALongSumBesideASmallResultIsExact) {
  BlasContext context;
  for (const std::int64_t k : {12808, 24584}) {
    expect_exact(context, 1, 128, k);
    expect_exact(context, 2, 128, k);
  }
}

TEST_F(BlasOnGpu, TheDetoursForLaterCardsAreExact) {
  for (const int capability : {10, 12}) {
    BlasContext context;
    Blas::state_of(context).faults.capability = capability;
    expect_exact(context, 3, 256, 1024);
    for (const auto& [problem, choice] : Blas::state_of(context).choices) {
      EXPECT_TRUE(choice.algorithm || choice.parts > 1) << "left to the pedantic product";
    }
  }
}

TEST_F(BlasOnGpu, AScaledBiasIsAddedToAFewRowsOfLongSums) {
  for (const auto& [m, k, n] : {std::array<std::int64_t, 3>{2, 4096, 2}, {8, 8192, 4096}}) {
    const auto ones = [&](const Shape& shape) {
      return upload(std::vector<float>(shape.elements(), 1), float32, shape);
    };
    const AddmmArgs args{{ones({n}), ones({m, k}), ones({k, n}), 1, 2}, allocate(float32, {m, n})};
    BlasContext context;
    addmm(args, context, allocate(workspace_bytes(args)), nullptr);
    EXPECT_TRUE(download<float>(args.out) == std::vector<float>(m * n, static_cast<float>(k + 2)));
  }
}

using BlasDeathTest = BlasOnGpu;

// cuBLAS reads its environment once, so this needs a new process.
TEST_F(BlasDeathTest, TheEnvironmentCannotTurnFloat32IntoTf32) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  ::setenv("NVIDIA_TF32_OVERRIDE", "1", 1);
  EXPECT_EXIT(std::_Exit(keeps_float32(0) && keeps_float32(1) ? 0 : 1), testing::ExitedWithCode(0),
              "");
  ::unsetenv("NVIDIA_TF32_OVERRIDE");
}

}  // namespace
}  // namespace backcheck::gpu
