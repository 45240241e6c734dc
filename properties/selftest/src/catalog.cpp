#include <algorithm>

#include "faults/planter.hpp"

namespace backcheck::selftest {

Catalog add_kernels(Registry& registry) {
  Planter planter(registry);
  plant_in_message_passing(planter);
  plant_in_message_passing_grad(planter);
  plant_in_sparse_matmul(planter);
  plant_in_addmm(planter);
  plant_in_thor(planter);
  plant_in_cvm(planter);
  plant_at_large_sizes(planter);
  plant_on_gpu(planter);
  Catalog catalog{planter.faults(), add_variants(registry)};
  std::ranges::stable_sort(catalog.faults, {}, &Fault::kind);
  return catalog;
}

bool is_needed_by(int argc, char** argv) {
  // A saved case names its implementation within the file.
  return std::any_of(argv + 1, argv + argc, [](std::string_view word) {
    return word == "replay" || word.find(kFaultPrefix) != std::string_view::npos ||
           word.find(kVariantPrefix) != std::string_view::npos;
  });
}

}  // namespace backcheck::selftest
