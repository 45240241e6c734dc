#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include <sched.h>

#include <backcheck/harness/parallel.hpp>

namespace backcheck::harness {

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void for_each_until(int jobs, const std::function<bool(std::int64_t)>& body) {
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> done = false;
  std::exception_ptr error;
  std::once_flag first_error;
  const auto work = [&] {
    try {
      while (!done && body(next++)) {
      }
    } catch (...) {
      std::call_once(first_error, [&] { error = std::current_exception(); });
    }
    done = true;
  };
  {
    std::vector<std::jthread> threads;
    for (int job = 1; job < jobs; ++job) threads.emplace_back(work);
    work();
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace backcheck::harness
