// A message and its derivatives, in the accumulator's type.
#pragma once

#include <backcheck/core/message_passing.hpp>

#include "common/packet.cuh"

namespace backcheck::gpu {

/// `add` and `sub` are one form, x + sign * y.
/// 16-byte kernels are compiled for each form, and narrower ones once, for `any`.
enum class Form : std::uint8_t { copy, linear, product, quotient, any };

constexpr Form form_of(MessageOp op) {
  if (op == MessageOp::copy) return Form::copy;
  if (op == MessageOp::mul) return Form::product;
  return op == MessageOp::div ? Form::quotient : Form::linear;
}

template <class Acc>
struct Partials {
  Acc x;
  Acc y;
};

template <class T, Form kForm = Form::any>
class Message {
  using Acc = Accumulator<T>;

 public:
  explicit Message(MessageOp op)
      : form_(form_of(op)), sign_(static_cast<Acc>(op == MessageOp::add ? 1 : -1)) {}

  __device__ Acc value(Acc x, Acc y) const {
    if (form() == Form::copy) return x;
    if (form() == Form::product) return x * y;
    return form() == Form::quotient ? x / y : x + sign_ * y;
  }

  /// Whether this message is the one that `out` holds.
  __device__ bool wins(Acc x, Acc y, Acc out) const { return round_to<T>(value(x, y)) == out; }

  /// g times the derivatives by x and by y.
  __device__ Partials<Acc> partials(Acc g, Acc x, Acc y) const {
    if (form() == Form::product) return {g * y, g * x};
    if (form() == Form::quotient) return {g / y, -(g / y) * (x / y)};
    return {g, sign_ * g};
  }

 private:
  __device__ Form form() const {
    if (std::is_integral_v<T> && form_ == Form::quotient) __builtin_unreachable();
    return kForm == Form::any ? form_ : kForm;
  }

  Form form_;
  Acc sign_;
};

template <class Body>
void with_flag(bool flag, Body&& body) {
  flag ? body(std::true_type{}) : body(std::false_type{});
}

/// Calls `body(packet, form)` with the compile-time constants for a tiling's packet and an op.
template <class T, class Body>
void with_packet_and_form(int packet, MessageOp op, Body&& body) {
  if constexpr (kHasWidePackets<T>) {
    constexpr std::integral_constant<int, 16 / sizeof(T)> kWide;
    if (packet == kWide / 2) {
      return body(std::integral_constant<int, kWide / 2>{},
                  std::integral_constant<Form, Form::any>{});
    }
    if (packet == kWide) {
      switch (form_of(op)) {
        case Form::copy: return body(kWide, std::integral_constant<Form, Form::copy>{});
        case Form::product: return body(kWide, std::integral_constant<Form, Form::product>{});
        case Form::quotient: return body(kWide, std::integral_constant<Form, Form::quotient>{});
        default: return body(kWide, std::integral_constant<Form, Form::linear>{});
      }
    }
  }
  body(std::integral_constant<int, 1>{}, std::integral_constant<Form, Form::any>{});
}

/// An edge's part of y for one packet of features: V elements, or one that serves them all.
template <class T, int V, Form kForm, bool kPerHead>
struct EdgeOperand {
  using Loaded = Packet<T, kPerHead ? 1 : V>;

  /// `column` is the first edge's element. A width of 0 says that there is no y.
  __device__ static Loaded load(const T* column, int edge, int width) {
    if (kForm == Form::copy || (kForm == Form::any && width == 0)) return Loaded::zero();
    return Loaded::load_once(row_at(column, edge, width));
  }

  __device__ static Values<Accumulator<T>, V> unpack(const Loaded& loaded) {
    if constexpr (kPerHead) {
      return Values<Accumulator<T>, V>::filled(loaded.unpack()[0]);
    } else {
      return loaded.unpack();
    }
  }
};

template <class T, class View>
T* data_or_null(const std::optional<View>& view) {
  return view ? static_cast<T*>(view->data) : nullptr;
}

}  // namespace backcheck::gpu
