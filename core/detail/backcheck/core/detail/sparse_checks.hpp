// Checks of a sparse argument. Its parts are named as in a case file, as in "x.row_offsets".
#pragma once

#include <string>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/core/sparse.hpp>

namespace backcheck::detail {

/// "x.col_indices" or "x.indices".
std::string indices_name(std::string_view argument, SparseFormat format);

void require_format(std::string_view argument, const SparsePattern& pattern, SparseFormat format);
/// Shapes and types; no data is read.
void require_pattern(std::string_view argument, const SparsePattern& pattern);
void require_sparse(std::string_view argument, const SparseView& matrix, DType dtype);

void require_data(std::string_view argument, const SparsePattern& pattern);
void require_data(std::string_view argument, const SparseView& matrix);
void require_data(std::string_view argument, const SparseResult& result);

/// Throws unless `index_dtype` can hold this many entries of the result `argument`.
void require_countable(std::string_view argument, std::int64_t entries, DType index_dtype);

}  // namespace backcheck::detail
