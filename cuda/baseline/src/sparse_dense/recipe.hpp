#pragma once

#include <functional>
#include <vector>

#include "../cusparse.hpp"

namespace backcheck::gpu::baseline {

/// One way to compute one product: what to enqueue, and the objects that this needs.
struct Recipe {
  std::string name;
  std::vector<std::function<void(cudaStream_t)>> stages;
  std::vector<std::shared_ptr<void>> objects;
  std::size_t bytes = 0;

  template <class Owner>
  auto* keep(Owner owner) {
    auto* object = owner.get();
    objects.emplace_back(std::move(owner));
    return object;
  }

  template <class T = void>
  T* allocate(std::size_t size) {
    bytes += size;
    return keep(std::make_shared<DeviceBuffer>(size))->template data<T>();
  }

  void run(cudaStream_t stream) const {
    for (const auto& stage : stages) stage(stream);
  }
};

}  // namespace backcheck::gpu::baseline
