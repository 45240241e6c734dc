#include <backcheck/reference/views.hpp>

namespace backcheck::reference {
namespace {

template <class Int>
Indices widened(const TensorView& view) {
  return Eigen::Map<const Eigen::ArrayX<Int>>(static_cast<const Int*>(view.data),
                                              view.shape.elements())
      .template cast<Eigen::Index>();
}

}  // namespace

Indices indices_of(const TensorView& view) {
  return view.dtype == DType::int32 ? widened<std::int32_t>(view) : widened<std::int64_t>(view);
}

Indices broadcast_positions(const Shape& part, const Shape& whole) {
  Indices positions = Indices::Zero(whole.elements());
  for (Eigen::Index flat = 0; flat < positions.size(); ++flat) {
    Eigen::Index rest = flat;
    Eigen::Index stride = 1;
    for (int back = 1; back <= part.rank(); ++back) {
      const Eigen::Index size = part[part.rank() - back];
      const Eigen::Index coordinate = rest % whole[whole.rank() - back];
      if (size != 1) positions[flat] += coordinate * stride;
      rest /= whole[whole.rank() - back];
      stride *= size;
    }
  }
  return positions;
}

}  // namespace backcheck::reference
