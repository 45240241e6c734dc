#include <limits>

#include <backcheck/core/detail/sparse_checks.hpp>

namespace backcheck::detail {
namespace {

std::string part(std::string_view argument, const char* name) {
  return std::string(argument) + "." + name;
}

const char* format_name(SparseFormat format) { return format == SparseFormat::csr ? "CSR" : "COO"; }

}  // namespace

std::string indices_name(std::string_view argument, SparseFormat format) {
  return part(argument, format == SparseFormat::csr ? "col_indices" : "indices");
}

void require_format(std::string_view argument, const SparsePattern& pattern, SparseFormat format) {
  if (pattern.format() != format) {
    throw InvalidArgument(argument, format_name(format), format_name(pattern.format()));
  }
}

void require_pattern(std::string_view argument, const SparsePattern& pattern) {
  const int rank = pattern.shape.rank();
  if (rank != 2 && rank != 3) {
    throw InvalidArgument(part(argument, "shape"), "[rows, cols] or [B, rows, cols]",
                          to_string(pattern.shape));
  }
  const std::string name = indices_name(argument, pattern.format());
  const TensorView& indices = pattern.indices;
  require_index_dtype(name, indices);
  require_row_major(name, indices);
  if (pattern.row_offsets) {
    require_rank(name, indices, 1);
    require_tensor(part(argument, "row_offsets"), *pattern.row_offsets, indices.dtype,
                   {pattern.members() * pattern.rows() + 1});
  } else if (indices.shape.rank() != 2 || indices.shape[0] != rank) {
    throw InvalidArgument(name, "shape [" + std::to_string(rank) + ", nnz]",
                          to_string(indices.shape));
  }
  if (pattern.entries() > 0 && pattern.shape.elements() == 0) {
    throw InvalidArgument(name, "no entries in a matrix of shape " + to_string(pattern.shape),
                          std::to_string(pattern.entries()));
  }
}

void require_sparse(std::string_view argument, const SparseView& matrix, DType dtype) {
  require_pattern(argument, matrix.pattern);
  require_tensor(part(argument, "values"), matrix.values, dtype, {matrix.pattern.entries()});
}

void require_data(std::string_view argument, const SparsePattern& pattern) {
  require_data(indices_name(argument, pattern.format()), pattern.indices);
  require_data(part(argument, "row_offsets"), pattern.row_offsets);
}

void require_data(std::string_view argument, const SparseView& matrix) {
  require_data(argument, matrix.pattern);
  require_data(part(argument, "values"), matrix.values);
}

void require_data(std::string_view argument, const SparseResult& result) {
  require_data(part(argument, "values"), result.values);
  require_data(indices_name(argument, result.row_offsets ? SparseFormat::csr : SparseFormat::coo),
               result.indices);
  require_data(part(argument, "row_offsets"), result.row_offsets);
}

void require_countable(std::string_view argument, std::int64_t entries, DType index_dtype) {
  if (index_dtype == DType::int32 && entries > std::numeric_limits<std::int32_t>::max()) {
    throw InvalidArgument(argument, "at most 2^31 - 1 entries with int32 indices",
                          std::to_string(entries));
  }
}

}  // namespace backcheck::detail
