// What scipy.sparse.save_npz writes, and the same arrays saved by hand.
#include <array>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/limits.hpp>
#include <backcheck/harness/sparse_argument.hpp>

#include "files/archive.hpp"
#include "files/npy.hpp"
#include "files/pattern_formats.hpp"

namespace backcheck::harness {
namespace {

using Indices = std::vector<std::int64_t>;

class Reader {
 public:
  Reader(const Archive& archive, std::string prefix)
      : archive_(archive), prefix_(std::move(prefix)) {}

  Pattern read() {
    const std::string format = read_format();
    const Indices shape = indices("shape", 2);
    require_in_range("shape", shape, kMostSide + 1);
    matrix_.rows = shape[0];
    matrix_.cols = shape[1];
    matrix_.format = "SciPy " + format;
    const Tensor data = numbers_of("data", archive_.read(prefix_ + "data"));
    detail::require_rank("data", data.view(), format == "bsr" ? 3 : format == "dia" ? 2 : 1);
    if (format == "dia") {
      read_diagonals(data);
      return std::move(matrix_);
    }
    matrix_.values = reals_of(data);
    if (format == "csr") expand(shape[0], shape[1], data.size(), matrix_.row, matrix_.col);
    if (format == "csc") expand(shape[1], shape[0], data.size(), matrix_.col, matrix_.row);
    if (format == "bsr") read_blocks(data.shape());
    if (format == "coo") read_coordinates(data.size());
    return std::move(matrix_);
  }

 private:
  std::string read_format() {
    if (!archive_.contains(prefix_ + "format")) {
      if (!archive_.contains(prefix_ + "indptr")) return "coo";
      matrix_.assumptions.emplace_back("no format is named, so indptr runs over rows");
      return "csr";
    }
    const Array format = archive_.read(prefix_ + "format");
    const auto* name = std::get_if<std::string>(&format);
    if (name == nullptr) throw InvalidArgument("format", "text", "numbers");
    constexpr std::array<std::string_view, 5> kFormats{"csr", "csc", "coo", "bsr", "dia"};
    return std::string(kFormats.at(detail::find_name("format", *name, kFormats)));
  }

  Indices indices(const std::string& name, std::int64_t count) const {
    Indices all = archive_.integers(prefix_ + name);
    if (std::ssize(all) == count) return all;
    throw InvalidArgument(name, std::to_string(count) + " elements", std::to_string(all.size()));
  }

  void expand(std::int64_t lines, std::int64_t length, std::int64_t entries, Indices& line,
              Indices& within) const {
    const Indices offsets = indices("indptr", lines + 1);
    require_offsets("indptr", offsets, entries);
    within = indices("indices", entries);
    require_in_range("indices", within, length);
    line.reserve(entries);
    for (std::int64_t i = 0; i < lines; ++i) line.resize(offsets[i + 1], i);
  }

  void read_coordinates(std::int64_t entries) {
    if (archive_.contains(prefix_ + "coords")) {
      const Indices both = indices("coords", 2 * entries);
      matrix_.row.assign(both.begin(), both.begin() + entries);
      matrix_.col.assign(both.begin() + entries, both.end());
    } else {
      matrix_.row = indices("row", entries);
      matrix_.col = indices("col", entries);
    }
    require_in_range("row", matrix_.row, matrix_.rows);
    require_in_range("col", matrix_.col, matrix_.cols);
  }

  void read_blocks(const Shape& data) {
    const std::int64_t height = data[1];
    const std::int64_t width = data[2];
    if (height == 0 || width == 0 || matrix_.rows % height != 0 || matrix_.cols % width != 0) {
      throw InvalidArgument("data", "blocks that tile the matrix", to_string(data));
    }
    Indices down;
    Indices across;
    expand(matrix_.rows / height, matrix_.cols / width, data[0], down, across);
    for (std::int64_t k = 0; k < data.elements(); ++k) {
      const std::int64_t block = k / width / height;
      matrix_.row.push_back(down[block] * height + k / width % height);
      matrix_.col.push_back(across[block] * width + k % width);
    }
    matrix_.assumptions.emplace_back("every value of a block is an entry, zeros too");
  }

  /// Column j of `data` lies in column j of the matrix, and what falls outside is padding.
  void read_diagonals(const Tensor& data) {
    const Indices offsets = indices("offsets", data.shape()[0]);
    const std::int64_t length = data.shape()[1];
    for (std::int64_t k = 0; k < data.size(); ++k) {
      const std::int64_t offset = offsets[k / length];
      const std::int64_t col = k % length;
      const bool is_inside = col < matrix_.cols && offset <= col && offset > col - matrix_.rows;
      const auto value = static_cast<double>(data.get(k));
      if (is_inside && value != 0) matrix_.add(col - offset, col, value);
    }
    matrix_.assumptions.emplace_back("zeros on the diagonals are not entries");
  }

  const Archive& archive_;
  std::string prefix_;
  Pattern matrix_;
};

}  // namespace

Pattern read_scipy_matrix(const Archive& archive, const std::string& prefix) {
  return Reader(archive, prefix).read();
}

}  // namespace backcheck::harness
