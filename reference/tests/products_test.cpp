// Examples worked out on paper.
#include <gmock/gmock.h>

#include <backcheck/reference/addmm.hpp>
#include <backcheck/reference/cvm.hpp>
#include <backcheck/reference/sparse_matmul.hpp>
#include <backcheck/reference/thor.hpp>

namespace backcheck::reference {
namespace {

using ::testing::ElementsAre;
using Numbers = std::vector<double>;

const Lift<double> as_is = [](double value) { return value; };

TensorView view(const Numbers& values, const Shape& shape) {
  return {values.data(), DType::float64, shape};
}
TensorView view(const std::vector<int>& indices, const Shape& shape) {
  return {indices.data(), DType::int32, shape};
}
Numbers flat(const Rows<double>& matrix) { return {matrix.data(), matrix.data() + matrix.size()}; }

TEST(Addmm, ScalesEachTermAndSumsTheBiasGradient) {
  const Numbers bias{10};
  const Numbers x{1, 2, 3, 4};
  const Numbers y{5, 6};
  const Addmm<double> addmm({view(bias, {1}), view(x, {2, 2}), view(y, {2, 1}), 2, 3}, as_is);
  const Rows<double> out_grad = lifted(view(Numbers{1, -2}, {2, 1}), as_is);
  EXPECT_THAT(flat(addmm.out(lifted(view(bias, {1}), as_is))), ElementsAre(64, 108));
  EXPECT_THAT(flat(addmm.input_grad(out_grad)), ElementsAre(-3));
  EXPECT_THAT(flat(addmm.x_grad(out_grad)), ElementsAre(10, 12, -20, -24));
  EXPECT_THAT(flat(addmm.y_grad(out_grad)), ElementsAre(-10, -12));
}

TEST(Addmm, AppliesBothScalarsInTheAccumulatorsType) {
  const std::vector<float> one{1};
  const TensorView operand{one.data(), DType::float32, {1, 1}};
  const Addmm<double> addmm({operand, operand, operand, 2.93, 0.1}, as_is);
  EXPECT_THAT(flat(addmm.x_grad(lifted(operand, as_is))), ElementsAre(2.93F));
  EXPECT_THAT(flat(addmm.input_grad(lifted(operand, as_is))), ElementsAre(0.1F));
}

TEST(Thor, NeverReadsWhatMeetsOnlyPadding) {
  const Numbers a{1, 2, 3, 4, 5, NAN, NAN, NAN};
  const Numbers gradient{1, 10, 100};
  const Numbers g{2, 3};
  const Thor<double> thor({view(a, {2, 2, 2}), view(gradient, {3, 1}), view(g, {2, 1, 1}), 2},
                          as_is);
  const Rows<double> out_grad = lifted(view(Numbers{1, 2, 3}, {3, 1}), as_is);
  EXPECT_THAT(flat(thor.out()), ElementsAre(42, 86, 1500));
  EXPECT_THAT(flat(thor.gradient_grad(out_grad)), ElementsAre(14, 20, 45));
  EXPECT_THAT(flat(thor.matrix_a_grad(out_grad)), ElementsAre(2, 20, 4, 40, 900, 0, 0, 0));
  EXPECT_THAT(flat(thor.matrix_g_grad(out_grad)), ElementsAre(107, 1500));
}

TEST(Cvm, AnEmptySequenceGetsNoRow) {
  const Numbers counts{1, 2, 8, 8, 3, 4};
  const Numbers out_grad{0, 0, 5, 0, 0, 6};
  const std::vector<int> lod{0, 1, 1, 2};
  EXPECT_THAT(
      flat(cvm_grad<double>({view(counts, {3, 2}), view(out_grad, {2, 3}), view(lod, {4})})),
      ElementsAre(1, 2, 5, 3, 4, 6));
}

TEST(SparseProducts, AddRepeatsAndKeepWhatCancels) {
  // [[1 + 2, 3], [0, 0]]
  const std::vector<int> offsets{0, 3, 3};
  const std::vector<int> columns{0, 1, 0};
  const Numbers values{1, 3, 2};
  const SparsePattern pattern = SparsePattern::csr({2, 2}, view(offsets, {3}), view(columns, {3}));
  const Sparse<double> x = lifted({pattern, view(values, {3})}, as_is);
  const Dense<double> y(lifted(view(Numbers{1, 2, 10, 20}, {2, 2}), as_is), {2, 2});
  EXPECT_THAT(flat(add_product(Dense<double>::zeros({2, 2}), x, y)), ElementsAre(33, 66, 0, 0));
  EXPECT_THAT(flat(product_at(positions_of(pattern), y, transposed(y))), ElementsAre(5, 50, 5));

  const Sparse<double> cancelled = product(x, Sparse<double>{{{0, 1, 1}, -4}, {{0, 0, 1}, 4}});
  ASSERT_EQ(cancelled.size(), 1);
  EXPECT_EQ(cancelled[0].at, (Position{0, 0, 1}));
  EXPECT_EQ(cancelled[0].value, 0);
}

}  // namespace
}  // namespace backcheck::reference
