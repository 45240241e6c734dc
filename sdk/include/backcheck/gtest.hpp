#pragma once

#include <gtest/gtest.h>

#include <backcheck/verify.hpp>

/// Takes the arguments of backcheck::verify. It fails the test with the report, or skips it if the
/// kernel cannot run here.
#define BACKCHECK_EXPECT_VERIFIED(...)                                                   \
  do {                                                                                   \
    const ::backcheck::VerifyResult backcheck_result = ::backcheck::verify(__VA_ARGS__); \
    if (backcheck_result.skipped) GTEST_SKIP() << backcheck_result.report;               \
    if (!backcheck_result.passed) ADD_FAILURE() << backcheck_result.report;              \
  } while (false)
