#include "addmm/padded.hpp"

#include "addmm/products.hpp"
#include "addmm/tall.hpp"
#include "addmm/tuning.hpp"

namespace backcheck::gpu::affine {
namespace {

constexpr std::int64_t kElementBytes = 2;
constexpr std::int64_t kPacket = kWideBytes / kElementBytes;

std::int64_t whole(std::int64_t size) { return ceil_div(size, kPacket) * kPacket; }

/// Lays out the copies, and adds up what they move.
class Padder {
 public:
  Padder(const AffineProduct& product, const Carver& memory) : sizes_(product), memory_(memory) {}

  /// Where neither K nor N is wide, the tall pass is faster still.
  bool may_pay(const AffineProduct& p) const {
    const auto& [m, k, n, axes] = sizes_;
    return size_of(p.x.dtype) == kElementBytes && p.alpha != 0 && axes.empty() && m > 0 &&
           (k | n) % kPacket != 0 && std::min(k, n) >= kPacket &&
           std::max(k, n) > tuning::kMaxTallWidth;
  }

  /// An operand that is not read only changes its shape.
  TensorView in(const TensorView& view, const Shape& shape, bool is_read) {
    if (shape == view.shape || !is_read) return {view.data, view.dtype, shape};
    void* const copy = room(shape);
    before_.push_back(between(view, {copy, view.dtype, shape}));
    return {copy, view.dtype, shape};
  }

  MutableTensorView out(const MutableTensorView& view, const Shape& shape) {
    if (shape == view.shape) return view;
    const MutableTensorView copy{room(shape), view.dtype, shape};
    after_.push_back(between(copy, view));
    return copy;
  }

  /// A last axis of 1 is broadcast, and stays.
  static Shape wider(const Shape& shape) {
    const std::int64_t last = size_from_end(shape, 0);
    return last == 1 ? shape : shape.with_size(shape.rank() - 1, whole(last));
  }
  Shape like_y(const Shape& shape) const {
    return wider(shape).with_size(shape.rank() - 2, whole(sizes_.k));
  }

  template <class Args>
  std::optional<Padded<Args>> if_it_pays(const Args& args, int products, Carver& memory) const {
    using namespace tuning;
    const auto m = static_cast<double>(sizes_.m);
    const auto k = static_cast<double>(sizes_.k);
    const auto n = static_cast<double>(sizes_.n);
    const double operations = 2 * m * k * n * products;
    const double bytes = kElementBytes * (m * k + k * n + m * n) * products;
    const bool is_odd = (sizes_.k | sizes_.n) % 2 != 0;
    const double as_given =
        operations / (is_odd ? kOddGemmRate : kUnalignedGemmRate) + bytes / kUnalignedMemoryRate;
    const double on_copies = std::max(operations / kGemmRate, bytes / kMemoryRate) +
                             2 * copied_bytes_ / kMemoryRate +
                             static_cast<double>(before_.size() + after_.size()) * kCopySeconds;
    if (on_copies >= as_given) return {};
    memory = memory_;
    return Padded<Args>{before_, args, after_};
  }

 private:
  void* room(const Shape& shape) {
    copied_bytes_ += static_cast<double>(shape.elements() * kElementBytes);
    return memory_.take<std::byte>(shape.elements() * kElementBytes);
  }

  static Resize between(const TensorView& from, const MutableTensorView& to) {
    const std::int64_t from_cols = size_from_end(from.shape, 0);
    const std::int64_t to_cols = size_from_end(to.shape, 0);
    return {from.data, from.shape.elements() / from_cols, from_cols,
            to.data,   to.shape.elements() / to_cols,     to_cols};
  }

  Batches sizes_;
  Carver memory_;
  std::vector<Resize> before_;
  std::vector<Resize> after_;
  double copied_bytes_ = 0;
};

}  // namespace

std::optional<Padded<AddmmArgs>> padded(const AddmmArgs& args, Carver& memory) {
  const AffineProduct& p = args.product;
  Padder pad(p, memory);
  if (!pad.may_pay(p)) return {};
  const AddmmArgs copies{{pad.in(p.input, Padder::wider(p.input.shape), p.beta != 0),
                          pad.in(p.x, Padder::wider(p.x.shape), true),
                          pad.in(p.y, pad.like_y(p.y.shape), true), p.alpha, p.beta},
                         pad.out(args.out, Padder::wider(args.out.shape))};
  return pad.if_it_pays(copies, 1, memory);
}

std::optional<Padded<AddmmGradArgs>> padded(const AddmmGradArgs& args, Carver& memory) {
  const AffineProduct& p = args.product;
  Padder pad(p, memory);
  if (!pad.may_pay(p) || suits_tall_pass(args)) return {};
  AddmmGradArgs copies{
      {pad.in(p.input, Padder::wider(p.input.shape), false),
       pad.in(p.x, Padder::wider(p.x.shape), args.y_grad.has_value()),
       pad.in(p.y, pad.like_y(p.y.shape), args.x_grad.has_value()), p.alpha, p.beta},
      pad.in(args.out_grad, Padder::wider(args.out_grad.shape), true)};
  if (args.input_grad) copies.input_grad = pad.out(*args.input_grad, copies.product.input.shape);
  if (args.x_grad) copies.x_grad = pad.out(*args.x_grad, copies.product.x.shape);
  if (args.y_grad) copies.y_grad = pad.out(*args.y_grad, copies.product.y.shape);
  return pad.if_it_pays(copies, (args.x_grad ? 1 : 0) + (args.y_grad ? 1 : 0), memory);
}

}  // namespace backcheck::gpu::affine
