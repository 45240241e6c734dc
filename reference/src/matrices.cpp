#include <backcheck/reference/matrices.hpp>

namespace backcheck::reference {

Rows<double> stacked_rows(const TensorView& view) {
  const int rank = view.shape.rank();
  Rows<double> matrix(rank == 0 ? 1 : view.shape.with_size(rank - 1, 1).elements(),
                      rank == 0 ? 1 : view.shape[rank - 1]);
  with_float_type(view.dtype, [&]<class T>(std::type_identity<T>) {
    const auto* stored = static_cast<const T*>(view.data);
    for (Index i = 0; i < matrix.size(); ++i) matrix.data()[i] = widen<double>(stored[i]);
  });
  return matrix;
}

}  // namespace backcheck::reference
