// A sparse argument of a case: `x` is x.values, x.shape, and x.row_offsets with x.col_indices or
// else x.indices.
#pragma once

#include <compare>

#include <backcheck/core/sparse.hpp>
#include <backcheck/harness/implementation.hpp>
#include <backcheck/harness/operator.hpp>

namespace backcheck::harness {

struct Coordinate {
  std::int64_t member = 0;
  std::int64_t row = 0;
  std::int64_t col = 0;

  auto operator<=>(const Coordinate&) const = default;
};

/// A sparse argument in a form that is easy to edit.
struct SparseArgument {
  SparseFormat format = SparseFormat::csr;
  DType index_dtype = DType::int32;
  Shape shape;
  std::vector<Coordinate> entries;
  std::optional<Tensor> values{};  ///< absent for a mask, or where they lie elsewhere

  /// The indices must have been checked.
  static SparseArgument read(const Case& c, const std::string& name);
  /// Replaces the argument, whatever its format was. CSR needs `row_order` first.
  void write(const std::string& name, Tensors& tensors, Attributes& attributes) const;
  void write(const std::string& name, Case& c) const { write(name, c.inputs, c.attributes); }

  /// The entries at these positions, in that order.
  SparseArgument take(std::span<const std::int64_t> positions) const;
  /// The positions of the entries, stably sorted by member and row.
  std::vector<std::int64_t> row_order() const;
  /// Keeps the rising positions `kept` of an axis of `shape`, and returns the entries that remain.
  std::vector<std::int64_t> restrict(int axis, std::span<const std::int64_t> kept);
};

/// Adds a sparse argument's parts to an operator's inputs and settings.
void describe_sparse(Operator& op, const std::string& name, SparseFormat format,
                     InputKind values = InputKind::value);

/// These throw InvalidArgument for a part that is missing.
SparsePattern pattern_of(const Call& call, const std::string& name, SparseFormat format);
SparseView sparse_input(const Call& call, const std::string& name, SparseFormat format);
std::optional<SparseResult> sparse_output(const Call& call, const std::string& name);

/// The specs of a sparse result of this many entries, with its indices.
ByName<TensorSpec> sparse_specs(const std::string& name, const SparseView& like, const Shape& shape,
                                std::int64_t entries);

/// These check contents on the host, and throw InvalidArgument for the first that is wrong.
void require_in_range(const std::string& name, std::span<const std::int64_t> indices,
                      std::int64_t limit);
void require_offsets(const std::string& name, std::span<const std::int64_t> offsets,
                     std::int64_t end);
/// For an argument whose shapes have been checked.
void require_sparse_contents(const Case& c, const std::string& name);

}  // namespace backcheck::harness
