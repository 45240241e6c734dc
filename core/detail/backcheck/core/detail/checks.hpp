// Argument checks that every operator's shape rules are made of.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <backcheck/core/error.hpp>
#include <backcheck/core/tensor_view.hpp>

namespace backcheck::detail {

std::string lower_case(std::string_view text);

/// The position of `name`, in any letter case, among `names`.
std::size_t find_name(std::string_view argument, std::string_view name,
                      std::span<const std::string_view> names);

/// NumPy's rule; nothing if the shapes do not broadcast.
std::optional<Shape> broadcast(const Shape& left, const Shape& right);

void require_row_major(std::string_view argument, const TensorView& view);
void require_dtype(std::string_view argument, const TensorView& view, DType dtype);
void require_index_dtype(std::string_view argument, const TensorView& view);
void require_float(std::string_view argument, const TensorView& view);
void require_rank(std::string_view argument, const TensorView& view, int rank);
void require_rank_at_least(std::string_view argument, const TensorView& view, int rank);
/// Row-major, of this type and shape.
void require_tensor(std::string_view argument, const TensorView& view, DType dtype,
                    const Shape& shape);
/// Two index arrays of one type and length; returns that length.
std::int64_t require_edge_list(const TensorView& src_index, const TensorView& dst_index);
/// Not null unless empty, and aligned to its element.
void require_data(std::string_view argument, const TensorView& view);

template <class View>
void require_data(std::string_view argument, const std::optional<View>& view) {
  if (view) require_data(argument, *view);
}

InvalidArgument index_out_of_range(std::string_view argument, std::int64_t position,
                                   std::int64_t value, std::int64_t limit);

/// Offsets start at 0, never fall, and end at `end`. `previous` is the one before `value`.
struct Offset {
  std::int64_t position;
  std::int64_t count;
  std::int64_t previous;
  std::int64_t value;
  std::int64_t end;
};
/// Throws InvalidArgument if this offset breaks those rules.
void require_offset(std::string_view argument, const Offset& offset);

}  // namespace backcheck::detail
