#include <gtest/gtest.h>

#include <backcheck/harness/runner.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/selftest/catalog.hpp>

#include "test_registry.hpp"

const backcheck::harness::Registry& backcheck::properties::test_registry() {
  static const harness::Registry registry = [] {
    harness::Registry all = builtin_registry();
    selftest::add_kernels(all);
    add_mocks(all);
    return all;
  }();
  return registry;
}

int main(int argc, char** argv) {
  backcheck::harness::serve_if_worker(argc, argv, backcheck::properties::test_registry());
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
