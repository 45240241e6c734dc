#include "cvm/row_copy.hpp"

#include "common/sizes.hpp"
#include "cvm/tuning.hpp"

namespace backcheck::gpu {
namespace {

constexpr int kCounts = 2;

std::uintptr_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// Takes the largest tile whose source and counts fit the shared memory of a block.
void choose_tile(RowCopy& copy) {
  // Packets start before the first unit and end after the last.
  const auto room = [&](int units) {
    return (units * copy.unit_bytes / kWideBytes + 3) * kWideBytes;
  };
  for (int bytes = tuning::kRowCopyTileBytes;; bytes -= copy.threads * kWideBytes) {
    copy.tile = bytes / copy.unit_bytes;
    const int rows = static_cast<int>(copy.tile / copy.width) + 2;
    copy.source_room = room(copy.tile + (copy.inserted > 0 ? 0 : rows * copy.dropped));
    copy.shared_bytes = copy.source_room + room(rows * copy.inserted);
    if (copy.shared_bytes <= tuning::kRowCopySharedBytes) return;
  }
}

RowCopy lay_out(const TensorView& source, const MutableTensorView& target, const void* counts,
                bool drops, bool inserts) {
  const auto element_bytes = static_cast<int>(size_of(target.dtype));
  const int pair_bytes = kCounts * element_bytes;
  const std::uintptr_t addresses = address(source.data) | address(target.data) | address(counts);
  const int count_units =
      target.shape[1] % kCounts == 0 && addresses % pair_bytes == 0 ? 1 : kCounts;

  RowCopy copy{source.data, target.data, pair_bytes / count_units, target.shape[0]};
  copy.width = target.shape[1] * element_bytes / copy.unit_bytes;
  copy.dropped = drops ? count_units : 0;
  copy.inserted = inserts ? count_units : 0;
  copy.threads = tuning::kRowCopyThreads;
  copy.lead = static_cast<int>(address(target.data) % kLineBytes) / copy.unit_bytes;
  choose_tile(copy);

  copy.seen_width =
      static_cast<int>(std::min<std::int64_t>(copy.width, copy.tile + 2 * copy.inserted));
  const int stride = copy.threads * kWideBytes / copy.unit_bytes;
  copy.row_step = stride / copy.seen_width;
  copy.col_step = stride % copy.seen_width;
  for (int unit = 0; unit < 32; ++unit) {
    if (unit % copy.seen_width < std::max(copy.inserted, 1)) copy.marks |= 1U << unit;
  }
  return copy;
}

}  // namespace

RowCopy row_copy(const CvmArgs& args) {
  return lay_out(args.x, args.out, nullptr, true, args.use_cvm);
}

RowCopy row_copy(const CvmGradArgs& args) {
  return lay_out(args.out_grad, args.x_grad, args.cvm.data, args.use_cvm, true);
}

}  // namespace backcheck::gpu
