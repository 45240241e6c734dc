#include <algorithm>
#include <vector>

#include <backcheck/core/batched_csr.hpp>
#include <backcheck/core/detail/sparse_checks.hpp>

namespace backcheck {
namespace {

using namespace detail;
using Offsets = std::vector<std::int64_t>;

struct Batch {
  std::int64_t members;
  std::int64_t rows;
};

void require_offsets_view(std::string_view name, const TensorView& view, std::int64_t count) {
  require_index_dtype(name, view);
  require_tensor(name, view, view.dtype, {count});
  require_data(name, view);
}

Batch check(const Shape& shape, const TensorView& restarting, const TensorView& running) {
  if (shape.rank() != 2 && shape.rank() != 3) {
    throw InvalidArgument("shape", "[rows, cols] or [B, rows, cols]", to_string(shape));
  }
  const Batch batch{shape.rank() == 3 ? shape[0] : 1, shape.end()[-2]};
  require_offsets_view("restarting", restarting, batch.members * (batch.rows + 1));
  require_offsets_view("running", running, batch.members * batch.rows + 1);
  return batch;
}

Offsets read(const TensorView& view) {
  const auto* narrow = static_cast<const std::int32_t*>(view.data);
  const auto* wide = static_cast<const std::int64_t*>(view.data);
  const std::int64_t count = view.shape.elements();
  return view.dtype == DType::int32 ? Offsets(narrow, narrow + count) : Offsets(wide, wide + count);
}

void write(std::string_view name, const Offsets& offsets, const MutableTensorView& view) {
  if (offsets.empty()) return;
  require_countable(name, std::ranges::max(offsets), view.dtype);
  if (view.dtype == DType::int32) {
    std::ranges::copy(offsets, static_cast<std::int32_t*>(view.data));
  } else {
    std::ranges::copy(offsets, static_cast<std::int64_t*>(view.data));
  }
}

}  // namespace

void to_running_offsets(const Shape& shape, std::int64_t entries, const TensorView& restarting,
                        const MutableTensorView& running) {
  const Batch batch = check(shape, restarting, running);
  const Offsets from = read(restarting);
  Offsets to{0};
  for (std::int64_t k = 0, start = 0; k < std::ssize(from); ++k) {
    const bool restarts = k % (batch.rows + 1) == 0;
    if (restarts) start = to.back();
    const std::int64_t least = restarts ? 0 : from[k - 1];
    const std::int64_t most = restarts ? 0 : entries - start;
    if (from[k] < least || from[k] > most) {
      throw InvalidArgument("restarting[" + std::to_string(k) + "]",
                            restarts ? "0, where a member starts"
                                     : std::to_string(least) + " to " + std::to_string(most),
                            std::to_string(from[k]));
    }
    if (!restarts) to.push_back(start + from[k]);
  }
  if (to.back() != entries) {
    throw InvalidArgument("restarting", std::to_string(entries) + " entries in all",
                          std::to_string(to.back()));
  }
  write("running", to, running);
}

void to_restarting_offsets(const Shape& shape, std::int64_t entries, const TensorView& running,
                           const MutableTensorView& restarting) {
  const auto [members, rows] = check(shape, restarting, running);
  const Offsets from = read(running);
  for (std::int64_t k = 0; k < std::ssize(from); ++k) {
    require_offset("running", {k, std::ssize(from), k == 0 ? 0 : from[k - 1], from[k], entries});
  }
  Offsets to;
  for (std::int64_t member = 0; member < members; ++member) {
    for (std::int64_t row = 0; row <= rows; ++row) {
      to.push_back(from[member * rows + row] - from[member * rows]);
    }
  }
  write("restarting", to, restarting);
}

}  // namespace backcheck
