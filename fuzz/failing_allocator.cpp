#include "failing_allocator.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::int64_t> allocations_left = -1;

}  // namespace

std::int64_t backcheck::fuzz::fail_allocation_after(std::int64_t count) {
  return allocations_left.exchange(count);
}

// These rest on malloc, which AddressSanitizer still watches.
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return allocations_left-- == 0 ? nullptr : std::malloc(size);
}

void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
