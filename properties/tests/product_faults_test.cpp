// In each product family the generators find a fault, and its case shrinks, is saved and replays.
#include <gmock/gmock.h>

#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/reports/render.hpp>
#include <backcheck/testing/files.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using reports::Verdict;

struct Fault {
  const char* op;
  const char* name;
  const char* symptom;
  std::int64_t most_elements;  ///< of the shrunk case, its indices included
};

class ProductFaults : public ::testing::TestWithParam<Fault> {};

TEST_P(ProductFaults, AreFoundShrunkAndReplayed) {
  const Fault& fault = GetParam();
  Operator op = test_registry().find_operator(fault.op);
  op.pinned.clear();
  const Implementation& kernel = test_registry().find_implementation(op, fault.name);
  const testing::ScratchFolder folder;
  const auto result = verify(
      op, kernel, {.case_folder = folder.path(), .checks = CheckChoice{}, .diagnosis_budget = {}});
  ASSERT_EQ(result.verdict, Verdict::failed);
  const std::string report = reports::render(result);
  EXPECT_THAT(report, ::testing::HasSubstr(fault.symptom));

  const Case smallest =
      read_case(result.failure.value_or(reports::Failure()).case_file, test_registry()).c;
  EXPECT_LE(smallest.input_elements(), fault.most_elements) << report;
  EXPECT_EQ(replay(op, kernel, smallest, "").verdict, Verdict::failed);
  EXPECT_EQ(replay(op, test_registry().find_implementation(op, "cpu"), smallest, "").verdict,
            Verdict::passed);
}

INSTANTIATE_TEST_SUITE_P(
    Products, ProductFaults,
    ::testing::Values(
        Fault{"matmul_csr_dense_grad", "fault-25-sorts-columns-alone", "values: ", 9},
        Fault{"matmul_coo_dense_grad", "fault-23-overwrites-repeats", "y_grad[", 10},
        Fault{"masked_matmul_csr_grad", "fault-27-uses-the-first-member", "x_grad[", 9},
        Fault{"matmul_csr_csr", "fault-26-drops-zeros-once", "out.col_indices[0]: got 1", 13},
        Fault{"matmul_coo_coo_grad", "fault-23-coalesces-by-copying", "y_grad.values[", 16},
        Fault{"addmm_grad", "fault-40-rounds-alpha", "_grad[", 6},
        Fault{"addmm", "fault-48-multiplies-by-0", "beta=0 ", 3},
        Fault{"update_thor_gradient_grad", "fault-37-takes-the-first-block-row", "split_dim=1 ", 8},
        Fault{"cvm_grad", "fault-21-misplaces-empty-sequences", "= [0, 0, 1]", 9},
        Fault{"cvm_grad", "fault-51-adds-into-zeros", "got 0, expected -0", 7}));

TEST(Thor, MayRoundEitherProductButNotTwice) {
  const Operator& op = test_registry().find_operator("update_thor_gradient_grad");
  VerifyOptions options{
      .cases = 300, .dtypes = {DType::float16, DType::bfloat16}, .diagnosis_budget = {}};
  for (const char* clause : {"split_dim=1,2,3,7,16", "rows=1,5,17", "cols=2,8,33"}) {
    options.where.add(clause);
  }
  // Each variant rounds the first product in some cases, and the last in others.
  for (const char* name : {"variant-sequential", "variant-pairwise-fma"}) {
    const auto result = verify(op, test_registry().find_implementation(op, name), options);
    EXPECT_EQ(result.verdict, Verdict::passed) << reports::render(result);
  }
  EXPECT_EQ(
      verify(op, test_registry().find_implementation(op, "fault-38-joins-in-16-bits"), options)
          .verdict,
      Verdict::failed);
}

}  // namespace
}  // namespace backcheck::properties
