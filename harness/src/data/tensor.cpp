#include <cstring>
#include <numeric>

#include <Eigen/Core>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/tensor.hpp>

namespace backcheck::harness {
namespace {

template <class T>
T load(const std::vector<std::byte>& bytes, std::int64_t flat) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes.data() + flat * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void store(std::vector<std::byte>& bytes, std::int64_t flat, T value) {
  std::memcpy(bytes.data() + flat * sizeof(T), &value, sizeof(T));
}

}  // namespace

Tensor::Tensor(DType dtype, const Shape& shape, const std::vector<Wide>& values)
    : Tensor(dtype, shape) {
  if (std::ssize(values) != size()) {
    throw InvalidArgument("values", std::to_string(size()), std::to_string(values.size()));
  }
  for (std::int64_t i = 0; i < size(); ++i) set(i, values[i]);
}

Tensor Tensor::of_indices(DType dtype, std::span<const std::int64_t> indices) {
  Tensor tensor(dtype, {std::ssize(indices)});
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (dtype == DType::int32) {
      store(tensor.bytes_, i, static_cast<std::int32_t>(indices[i]));
    } else {
      store(tensor.bytes_, i, indices[i]);
    }
  }
  return tensor;
}

Wide Tensor::get(std::int64_t flat) const {
  switch (dtype()) {
    case DType::float64: return load<double>(bytes_, flat);
    case DType::float32: return load<float>(bytes_, flat);
    case DType::float16: return static_cast<float>(load<Eigen::half>(bytes_, flat));
    case DType::bfloat16: return static_cast<float>(load<Eigen::bfloat16>(bytes_, flat));
    case DType::int32: return load<std::int32_t>(bytes_, flat);
    case DType::int64: break;
  }
  return static_cast<Wide>(load<std::int64_t>(bytes_, flat));
}

void Tensor::set(std::int64_t flat, Wide value) {
  const Wide exact = round_to(dtype(), value);
  switch (dtype()) {
    case DType::float64: return store(bytes_, flat, static_cast<double>(exact));
    case DType::float32: return store(bytes_, flat, static_cast<float>(exact));
    case DType::float16: return store(bytes_, flat, Eigen::half(static_cast<float>(exact)));
    case DType::bfloat16: return store(bytes_, flat, Eigen::bfloat16(static_cast<float>(exact)));
    case DType::int32: return store(bytes_, flat, static_cast<std::int32_t>(exact));
    case DType::int64: return store(bytes_, flat, static_cast<std::int64_t>(exact));
  }
}

std::vector<std::int64_t> Tensor::indices() const {
  std::vector<std::int64_t> result(size());
  for (std::int64_t i = 0; i < size(); ++i) {
    result[i] =
        dtype() == DType::int32 ? load<std::int32_t>(bytes_, i) : load<std::int64_t>(bytes_, i);
  }
  return result;
}

Tensor Tensor::converted(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  Tensor result(dtype, shape());
  const bool widens = this->dtype() == DType::bfloat16 && dtype == DType::float32;
  const bool narrows = this->dtype() == DType::float32 && dtype == DType::bfloat16;
  // bfloat16 is float32's upper half, so a case file keeps even a NaN's payload.
  for (std::int64_t i = 0; i < size(); ++i) {
    if (widens) {
      store(result.bytes_, 2 * i + 1, load<std::uint16_t>(bytes_, i));
    } else if (narrows && load<std::uint16_t>(bytes_, 2 * i) == 0) {
      store(result.bytes_, i, load<std::uint16_t>(bytes_, 2 * i + 1));
    } else {
      result.set(i, get(i));
    }
  }
  return result;
}

Tensor Tensor::reshaped(const Shape& shape) && {
  spec_.shape = shape;
  return std::move(*this);
}

Tensor Tensor::take(int axis, std::span<const std::int64_t> positions) const {
  Tensor result(dtype(), shape().with_size(axis, std::ssize(positions)));
  if (result.size() == 0) return result;
  std::size_t slice = size_of(dtype());
  for (int inner = axis + 1; inner < shape().rank(); ++inner) slice *= shape()[inner];
  std::byte* to = result.bytes_.data();
  for (std::size_t block = 0; block < bytes_.size(); block += slice * shape()[axis]) {
    for (const std::int64_t position : positions) {
      std::memcpy(to, bytes_.data() + block + position * slice, slice);
      to += slice;
    }
  }
  return result;
}

Tensor Tensor::gather(std::span<const std::int64_t> positions, const Shape& shape) const {
  Tensor result(dtype(), shape);
  const std::size_t element = size_of(dtype());
  for (std::int64_t i = 0; i < result.size(); ++i) {
    std::memcpy(&result.bytes_[i * element], &bytes_[positions[i] * element], element);
  }
  return result;
}

std::vector<std::int64_t> all_positions(std::int64_t size) {
  std::vector<std::int64_t> positions(size);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

std::vector<std::int64_t> unravel(std::int64_t flat, const Shape& shape) {
  std::vector<std::int64_t> index(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

}  // namespace backcheck::harness
