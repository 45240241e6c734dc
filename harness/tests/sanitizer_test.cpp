#include "run/sanitizer.hpp"

#include <sstream>

#include <gmock/gmock.h>

#include <backcheck/core/error.hpp>

namespace backcheck::harness {
namespace {

using ::testing::StartsWith;

std::string report_in(std::initializer_list<const char*> lines, bool expects_assertion = false) {
  std::stringstream log;
  log << "========= COMPUTE-SANITIZER\n";
  for (const char* line : lines) log << "========= " << line << "\n";
  return first_report(log, expects_assertion).value_or(Finding()).message;
}

TEST(SanitizerLogs, WithOnlyASummaryHaveNoReport) {
  EXPECT_EQ(report_in({"ERROR SUMMARY: 0 errors"}), "");
}

TEST(SanitizerLogs, ReportWarningsCallsAndAllocations) {
  for (const char* heading : {"Warning: Race reported between Write access at f()+0x10",
                              "Program hit cudaErrorInvalidValue (error 1) on CUDA API call",
                              "Malloc/Free Error encountered : Double free",
                              "Host API memory access error at host access to 0x10"}) {
    EXPECT_THAT(report_in({heading, "    at somewhere"}), StartsWith(heading));
  }
}

TEST(SanitizerLogs, PassOverAnAssertionOnlyWhereOneIsExpected) {
  for (const char* heading :
       {"Program hit cudaErrorAssert (error 710) on CUDA API call", "Warp assert"}) {
    EXPECT_EQ(report_in({heading}, true), "");
    EXPECT_EQ(report_in({heading}), heading);
  }
}

TEST(SanitizerLogs, OfAToolThatFailedAreNoVerdict) {
  EXPECT_THROW(report_in({"Error: Device not supported."}), DeviceError);
}

}  // namespace
}  // namespace backcheck::harness
