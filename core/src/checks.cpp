#include <algorithm>
#include <cctype>
#include <vector>

#include <backcheck/core/detail/checks.hpp>

namespace backcheck::detail {
namespace {

/// The letters to add, drop, change or swap.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> d(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        d[i][j] = i + j;
        continue;
      }
      const std::size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      d[i][j] = std::min({d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
      }
    }
  }
  return d.back().back();
}

std::string suggestion(const std::string& name, std::span<const std::string_view> names) {
  constexpr std::size_t kLongestName = 100;
  if (names.empty() || name.size() > kLongestName) return "";
  const auto distance = [&](std::string_view known) {
    return edit_distance(name, lower_case(known));
  };
  const std::string_view nearest = std::ranges::min(names, {}, distance);
  if (distance(nearest) > std::max<std::size_t>(1, name.size() / 3)) return "";
  return "; did you mean '" + std::string(nearest) + "'?";
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lowered;
}

std::size_t find_name(std::string_view argument, std::string_view name,
                      std::span<const std::string_view> names) {
  auto found = std::ranges::find(names, name);
  if (found == names.end()) found = std::ranges::find(names, lower_case(name), lower_case);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  std::string choices;
  for (const auto choice : names) choices.append(choices.empty() ? "one of " : ", ").append(choice);
  throw InvalidArgument(argument, choices,
                        "'" + std::string(name) + "'" + suggestion(lower_case(name), names));
}

std::optional<Shape> broadcast(const Shape& left, const Shape& right) {
  const int rank = std::max(left.rank(), right.rank());
  std::vector<std::int64_t> sizes(rank);
  for (int back = 1; back <= rank; ++back) {
    const std::int64_t a = back <= left.rank() ? left[left.rank() - back] : 1;
    const std::int64_t b = back <= right.rank() ? right[right.rank() - back] : 1;
    if (a != b && a != 1 && b != 1) return std::nullopt;
    sizes[rank - back] = a == 1 ? b : a;
  }
  return Shape(sizes);
}

void require_row_major(std::string_view argument, const TensorView& view) {
  if (view.strides.empty()) return;
  if (std::ssize(view.strides) != view.shape.rank()) {
    throw InvalidArgument(argument, "one stride for each axis of " + to_string(view.shape),
                          std::to_string(view.strides.size()));
  }
  if (view.shape.elements() == 0) return;
  std::int64_t packed = 1;
  for (int axis = view.shape.rank() - 1; axis >= 0; --axis) {
    if (view.shape[axis] != 1 && view.strides[axis] != packed) {
      throw Unsupported(std::string(argument) + ": strided views are not supported: axis " +
                        std::to_string(axis) + " has stride " + std::to_string(view.strides[axis]) +
                        ", where row-major order has " + std::to_string(packed));
    }
    packed *= view.shape[axis];
  }
}

void require_dtype(std::string_view argument, const TensorView& view, DType dtype) {
  if (view.dtype != dtype) throw InvalidArgument(argument, name_of(dtype), name_of(view.dtype));
}

void require_index_dtype(std::string_view argument, const TensorView& view) {
  if (!is_integer(view.dtype)) {
    throw InvalidArgument(argument, "int32 or int64", name_of(view.dtype));
  }
}

void require_float(std::string_view argument, const TensorView& view) {
  if (is_integer(view.dtype)) {
    throw InvalidArgument(argument, "float64, float32, float16 or bfloat16", name_of(view.dtype));
  }
}

void require_rank(std::string_view argument, const TensorView& view, int rank) {
  if (view.shape.rank() != rank) {
    throw InvalidArgument(argument, "rank " + std::to_string(rank),
                          "shape " + to_string(view.shape));
  }
}

void require_rank_at_least(std::string_view argument, const TensorView& view, int rank) {
  if (view.shape.rank() < rank) {
    throw InvalidArgument(argument, "rank " + std::to_string(rank) + " or more",
                          "shape " + to_string(view.shape));
  }
}

void require_tensor(std::string_view argument, const TensorView& view, DType dtype,
                    const Shape& shape) {
  require_dtype(argument, view, dtype);
  if (view.shape != shape) {
    throw InvalidArgument(argument, "shape " + to_string(shape), to_string(view.shape));
  }
  require_row_major(argument, view);
}

std::int64_t require_edge_list(const TensorView& src_index, const TensorView& dst_index) {
  require_index_dtype("src_index", src_index);
  require_rank("src_index", src_index, 1);
  require_row_major("src_index", src_index);
  require_tensor("dst_index", dst_index, src_index.dtype, src_index.shape);
  return src_index.shape[0];
}

void require_data(std::string_view argument, const TensorView& view) {
  if (view.shape.elements() == 0) return;
  if (view.data == nullptr) {
    throw InvalidArgument(argument, "data for shape " + to_string(view.shape), "a null pointer");
  }
  const std::size_t alignment = size_of(view.dtype);
  if (const auto excess = reinterpret_cast<std::uintptr_t>(view.data) % alignment; excess != 0) {
    throw InvalidArgument(argument, "a pointer aligned to " + std::to_string(alignment) + " bytes",
                          "one that is off by " + std::to_string(excess));
  }
}

InvalidArgument index_out_of_range(std::string_view argument, std::int64_t position,
                                   std::int64_t value, std::int64_t limit) {
  return {std::string(argument) + "[" + std::to_string(position) + "]",
          "an index in [0, " + std::to_string(limit) + ")", std::to_string(value)};
}

void require_offset(std::string_view argument, const Offset& offset) {
  const auto [position, count, previous, value, end] = offset;
  std::string expected;
  if (position == 0 && value != 0) {
    expected = "the first offset to be 0";
  } else if (position > 0 && value < previous) {
    expected = "offsets that never fall, so at least " + std::to_string(previous);
  } else if (position == count - 1 && value != end) {
    expected = "the last offset to be " + std::to_string(end);
  } else {
    return;
  }
  throw InvalidArgument(std::string(argument) + "[" + std::to_string(position) + "]", expected,
                        std::to_string(value));
}

}  // namespace backcheck::detail
