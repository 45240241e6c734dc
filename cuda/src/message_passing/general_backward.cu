// The backward for any broadcast, still in one pass over the edges sorted by source.
//
// For each edge, a lane sums over the features that its element of x was stretched to, and then
// the group's lanes do the same for the elements of y. Lanes that would idle share those sums. The
// second reading of out_grad's row comes from L1. It runs against index arithmetic.
#include "message_passing/gradient.cuh"
#include "message_passing/launchers.hpp"
#include "segments/reduce_rows.cuh"

namespace backcheck::gpu {
namespace {

template <class T>
struct GeneralBackwardTerms {
  using Reduction = RowSum<T>;
  using Acc = Accumulator<T>;
  static constexpr int kPacket = 1;
  static constexpr bool kHasEdgeSums = false;
  static constexpr int kMinBlocks = 4;
  static constexpr int kDefaultNote = 1;

  Gradient<T> gradient;
  Features features;
  Tiling tiling;
  bool wants_x_grad;
  T* y_grad;
  int y_lanes_log2;  ///< lanes that share an element of y

  __device__ Lane cursor(const Lane& lane, int /*row*/) const { return lane; }
  __device__ bool has_notes() const { return gradient.dst_count != nullptr; }
  __device__ int note(const Entry& entry) const { return gradient.dst_count[entry.neighbor]; }

  template <class Row>
  __device__ void visit(const Lane& lane, const Batch& batch, Row& row, const EdgeSums<T>&) const {
#pragma unroll 1
    for (int u = 0; u < tuning::kBatch; ++u) {
      const Entry entry = batch.entries[u];
      if (wants_x_grad) {
        const int lanes_log2 = tiling.head_lanes_log2;
        const Acc sum =
            stretch_sum<true>(entry, lane.head, lane.has_head, lane.in_head, lanes_log2);
        row.enter(entry.row);
        row.add({sum});
      }
      if (y_grad != nullptr) store_y_grad(entry, lane);
    }
  }

 private:
  /// The edge's gradient for one column of x or y, summed over 2^lanes_log2 lanes.
  template <bool kOfX>
  __device__ Acc stretch_sum(const Entry& entry, int column, bool exists, int part,
                             int lanes_log2) const {
    const OperandMap& own = kOfX ? features.x : features.y;
    const OperandMap& other = kOfX ? features.y : features.x;
    Acc sum = 0;
    if (exists && !entry.is_padding()) {
      const int first = own.first_feature(column);
      for (unsigned j = part; j < static_cast<unsigned>(own.stretch); j += 1U << lanes_log2) {
        const int feature = first + own.stretch_offset(static_cast<int>(j));
        const int other_column = other.column(feature);
        const Partials<Acc> partials =
            gradient.at(entry.row, entry.neighbor, entry.edge, entry.note, feature,
                        kOfX ? column : other_column, kOfX ? other_column : column);
        sum += kOfX ? partials.x : partials.y;
      }
    }
    return sum_over_lanes(sum, lanes_log2);
  }

  /// The tiles take turns at y's columns.
  __device__ void store_y_grad(const Entry& entry, const Lane& lane) const {
    const std::int64_t slots = 1 << (tiling.group_lanes_log2 - y_lanes_log2);
    const int part = lane.in_group & ((1 << y_lanes_log2) - 1);
    for (auto first = lane.tile * slots; first < features.y.width; first += tiling.tiles * slots) {
      const std::int64_t column = first + (lane.in_group >> y_lanes_log2);
      const bool exists = column < features.y.width;
      const Acc sum =
          stretch_sum<false>(entry, static_cast<int>(column), exists, part, y_lanes_log2);
      if (exists && part == 0 && !entry.is_padding()) {
        row_at(y_grad, entry.edge, features.y.width)[column] = static_cast<T>(sum);
      }
    }
  }
};

}  // namespace

void launch_general_backward(const BackwardLaunch& launch) {
  const SendUeRecvGradArgs& args = launch.args;
  const Features& features = launch.dispatch.features;
  const Tiling& tiling = launch.dispatch.tiling;
  const RowOutput output = launch.x_grad();
  with_storage_type(output.dtype, [&]<class T>(std::type_identity<T>) {
    reduce_rows(
        GeneralBackwardTerms<T>{Gradient<T>(args, features, launch.tie_table), features, tiling,
                                args.x_grad.has_value(), data_or_null<T>(args.y_grad),
                                launch.dispatch.y_lanes_log2()},
        launch.by_source, tiling, output, launch.stream);
  });
}

}  // namespace backcheck::gpu
