// The tensors of a recipe of CVM, and its expected results.
#include "common/maker.cuh"
#include "cvm/recipes.hpp"

namespace backcheck::properties::cvm {
namespace {

/// Whole numbers that every type holds.
PORTABLE double count_at(std::uint64_t stream, std::int64_t i) {
  return static_cast<double>(below(random_bits(stream, i), 256));
}

void make_forward(Maker& maker, std::int64_t rows, std::int64_t cols, bool use_cvm) {
  double* const x = maker.values("x", {rows, cols});
  const std::uint64_t counts = maker.stream("counts");
  for_each(maker.pool, 2 * rows,
           [=] PORTABLE(std::int64_t i) { x[i / 2 * cols + i % 2] = count_at(counts, i); });
  if (!maker.c.asks_for("out")) return;
  const std::int64_t width = use_cvm ? cols : cols - 2;
  const Sums out = maker.expect("out", {rows, width}, {.quantum = 0}, 1);
  for_each(maker.pool, rows * width, [=] PORTABLE(std::int64_t i) {
    const double* const row = x + i / width * cols;
    const std::int64_t col = i % width + cols - width;
    out.values[i] = row[col];
    if (col >= 2) return;
    const double show = log1p(row[0]);
    const double click = log1p(row[1]);
    out.values[i] = col == 0 ? show : click - show;
    out.magnitudes[i] = roundoffs_of_logarithm(show) +
                        (col == 0 ? 0 : roundoffs_of_logarithm(click) + fabs(click - show));
  });
}

/// Returns where each sequence ends.
const std::uint64_t* make_lod(Maker& maker, std::int64_t rows, std::int64_t sequences) {
  auto* const ends = maker.pool.take<std::uint64_t>(sequences);
  const Spread spread = maker.spread("starts", sequences, rows + 1);
  for_each(maker.pool, sequences,
           [=] PORTABLE(std::int64_t s) { ends[s] = s == 0 ? rows : spread(s); });
  sort(maker.pool, ends, sequences);
  int* const lod = maker.indices("lod", {sequences + 1});
  for_each(maker.pool, sequences + 1,
           [=] PORTABLE(std::int64_t s) { lod[s] = s == 0 ? 0 : static_cast<int>(ends[s - 1]); });
  return ends;
}

void make_backward(Maker& maker, std::int64_t rows, std::int64_t cols, bool use_cvm) {
  const bool has_lod = maker.choice("with_lod") == "yes";
  const std::int64_t sequences = has_lod ? maker.size("sequences") : rows;
  const std::uint64_t* const ends = has_lod ? make_lod(maker, rows, sequences) : nullptr;
  maker.made.sizes["sequences"] = sequences;
  double* const cvm = maker.values("cvm", {sequences, 2});
  const std::uint64_t counts = maker.stream("counts");
  for_each(maker.pool, 2 * sequences,
           [=] PORTABLE(std::int64_t i) { cvm[i] = count_at(counts, i); });
  const std::int64_t width = use_cvm ? cols : cols - 2;
  const double* const out_grad = maker.values("out_grad", {rows, width});
  if (!maker.c.asks_for("x_grad")) return;

  auto* const x_grad = maker.pool.take<double>(rows * cols);
  for_each(maker.pool, rows * cols, [=] PORTABLE(std::int64_t i) {
    const std::int64_t row = i / cols;
    const std::int64_t col = i % cols;
    x_grad[i] = col >= 2
                    ? out_grad[row * width + col - (cols - width)]
                    : cvm[2 * (ends == nullptr ? row : first_from(ends, sequences, row + 1)) + col];
  });
  maker.made.outputs["x_grad"] = {{maker.c.dtype, {rows, cols}}, {x_grad}};
}

}  // namespace

Made make(Pass pass, const Case& c, DevicePool& pool) {
  Maker maker(c, pool);
  const auto make_either = pass == Pass::forward ? make_forward : make_backward;
  make_either(maker, maker.size("rows"), maker.size("cols"), c.attributes.flag_or("use_cvm", true));
  return std::move(maker.made);
}

}  // namespace backcheck::properties::cvm
