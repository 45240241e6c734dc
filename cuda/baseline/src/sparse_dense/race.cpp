#include "race.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include "common/device_limits.hpp"

namespace backcheck::gpu::baseline {
namespace {

constexpr int kRuns = 4;
/// After one warm run, a candidate that is this much slower than the best is not run again.
constexpr float kHopeless = 1.5F;

class Stopwatch {
 public:
  explicit Stopwatch(cudaStream_t stream) : stream_(stream), flush_(flush_bytes()) {}

  float milliseconds(const Recipe& recipe) const {
    // This also keeps the stream busy while the host enqueues the recipe.
    fill_bytes(flush_.data(), 0, flush_.size(), stream_);
    check_status(cudaEventRecord(start_.get(), stream_), "cudaEventRecord");
    recipe.run(stream_);
    check_status(cudaEventRecord(stop_.get(), stream_), "cudaEventRecord");
    check_status(cudaEventSynchronize(stop_.get()), recipe.name.c_str());
    float elapsed = 0;
    check_status(cudaEventElapsedTime(&elapsed, start_.get(), stop_.get()), "cudaEventElapsedTime");
    return elapsed;
  }

 private:
  using Event = Owned<cudaEvent_t, cudaEventDestroy>;

  static Event make_event() {
    cudaEvent_t event = nullptr;
    check_status(cudaEventCreate(&event), "cudaEventCreate");
    return Event(event);
  }

  static std::size_t flush_bytes() {
    return 4 * static_cast<std::size_t>(current_device_attribute(cudaDevAttrL2CacheSize));
  }

  cudaStream_t stream_;
  DeviceBuffer flush_;
  Event start_ = make_event();
  Event stop_ = make_event();
};

}  // namespace

Recipe fastest_of(std::span<const Candidate> candidates, cudaStream_t stream) {
  if (candidates.size() == 1) return candidates.front()();
  const Stopwatch stopwatch(stream);
  std::optional<Recipe> fastest;
  float best = std::numeric_limits<float>::infinity();
  std::string refusal;
  for (const Candidate& candidate : candidates) {
    try {
      Recipe recipe = candidate();
      float least = stopwatch.milliseconds(recipe);
      for (int run = 0; run < kRuns && (run == 0 || least < kHopeless * best); ++run) {
        least = std::min(least, stopwatch.milliseconds(recipe));
      }
      if (least >= best) continue;
      best = least;
      fastest = std::move(recipe);
    } catch (const Unsupported& error) {
      refusal = error.what();
    }
  }
  if (!fastest) throw Unsupported(refusal);
  return std::move(*fastest);
}

}  // namespace backcheck::gpu::baseline
