// The staged pipeline's pad, regroup and cut, as one copy with a thread for each of the widest
// units that the layouts allow. The limit is memory bandwidth.
#include "common/packet.cuh"
#include "common/status.hpp"
#include "thor_restage.hpp"

namespace backcheck::gpu::baseline {
namespace {

constexpr int kThreads = 256;

/// Index is 32-bit where that is enough, since the divisions would cost more than the copy.
template <class Unit, class Index>
__global__ void copy_blocks(const BlockGrid grid, const Blocks from, const MutableBlocks to,
                            bool pads, int unit_elements_log2, std::int64_t count) {
  const auto rows = static_cast<Index>(grid.block(to.rows));
  const auto units = static_cast<Index>(grid.block(to.cols) >> unit_elements_log2);
  const auto line_units = static_cast<Index>(grid.across.count) * units;
  for (auto n = thread_in_grid(); n < count; n += threads_in_grid()) {
    const Index line = static_cast<Index>(n) / line_units;
    const Index place = static_cast<Index>(n) % line_units;
    const Index i = line / rows, row = line % rows;
    const Index j = place / units, col = place % units << unit_elements_log2;
    const auto unit_in = [&](const auto& blocks) {
      return (blocks.offset(i, j) + row * blocks.row_stride + col) >> unit_elements_log2;
    };
    if (row < grid.extent(to.rows, i, j) && col < grid.extent(to.cols, i, j)) {
      static_cast<Unit*>(to.data)[unit_in(to)] = static_cast<const Unit*>(from.data)[unit_in(from)];
    } else if (pads) {
      static_cast<Unit*>(to.data)[unit_in(to)] = Unit{};
    }
  }
}

}  // namespace

void restage(const BlockGrid& grid, const Blocks& from, const MutableBlocks& to, bool pads,
             cudaStream_t stream) {
  const Cut& cols = to.cols == Side::height ? grid.down : grid.across;
  const std::size_t element_bytes = size_of(grid.dtype);
  // Every stride is made of the lengths of whole and last blocks.
  const std::uintptr_t spacings = reinterpret_cast<std::uintptr_t>(from.data) |
                                  reinterpret_cast<std::uintptr_t>(to.data) |
                                  (cols.block | cols.last) * element_bytes;
  const int unit_bytes = common_alignment(spacings);
  const int unit_elements_log2 = std::countr_zero(unit_bytes / element_bytes);
  const std::int64_t elements = grid.blocks() * grid.block(to.rows) * cols.block;
  const std::int64_t count = elements >> unit_elements_log2;
  with_unit(unit_bytes, [&]<class Unit>(Unit) {
    const auto kernel = elements <= std::numeric_limits<std::uint32_t>::max()
                            ? copy_blocks<Unit, std::uint32_t>
                            : copy_blocks<Unit, std::int64_t>;
    kernel<<<grid_for(count, kThreads), kThreads, 0, stream>>>(grid, from, to, pads,
                                                               unit_elements_log2, count);
  });
  check_launch("the baseline's copy");
}

}  // namespace backcheck::gpu::baseline
