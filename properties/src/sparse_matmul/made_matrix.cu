#include "sparse_matmul/made_matrix.cuh"

namespace backcheck::properties::sparse_matmul {
namespace {

struct Columns {
  Spread spread;
  bool is_banded;
  std::uint64_t stream;
  MadeMatrix matrix;

  PORTABLE std::int64_t operator()(std::int64_t k, std::int64_t tall_row) const {
    if (!is_banded) return spread(k);
    const std::int64_t width = 2 * matrix.count / (matrix.members * matrix.rows) + 2;
    const std::int64_t diagonal = tall_row % matrix.rows * matrix.cols / matrix.rows;
    return (diagonal + below(random_bits(stream, k), width)) % matrix.cols;
  }
};

}  // namespace

MadeMatrix draw_pattern(const Maker& maker, SparseFormat format, const Argument& argument,
                        std::int64_t count) {
  const std::array<std::string, 3> sides{"rows", "inner", "cols"};
  MadeMatrix matrix{maker.size("batch"), maker.size(sides.at(argument.down)),
                    maker.size(sides.at(argument.across)), count};
  std::uint64_t* const keys = matrix.keys = maker.pool.take<std::uint64_t>(count);
  const Spread rows(maker.choice("rows_filled"), maker.stream(argument.name + " rows"), count,
                    matrix.members * matrix.rows);
  const std::uint64_t stream = maker.stream(argument.name + " columns");
  const std::string& filled = maker.choice("cols_filled");
  const Columns columns{{filled, stream, count, matrix.cols}, filled == "banded", stream, matrix};
  for_each(maker.pool, count,
           [=] PORTABLE(std::int64_t k) { keys[k] = key_of(rows(k), columns(k, rows(k))); });

  const std::string& order = maker.choice("order");
  if (order == "distinct") {
    make_distinct(maker.pool, matrix);
  } else if (order != "shuffled" || format == SparseFormat::csr) {
    sort(maker.pool, keys, count);
    if (order == "sorted") return matrix;
    for_each(maker.pool, count, [=] PORTABLE(std::int64_t k) {
      keys[k] = key_of(high_of(keys[k]), columns(k, high_of(keys[k])));
    });
  }
  return matrix;
}

void make_distinct(DevicePool& pool, MadeMatrix& matrix) {
  const std::uint64_t* const all = matrix.keys;
  sort(pool, matrix.keys, matrix.count);
  std::uint64_t* const firsts = matrix.keys = pool.take<std::uint64_t>(matrix.count);
  auto* const kept = pool.filled<Count>(1);
  for_each(pool, matrix.count, [=] PORTABLE(std::int64_t k) {
    if (k == 0 || all[k] != all[k - 1]) firsts[atomic_add(kept, Count{1})] = all[k];
  });
  matrix.count = static_cast<std::int64_t>(pool.read(kept));
  sort(pool, firsts, matrix.count);
}

ByName<Numbers> index_arrays(const Maker& maker, SparseFormat format, const std::string& name,
                             const MadeMatrix& given) {
  const MadeMatrix matrix = given;
  DevicePool& pool = maker.pool;
  const DType dtype = parse_dtype(maker.choice("index_dtype"));
  const std::int64_t count = matrix.count;
  if (format == SparseFormat::coo) {
    const std::int64_t axes = matrix.shape().rank();
    int* const indices = pool.take<int>(axes * count);
    for_each(pool, count, [=] PORTABLE(std::int64_t k) {
      if (axes == 3) indices[k] = static_cast<int>(matrix.member(k));
      indices[(axes - 2) * count + k] = static_cast<int>(matrix.row(k));
      indices[(axes - 1) * count + k] = static_cast<int>(matrix.col(k));
    });
    return {{name + ".indices", {{dtype, {axes, count}}, nullptr, indices}}};
  }
  const std::int64_t ends = matrix.members * matrix.rows + 1;
  int* const offsets = pool.take<int>(ends);
  int* const columns = pool.take<int>(count);
  for_each(pool, ends, [=] PORTABLE(std::int64_t row) {
    offsets[row] = static_cast<int>(first_from(matrix.keys, count, key_of(row, 0)));
  });
  for_each(pool, count,
           [=] PORTABLE(std::int64_t k) { columns[k] = static_cast<int>(matrix.col(k)); });
  return {{name + ".row_offsets", {{dtype, {ends}}, nullptr, offsets}},
          {name + ".col_indices", {{dtype, {count}}, nullptr, columns}}};
}

void add_input(Maker& maker, SparseFormat format, const std::string& name, MadeMatrix& matrix) {
  maker.made.inputs.merge(index_arrays(maker, format, name, matrix));
  maker.made.attributes.set(name + ".shape", matrix.shape());
  if (name != "mask") matrix.values = maker.values(name + ".values", {matrix.count});
}

}  // namespace backcheck::properties::sparse_matmul
