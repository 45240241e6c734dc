// The tensors of a recipe of sparse times sparse, and its expected results. Every term is listed,
// and the distinct places among them are the full pattern.
#include "sparse_matmul/made_matrix.cuh"

namespace backcheck::properties::sparse_matmul {
namespace {

MadeMatrix transposed(DevicePool& pool, const MadeMatrix& given) {
  const MadeMatrix from = given;
  auto* const keys = pool.take<std::uint64_t>(from.count);
  for_each(pool, from.count, [=] PORTABLE(std::int64_t k) {
    keys[k] = key_of(from.member(k) * from.cols + from.col(k), from.row(k));
  });
  return {from.members, from.cols, from.rows, from.count, keys, from.values};
}

/// The terms of a b: for each entry of a, a stretch of b's entries in the order of their rows.
struct Product {
  MadeMatrix a;
  MadeMatrix b;
  const std::uint64_t* b_by_row;  ///< keys of a row, and an entry's position
  const std::int64_t* stretches;  ///< for each entry of a: its start, length and first term
  std::int64_t terms;

  /// Calls that share an entry of a.
  static constexpr std::int64_t kLanes = 8;

  template <class Visit>
  PORTABLE void visit(std::int64_t call, const Visit& visit) const {
    const std::int64_t k = call / kLanes;
    const std::int64_t* const stretch = stretches + 3 * k;
    for (std::int64_t i = call % kLanes; i < stretch[1]; i += kLanes) {
      const std::int64_t other = low_of(b_by_row[stretch[0] + i]);
      visit(stretch[2] + i, key_of(high_of(a.keys[k]), b.col(other)), k, other);
    }
  }
};

Product product_of(DevicePool& pool, const MadeMatrix& left, const MadeMatrix& right) {
  const MadeMatrix a = left;
  const MadeMatrix b = right;
  auto* const by_row = pool.take<std::uint64_t>(b.count);
  for_each(pool, b.count,
           [=] PORTABLE(std::int64_t k) { by_row[k] = key_of(high_of(b.keys[k]), k); });
  sort(pool, by_row, b.count);
  auto* const stretches = pool.take<std::int64_t>(3 * a.count);
  auto* const terms = pool.filled<Count>(1);
  for_each(pool, a.count, [=] PORTABLE(std::int64_t k) {
    const std::int64_t row = a.member(k) * b.rows + a.col(k);
    const std::int64_t start = first_from(by_row, b.count, key_of(row, 0));
    const std::int64_t length = first_from(by_row, b.count, key_of(row + 1, 0)) - start;
    stretches[3 * k] = start;
    stretches[3 * k + 1] = length;
    stretches[3 * k + 2] = static_cast<std::int64_t>(atomic_add(terms, static_cast<Count>(length)));
  });
  return {a, b, by_row, stretches, static_cast<std::int64_t>(pool.read(terms))};
}

/// Returns the full pattern.
MadeMatrix multiply(const Maker& maker, const Product& given, Sums& result) {
  const Product product = given;
  DevicePool& pool = maker.pool;
  auto* const places = pool.take<std::uint64_t>(product.terms);
  for_each(pool, product.a.count * Product::kLanes, [=] PORTABLE(std::int64_t call) {
    product.visit(call, [&](std::int64_t term, std::uint64_t place, std::int64_t, std::int64_t) {
      places[term] = place;
    });
  });
  MadeMatrix full{product.a.members, product.a.rows, product.b.cols, product.terms, places};
  make_distinct(pool, full);
  const Sums sums = result = maker.sums(full.count);
  for_each(pool, product.a.count * Product::kLanes, [=] PORTABLE(std::int64_t call) {
    product.visit(call,
                  [&](std::int64_t, std::uint64_t place, std::int64_t in_a, std::int64_t in_b) {
                    add_term(sums, Term::of(first_from(full.keys, full.count, place),
                                            product.a.values[in_a] * product.b.values[in_b]));
                  });
  });
  return full;
}

/// With an `operand`, the result lies at its entries.
void expect(Maker& maker, SparseFormat format, const std::string& name, const Product& product,
            const MadeMatrix* operand) {
  constexpr TermForm kForm{.roundings = 1};
  Sums sums;
  const MadeMatrix full = multiply(maker, product, sums);
  if (operand == nullptr) {
    maker.made.outputs[name + ".values"] = {{maker.c.dtype, {full.count}}, sums, kForm};
    for (const auto& [part, array] : index_arrays(maker, format, name, full)) {
      maker.made.outputs[part] = {.spec = array.spec, .indices = array.indices};
    }
    return;
  }
  const std::uint64_t* const wanted = operand->keys;
  const Sums picked = maker.expect(name + ".values", {operand->count}, kForm);
  for_each(maker.pool, operand->count, [=] PORTABLE(std::int64_t k) {
    const std::int64_t at = first_from(full.keys, full.count, wanted[k]);
    if (at == full.count || full.keys[at] != wanted[k]) return;
    add_term(picked, {k, sums.values[at], sums.magnitudes[at], sums.terms[at]});
  });
}

}  // namespace

Made make_all_sparse(const Kind& kind, const Case& c, DevicePool& pool) {
  Maker maker(c, pool);
  const SparseFormat format = kind.format;
  const bool is_forward = kind.pass == Pass::forward;
  MadeMatrix x =
      draw_pattern(maker, format, kind.like("x_grad"), maker.size("batch") * maker.size("entries"));
  MadeMatrix y{};
  MadeMatrix out_grad{};
  std::vector<Product> products;
  // Hubs that meet give far more terms than the sizes suggest. Then the others get fewer entries.
  const double most_terms = 4 * likely_terms(kind, c) + 0x1p16;
  for (std::int64_t count = maker.size("batch") * maker.size("y_entries");;) {
    y = draw_pattern(maker, format, kind.like("y_grad"), count);
    if (is_forward) {
      products = {product_of(pool, x, y)};
    } else {
      out_grad = draw_pattern(maker, format, kind.like("out"), count);
      products = {product_of(pool, out_grad, transposed(pool, y)),
                  product_of(pool, transposed(pool, x), out_grad)};
    }
    const auto terms = static_cast<double>(std::max(products.front().terms, products.back().terms));
    if (terms <= most_terms || count == 1) break;
    count = std::max<std::int64_t>(count / (terms > 16 * most_terms ? 4 : 2), 1);
  }
  add_input(maker, format, "x", x);
  add_input(maker, format, "y", y);
  maker.made.sizes = {{"entries", x.count / x.members}, {"y_entries", y.count / y.members}};
  const auto expect_if_asked = [&](const std::string& name, Product product, const MadeMatrix& a,
                                   const MadeMatrix& b, const MadeMatrix& operand) {
    if (!c.asks_for(name)) return;
    product.a.values = a.values;
    product.b.values = b.values;
    expect(maker, format, name, product, kind.has_full_outputs(c.attributes) ? nullptr : &operand);
  };
  if (is_forward) {
    expect_if_asked("out", products[0], x, y, x);
  } else {
    add_input(maker, format, "out_grad", out_grad);
    expect_if_asked("x_grad", products[0], out_grad, y, x);
    expect_if_asked("y_grad", products[1], x, out_grad, y);
  }
  return std::move(maker.made);
}

}  // namespace backcheck::properties::sparse_matmul
