#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace backcheck::harness {

/// A sparse matrix or a graph from a file, after symmetric expansion and with repeats kept.
/// As a graph, each entry is an edge from its row to its column.
struct Pattern {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::vector<std::int64_t> row;
  std::vector<std::int64_t> col;
  std::vector<double> values;  ///< may be empty if every one is 1
  std::string format;
  std::vector<std::string> assumptions;  ///< what the reader decided that the file does not say

  std::int64_t entries() const { return static_cast<std::int64_t>(row.size()); }
  double value(std::int64_t k) const { return values.empty() ? 1 : values[k]; }
  /// A pattern takes all its entries with values, or all without.
  void add(std::int64_t r, std::int64_t c) {
    row.push_back(r);
    col.push_back(c);
  }
  void add(std::int64_t r, std::int64_t c, double value) {
    add(r, c);
    values.push_back(value);
  }
};

/// Reads any format of docs/files.md. Throws InvalidArgument, with the line if there is one.
Pattern read_pattern(const std::filesystem::path& path);

}  // namespace backcheck::harness
