// A reader for each format. Each throws InvalidArgument.
#pragma once

#include <backcheck/harness/pattern.hpp>

namespace backcheck::harness {

class Archive;
class Tensor;
class TextFile;

bool is_matrix_market_banner(std::string_view line);
/// The file is on the banner.
Pattern read_matrix_market(TextFile& file);
/// `comment` is the last one before the file's place, which may be a header.
Pattern read_edge_list(TextFile& file, std::string_view comment);
/// The Deep Learning Matrix Collection's: the sizes, the row offsets, the columns.
Pattern read_smtx(TextFile& file);

/// These leave it to the caller to name the file.
Pattern pattern_of_array(const Tensor& array);
Pattern pattern_of_archive(const Archive& archive);
/// For an archive that has a `shape`. Its arrays' names may share a prefix.
Pattern read_scipy_matrix(const Archive& archive, const std::string& prefix);

/// Sizes a graph whose ends are still the file's ids, as the bits of unsigned numbers.
void number_nodes(Pattern& graph);

/// Any format, told by its contents.
Pattern read_any_pattern(const std::filesystem::path& path);
/// Why no case can be made on the pattern; empty if one can.
std::string why_too_sparse(const Pattern& pattern);

}  // namespace backcheck::harness
