// The tensors of a recipe of sparse times dense or of the masked product, and its expected results.
//
// Each has a term for each entry (row, col) and each f along the dense width. It joins three
// tensors: one at the entry, one at (row, f) and one at (col, f). An output is the place of one,
// and its terms are the products of the other two.
#include "sparse_matmul/made_matrix.cuh"

namespace backcheck::properties::sparse_matmul {
namespace {

enum class Place : std::uint8_t { entry, row, col };

struct Site {
  std::int64_t entry, member, row, col, f;
};

struct Operand {
  Place place;
  std::int64_t member_stride = 0;
  std::int64_t line_stride = 0;
  std::int64_t width_stride = 0;
  const double* values = nullptr;

  PORTABLE std::int64_t at(const Site& site) const {
    if (place == Place::entry) return site.entry;
    return site.member * member_stride + site.f * width_stride +
           (place == Place::row ? site.row : site.col) * line_stride;
  }
};

struct Laid {
  Operand operand;
  Shape shape;
};

Laid dense(const MadeMatrix& matrix, Place place, std::int64_t width, bool is_shared,
           bool is_transposed = false) {
  const std::int64_t lines = place == Place::row ? matrix.rows : matrix.cols;
  const bool has_members = matrix.members > 1 && !is_shared;
  const Shape member = is_transposed ? Shape{width, lines} : Shape{lines, width};
  return {{place, has_members ? lines * width : 0, is_transposed ? 1 : width,
           is_transposed ? lines : 1},
          has_members ? member.stacked(matrix.members) : member};
}

/// No lambda, since on the host nvcc calls those through a pointer.
struct Products {
  MadeMatrix matrix;
  std::int64_t width;
  Operand to, a, b;

  PORTABLE Term operator()(std::int64_t i) const {
    const std::int64_t k = i / width;
    const Site site{k, matrix.member(k), matrix.row(k), matrix.col(k), i % width};
    return Term::of(to.at(site), a.values[a.at(site)] * b.values[b.at(site)]);
  }
};

void expect(Maker& maker, const std::string& name, const MadeMatrix& matrix, std::int64_t width,
            const Laid& result, const Laid& left, const Laid& right) {
  if (!maker.c.asks_for(name)) return;
  const Operand to = result.operand;
  const Sums sums = maker.expect(to.place == Place::entry ? name + ".values" : name, result.shape,
                                 {.roundings = 1});
  add_terms(maker.pool, sums, matrix.count * width,
            Products{matrix, width, to, left.operand, right.operand});
}

}  // namespace

Made make_with_dense(const Kind& kind, const Case& c, DevicePool& pool) {
  Maker maker(c, pool);
  const bool is_masked = kind.operands == Operands::masked;
  const Argument sparse = kind.like(is_masked ? "out" : "x_grad");
  // A mask and the cotangent at its entries have one pattern.
  MadeMatrix matrix = draw_pattern(maker, kind.format, {"x", true, sparse.down, sparse.across},
                                   maker.size("batch") * maker.size("entries"));
  add_input(maker, kind.format, sparse.name, matrix);
  maker.made.sizes["entries"] = matrix.count / matrix.members;
  const std::int64_t width = maker.size(is_masked ? "inner" : "cols");
  const auto is_shared = [&](const char* name) {
    return maker.choice("shared") == name || maker.choice("shared") == "both";
  };
  const Laid entries{{.place = Place::entry, .values = matrix.values}, {matrix.count}};
  Laid by_row = dense(matrix, Place::row, width, is_masked && is_shared("x"));
  Laid y = dense(matrix, Place::col, width, is_shared("y"), is_masked);
  y.operand.values = maker.values("y", y.shape);
  if (is_masked || kind.pass == Pass::backward) {
    by_row.operand.values = maker.values(is_masked ? "x" : "out_grad", by_row.shape);
  }
  expect(maker, is_masked ? "out" : "x_grad", matrix, width, entries, by_row, y);
  expect(maker, is_masked ? "x_grad" : "out", matrix, width, by_row, entries, y);
  expect(maker, "y_grad", matrix, width, y, entries, by_row);
  return std::move(maker.made);
}

}  // namespace backcheck::properties::sparse_matmul
