#include <algorithm>
#include <array>
#include <numeric>

#include <backcheck/core/detail/sparse_checks.hpp>
#include <backcheck/harness/sparse_argument.hpp>

namespace backcheck::harness {
namespace {

using detail::indices_name;

/// The coordinate along an axis of `shape`, which has two or three.
std::int64_t Coordinate::* along(const Shape& shape, int axis) {
  constexpr std::array kFields{&Coordinate::member, &Coordinate::row, &Coordinate::col};
  return kFields.at(axis + 3 - shape.rank());
}

SparseFormat format_of(const Case& c, const std::string& name) {
  return c.inputs.contains(name + ".row_offsets") ? SparseFormat::csr : SparseFormat::coo;
}

std::int64_t rows_of(const Shape& shape) { return shape[shape.rank() - 2]; }
std::int64_t all_rows(const Shape& shape) {
  return shape.with_size(shape.rank() - 1, 1).elements();
}

}  // namespace

SparseArgument SparseArgument::read(const Case& c, const std::string& name) {
  const SparseFormat format = format_of(c, name);
  const Tensor& tensor = c.input(indices_name(name, format));
  const std::vector<std::int64_t> indices = tensor.indices();
  const std::int64_t count = tensor.shape().end()[-1];
  SparseArgument a{format, tensor.dtype(), c.attributes.shape(name + ".shape"),
                   std::vector<Coordinate>(count)};
  if (c.inputs.contains(name + ".values")) a.values = c.input(name + ".values");
  if (format == SparseFormat::coo) {
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      a.entries[i % count].*along(a.shape, static_cast<int>(i / count)) = indices[i];
    }
    return a;
  }
  const std::vector<std::int64_t> offsets = c.input(name + ".row_offsets").indices();
  for (std::int64_t r = 0; r + 1 < std::ssize(offsets); ++r) {
    for (std::int64_t k = offsets[r]; k < offsets[r + 1]; ++k) {
      a.entries[k] = {r / rows_of(a.shape), r % rows_of(a.shape), indices[k]};
    }
  }
  return a;
}

void SparseArgument::write(const std::string& name, Tensors& tensors,
                           Attributes& attributes) const {
  std::erase_if(tensors, [&](const auto& part) { return argument_of(part.first) == name; });
  attributes.set(name + ".shape", shape);
  if (values) tensors[name + ".values"] = *values;

  const bool is_csr = format == SparseFormat::csr;
  std::vector<std::int64_t> indices;
  indices.reserve(entries.size() * (is_csr ? 1 : shape.rank()));
  for (int axis = is_csr ? shape.rank() - 1 : 0; axis < shape.rank(); ++axis) {
    const auto field = along(shape, axis);
    for (const Coordinate& entry : entries) indices.push_back(entry.*field);
  }
  const std::int64_t count = std::ssize(entries);
  tensors[indices_name(name, format)] =
      Tensor::of_indices(index_dtype, indices)
          .reshaped(is_csr ? Shape{count} : Shape{shape.rank(), count});
  if (!is_csr) return;
  std::vector<std::int64_t> offsets(all_rows(shape) + 1);
  for (const Coordinate& entry : entries) ++offsets[entry.member * rows_of(shape) + entry.row + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  tensors[name + ".row_offsets"] = Tensor::of_indices(index_dtype, offsets);
}

SparseArgument SparseArgument::take(std::span<const std::int64_t> positions) const {
  SparseArgument taken{format, index_dtype, shape, {}};
  taken.entries.reserve(positions.size());
  for (const std::int64_t position : positions) taken.entries.push_back(entries[position]);
  if (values) taken.values = values->take(0, positions);
  return taken;
}

std::vector<std::int64_t> SparseArgument::row_order() const {
  std::vector<std::int64_t> order = all_positions(std::ssize(entries));
  std::ranges::stable_sort(
      order, {}, [&](std::int64_t k) { return std::pair(entries[k].member, entries[k].row); });
  return order;
}

std::vector<std::int64_t> SparseArgument::restrict(int axis, std::span<const std::int64_t> kept) {
  const auto field = along(shape, axis);
  std::vector<std::int64_t> renumbered(kept.empty() ? 0 : kept.back() + 1, -1);
  for (std::int64_t i = 0; i < std::ssize(kept); ++i) renumbered[kept[i]] = i;
  std::vector<std::int64_t> remaining;
  for (std::int64_t k = 0; k < std::ssize(entries); ++k) {
    std::int64_t& coordinate = entries[k].*field;
    if (coordinate >= std::ssize(renumbered) || renumbered[coordinate] < 0) continue;
    coordinate = renumbered[coordinate];
    remaining.push_back(k);
  }
  *this = take(remaining);
  shape = shape.with_size(axis, std::ssize(kept));
  return remaining;
}

void describe_sparse(Operator& op, const std::string& name, SparseFormat format, InputKind values) {
  op.inputs.push_back({name + ".values", values});
  if (format == SparseFormat::csr) op.inputs.push_back({name + ".row_offsets", InputKind::index});
  op.inputs.push_back({indices_name(name, format), InputKind::index});
  op.settings.push_back({name + ".shape", Domain::shape});
}

SparsePattern pattern_of(const Call& call, const std::string& name, SparseFormat format) {
  const TensorView& indices = call.input(indices_name(name, format));
  const Shape& shape = call.attributes.shape(name + ".shape");
  return format == SparseFormat::csr
             ? SparsePattern::csr(shape, call.input(name + ".row_offsets"), indices)
             : SparsePattern::coo(shape, indices);
}

SparseView sparse_input(const Call& call, const std::string& name, SparseFormat format) {
  return {pattern_of(call, name, format), call.input(name + ".values")};
}

std::optional<SparseResult> sparse_output(const Call& call, const std::string& name) {
  const auto values = call.output(name + ".values");
  if (!values) return std::nullopt;
  const auto offsets = call.output(name + ".row_offsets");
  return SparseResult{
      *values, call.output(indices_name(name, offsets ? SparseFormat::csr : SparseFormat::coo)),
      offsets};
}

ByName<TensorSpec> sparse_specs(const std::string& name, const SparseView& like, const Shape& shape,
                                std::int64_t entries) {
  const DType index_dtype = like.pattern.indices.dtype;
  detail::require_countable(name, entries, index_dtype);
  ByName<TensorSpec> specs{{name + ".values", {like.values.dtype, {entries}}}};
  if (like.pattern.format() == SparseFormat::coo) {
    specs[name + ".indices"] = {index_dtype, {shape.rank(), entries}};
  } else {
    specs[name + ".col_indices"] = {index_dtype, {entries}};
    specs[name + ".row_offsets"] = {index_dtype, {all_rows(shape) + 1}};
  }
  return specs;
}

void require_in_range(const std::string& name, std::span<const std::int64_t> indices,
                      std::int64_t limit) {
  for (std::int64_t k = 0; k < std::ssize(indices); ++k) {
    if (indices[k] < 0 || indices[k] >= limit) {
      throw detail::index_out_of_range(name, k, indices[k], limit);
    }
  }
}

void require_offsets(const std::string& name, std::span<const std::int64_t> offsets,
                     std::int64_t end) {
  const std::int64_t count = std::ssize(offsets);
  for (std::int64_t k = 0; k < count; ++k) {
    detail::require_offset(name, {k, count, k == 0 ? 0 : offsets[k - 1], offsets[k], end});
  }
}

void require_sparse_contents(const Case& c, const std::string& name) {
  const SparseFormat format = format_of(c, name);
  const std::string part = indices_name(name, format);
  const std::vector<std::int64_t> indices = c.input(part).indices();
  const Shape& shape = c.attributes.shape(name + ".shape");
  if (format == SparseFormat::csr) {
    const std::string offsets = name + ".row_offsets";
    require_offsets(offsets, c.input(offsets).indices(), std::ssize(indices));
    return require_in_range(part, indices, shape.end()[-1]);
  }
  const std::size_t count = indices.size() / shape.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    require_in_range(part + "[" + std::to_string(axis) + "]",
                     std::span(indices).subspan(axis * count, count), shape[axis]);
  }
}

}  // namespace backcheck::harness
