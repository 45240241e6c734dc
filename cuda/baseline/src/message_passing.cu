#include <backcheck/cuda/baseline/message_passing.hpp>

#include "common/leader.cuh"
#include "common/status.hpp"
#include "message_passing/gradient.cuh"
#include "message_passing/launchers.hpp"
#include "message_passing/pointers.hpp"

namespace backcheck::gpu::baseline {
namespace {

constexpr int kThreads = 256;

template <class Acc>
using Word = std::conditional_t<sizeof(Acc) == 4, unsigned, unsigned long long>;

template <class Acc>
__device__ void atomic_add(Acc* target, Acc value) {
  using Native = std::conditional_t<std::is_integral_v<Acc>, Word<Acc>, Acc>;
  atomicAdd(reinterpret_cast<Native*>(target), static_cast<Native>(value));
}

// Compares bits, so that the loop ends on NaN too.
template <class Acc>
__device__ void atomic_extreme(Acc* target, Acc value) {
  auto* word = reinterpret_cast<Word<Acc>*>(target);
  for (Word<Acc> seen = *word;;) {
    Acc best;
    memcpy(&best, &seen, sizeof(best));
    best = greater_of(best, value);
    Word<Acc> wanted;
    memcpy(&wanted, &best, sizeof(best));
    if (wanted == seen) return;
    const Word<Acc> found = atomicCAS(word, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

template <class Body>
__global__ void for_each_kernel(std::int64_t count, const __grid_constant__ Body body) {
  for (auto i = thread_in_grid(); i < count; i += threads_in_grid()) body(i);
}

template <class Body>
void for_each(std::int64_t count, cudaStream_t stream, Body body) {
  if (count == 0) return;
  for_each_kernel<<<grid_for(count, kThreads), kThreads, 0, stream>>>(count, body);
  check_launch("the baseline's kernel");
}

/// An output's accumulators: the output itself, or for a 16-bit type a piece of the workspace.
void* accumulators_for(const MutableTensorView& view, Carver& memory) {
  return size_of(view.dtype) == 2 ? memory.take<float>(view.shape.elements()) : view.data;
}

struct ForwardPieces {
  void* sums;
  std::int32_t* counts;

  ForwardPieces(const SendUeRecvArgs& args, Carver& memory)
      : sums(accumulators_for(args.out, memory)),
        counts(args.dst_count ? data_or_null<std::int32_t>(args.dst_count)
                              : memory.take<std::int32_t>(args.out.shape[0])) {}
};

struct BackwardPieces {
  unsigned* tie_table;
  void* x_sums = nullptr;
  void* y_sums = nullptr;  ///< null where y is not stretched, and y_grad is stored directly

  BackwardPieces(const SendUeRecvGradArgs& args, Carver& memory)
      : tie_table(memory.take<unsigned>(breaks_ties(args) ? args.out_grad.shape.elements() : 0)) {
    if (args.x_grad) x_sums = accumulators_for(*args.x_grad, memory);
    if (args.y_grad &&
        args.y_grad->shape.row().elements() != args.out_grad.shape.row().elements()) {
      y_sums = accumulators_for(*args.y_grad, memory);
    }
  }
};

template <class T>
void forward(const SendUeRecvArgs& args, const ForwardPieces& pieces, cudaStream_t stream) {
  using Acc = Accumulator<T>;
  const Messages& m = args.messages;
  const IndexArray sources(m.src_index), destinations(m.dst_index);
  const std::int64_t edges = m.src_index.shape[0];
  std::int32_t* counts = pieces.counts;
  fill_bytes(counts, 0, args.out.shape[0] * sizeof(*counts), stream);
  for_each(edges, stream,
           [=] __device__(std::int64_t k) { atomicAdd(counts + destinations[k], 1); });
  if (args.out.shape.elements() == 0) return;

  const Features features = Features::of(m);
  const Message<T> message(m.message_op);
  const bool extreme = is_extreme(m.reduce_op);
  const bool smaller = m.reduce_op == ReduceOp::min;
  const bool mean = m.reduce_op == ReduceOp::mean;
  const T* x = static_cast<const T*>(m.x.data);
  const T* y = data_or_null<const T>(m.y);
  T* out = static_cast<T*>(args.out.data);
  Acc* sums = static_cast<Acc*>(pieces.sums);
  for_each(args.out.shape.elements(), stream,
           [=] __device__(std::int64_t i) { sums[i] = extreme ? bottom<Acc>() : Acc{0}; });
  for_each(edges * features.width, stream, [=] __device__(std::int64_t i) {
    const std::int64_t k = i / features.width;
    const int f = static_cast<int>(i % features.width);
    const Acc value = message.value(
        widen(x[sources[k] * features.x.width + features.x.column(f)]),
        y == nullptr ? Acc{0} : widen(y[k * features.y.width + features.y.column(f)]));
    Acc* target = sums + destinations[k] * features.width + f;
    extreme ? atomic_extreme(target, oriented(value, smaller)) : atomic_add(target, value);
  });
  for_each(args.out.shape.elements(), stream, [=] __device__(std::int64_t i) {
    const int count = counts[i / features.width];
    const Acc total = oriented(sums[i], smaller);
    out[i] = static_cast<T>(count == 0 ? Acc{0} : mean ? divide_by_count(total, count) : total);
  });
}

template <class T>
void round_into(const std::optional<MutableTensorView>& view, const Accumulator<T>* sums,
                cudaStream_t stream) {
  if (sums == nullptr || sums == view->data) return;
  T* out = static_cast<T*>(view->data);
  for_each(view->shape.elements(), stream,
           [=] __device__(std::int64_t i) { out[i] = static_cast<T>(sums[i]); });
}

template <class T>
void backward(const SendUeRecvGradArgs& args, const BackwardPieces& pieces, cudaStream_t stream) {
  using Acc = Accumulator<T>;
  const Messages& m = args.messages;
  const Features features = Features::of(m);
  const Gradient<T> gradient(args, features, pieces.tie_table);
  const IndexArray sources(m.src_index), destinations(m.dst_index);
  if (unsigned* const table = pieces.tie_table) {
    const bool splits = args.ties == Ties::split;
    fill_bytes(table, splits ? 0 : 0xff, args.out_grad.shape.elements() * sizeof(unsigned), stream);
    for_each(m.src_index.shape[0] * features.width, stream, [=] __device__(std::int64_t i) {
      const std::int64_t k = i / features.width;
      const int f = static_cast<int>(i % features.width);
      const std::int64_t at = destinations[k] * features.width + f;
      const Acc x = widen(gradient.x[sources[k] * features.x.width + features.x.column(f)]);
      const Acc y = gradient.y == nullptr
                        ? Acc{0}
                        : widen(gradient.y[k * features.y.width + features.y.column(f)]);
      if (!gradient.message.wins(x, y, widen(gradient.out[at]))) return;
      splits ? atomicAdd(table + at, 1U) : atomicMin(table + at, static_cast<unsigned>(k));
    });
  }

  Acc* x_sums = static_cast<Acc*>(pieces.x_sums);
  Acc* y_sums = static_cast<Acc*>(pieces.y_sums);
  T* y_grad = data_or_null<T>(args.y_grad);
  if (x_sums != nullptr) fill_bytes(x_sums, 0, m.x.shape.elements() * sizeof(Acc), stream);
  if (y_sums != nullptr) fill_bytes(y_sums, 0, m.y->shape.elements() * sizeof(Acc), stream);
  for_each(m.src_index.shape[0] * features.width, stream, [=] __device__(std::int64_t i) {
    const int k = static_cast<int>(i / features.width);
    const int f = static_cast<int>(i % features.width);
    const int src = static_cast<int>(sources[k]);
    const int dst = static_cast<int>(destinations[k]);
    const int x_column = features.x.column(f);
    const int y_column = features.y.column(f);
    const auto partials = gradient.at(src, dst, k, gradient.count_of(dst), f, x_column, y_column);
    if (x_sums != nullptr) atomic_add(row_at(x_sums + x_column, src, features.x.width), partials.x);
    if (y_sums != nullptr) {
      atomic_add(row_at(y_sums + y_column, k, features.y.width), partials.y);
    } else if (y_grad != nullptr) {
      y_grad[i] = static_cast<T>(partials.y);
    }
  });
  round_into<T>(args.x_grad, x_sums, stream);
  round_into<T>(args.y_grad, y_sums, stream);
}

template <class Pieces, class Args>
Pieces lay_out(const Args& args, Carver& memory) {
  check(args);
  const Messages& m = args.messages;
  narrow_count("edges", m.src_index.shape[0]);
  narrow_count("rows", std::max(m.x.shape[0], m.out_size.value_or(0)));
  return Pieces(args, memory);
}

template <class Pieces, class Args>
Pieces prepare(const Args& args, DeviceBytes workspace) {
  Carver memory(workspace);
  const auto pieces = lay_out<Pieces>(args, memory);
  require_pointers(args);
  memory.require_fit("workspace");
  check_nothing_is_pending();
  return pieces;
}

}  // namespace

std::size_t workspace_bytes(const SendUeRecvArgs& args) {
  Carver memory;
  lay_out<ForwardPieces>(args, memory);
  return memory.bytes();
}

std::size_t workspace_bytes(const SendUeRecvGradArgs& args) {
  Carver memory;
  lay_out<BackwardPieces>(args, memory);
  return memory.bytes();
}

void send_ue_recv(const SendUeRecvArgs& args, DeviceBytes workspace, cudaStream_t stream) {
  const auto pieces = prepare<ForwardPieces>(args, workspace);
  with_storage_type(args.out.dtype,
                    [&]<class T>(std::type_identity<T>) { forward<T>(args, pieces, stream); });
}

void send_ue_recv_grad(const SendUeRecvGradArgs& args, DeviceBytes workspace, cudaStream_t stream) {
  const auto pieces = prepare<BackwardPieces>(args, workspace);
  if (args.out_grad.shape.elements() == 0 || args.messages.src_index.shape[0] == 0) {
    if (args.x_grad) clear(*args.x_grad, stream);
    if (args.y_grad) clear(*args.y_grad, stream);
    return;
  }
  with_storage_type(args.out_grad.dtype,
                    [&]<class T>(std::type_identity<T>) { backward<T>(args, pieces, stream); });
}

}  // namespace backcheck::gpu::baseline
