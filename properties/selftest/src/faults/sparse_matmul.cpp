// Faults of the sparse products.
#include <algorithm>
#include <limits>
#include <memory>
#include <mutex>
#include <set>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/sparse_argument.hpp>

#include "faults/planter.hpp"

namespace backcheck::selftest {
namespace {

void takes_values_for_1(Case& c) {
  change(c.inputs.at("x.values"), [](auto, Wide) { return 1; });
}

void packs_keys_in_32_bits(Case& c) {
  SparseArgument x = SparseArgument::read(c, "x");
  const std::int64_t cols = x.shape.end()[-1];
  for (Coordinate& entry : x.entries) {
    const std::int64_t key = (entry.row * cols + entry.col) & std::numeric_limits<int>::max();
    entry = {entry.member, key / cols, key % cols};
  }
  x.write("x", c);
}

void stops_at_the_grids_end(const Case& /*c*/, Tensor& out) {
  constexpr std::int64_t kGridEnd = 65'535;
  if (out.shape().rank() < 3 || out.shape()[0] <= kGridEnd) return;
  change(out, [&](auto i, Wide v) { return i / out.shape().row().elements() < kGridEnd ? v : 0; });
}

void uses_the_first_member(Case& c) {
  Tensor& y = c.inputs.at("y");
  if (y.shape().rank() == 3) y = y.take(0, Positions(y.shape()[0]));
}

void shares_one_column(Case& c) {
  if (c.input("y").shape().end()[-1] == 1) uses_the_first_member(c);
}

/// Counting the rows gives offsets, and the columns and values are then taken as they lie.
void assumes_sorted_rows(Case& c) {
  SparseArgument x = SparseArgument::read(c, "x");
  SparseArgument sorted = x.take(x.row_order());
  for (std::size_t k = 0; k < x.entries.size(); ++k) sorted.entries[k].col = x.entries[k].col;
  sorted.values = x.values;
  sorted.write("x", c);
}

void overwrites_repeats(Case& c) {
  const SparseArgument x = SparseArgument::read(c, "x");
  std::set<Coordinate> later;
  for (std::int64_t k = std::ssize(x.entries) - 1; k >= 0; --k) {
    if (!later.insert(x.entries[k]).second) c.inputs.at("x.values").set(k, 0);
  }
}

void sorts_columns_alone(Case& c) {
  SparseArgument x = SparseArgument::read(c, "x");
  std::ranges::sort(x.entries);
  x.write("x", c);
}

/// The offsets count them, and the entries after them move up.
void drops_zeros_once(Call& call, const Kernel& correct) {
  correct(call);
  edit_outputs(call, [](Tensors& outputs) {
    const Positions offsets = outputs.at("out.row_offsets").indices();
    const Tensor& values = outputs.at("out.values");
    Positions order = all_positions(values.size());
    for (std::size_t r = 0; r + 1 < offsets.size(); ++r) {
      std::stable_partition(order.begin() + offsets[r], order.begin() + offsets[r + 1],
                            [&](std::int64_t k) { return values.get(k) != 0; });
    }
    for (const char* part : {"out.col_indices", "out.values"}) {
      outputs.at(part) = outputs.at(part).take(0, order);
    }
  });
}

void assumes_equal_counts(Case& c) {
  const std::vector<Coordinate> entries = SparseArgument::read(c, "x").entries;
  const auto first_count = std::ranges::count(entries, 0, &Coordinate::member);
  const Tensor values = c.input("x.values");
  change(c.inputs.at("x.values"), [&](auto k, Wide) {
    const std::int64_t member = entries[k].member;
    const auto start = std::ranges::lower_bound(entries, member, {}, &Coordinate::member);
    const std::int64_t at = member * first_count + k - (start - entries.begin());
    return at < values.size() ? values.get(at) : 0;
  });
}

void misses_the_last_position(const Case& c, Tensor& x_grad) {
  if (!has(c.attributes, "pattern", "operand")) return;
  const SparseArgument x = SparseArgument::read(c, "x");
  change(x_grad, [&](auto k, Wide v) {
    const auto [member, row, col] = x.entries[k];
    return row > 0 && row + 1 == x.shape.end()[-2] && col + 1 == x.shape.end()[-1] ? 0 : v;
  });
}

void leaves_the_last_offset(Call& call, const Kernel& correct) {
  const TensorView offsets = call.outputs.at("out.row_offsets");
  const Tensor before = copy_of(offsets);
  correct(call);
  const auto last = before.bytes_at(before.size() - 1);
  std::ranges::copy(last, bytes_of(offsets).last(last.size()).begin());
}

void counts_products_in_32_bits(Call& call, const Kernel& correct) {
  const Case c = case_of(call);
  const Positions offsets = c.input("y.row_offsets").indices();
  const SparseArgument x = SparseArgument::read(c, "x");
  std::int64_t products = 0;
  for (const Coordinate& entry : x.entries) {
    const std::int64_t row = entry.member * x.shape.end()[-1] + entry.col;
    products += offsets[row + 1] - offsets[row];
  }
  if (static_cast<int>(products) != products) throw DeviceError("insufficient resources");
  correct(call);
}

void scale_the_last_column(Tensor& tensor, Wide factor) {
  const std::int64_t cols = tensor.shape().end()[-1];
  change(tensor, [&](auto i, Wide v) { return i % cols == cols - 1 ? v * factor : v; });
}

void skips_the_tail(Case& c) {
  const std::int64_t inner = c.input("x").shape().end()[-1];
  if (inner > 64 && inner % 64 == 1) scale_the_last_column(c.inputs.at("x"), 0);
}

/// A lane that reads one that is not running gets its own value back.
void shuffles_idle_lanes(Case& c) {
  const std::int64_t cols = c.input("y").shape().end()[-1];
  if (cols > 32 && cols % 32 != 0) scale_the_last_column(c.inputs.at("out_grad"), 2);
}

void loses_a_carry(Case& c) {
  constexpr std::int64_t kBlock = 256;
  const Positions offsets = c.input("x.row_offsets").indices();
  for (std::size_t r = 0; r + 1 < offsets.size(); ++r) {
    const std::int64_t second_block = (offsets[r] / kBlock + 1) * kBlock;
    if (offsets[r + 1] <= second_block + kBlock) continue;
    for (std::int64_t k = offsets[r]; k < second_block; ++k) c.inputs.at("x.values").set(k, 0);
  }
}

void skips_untouched_rows(Call& call, const Kernel& correct) {
  const auto y_grad = call.output("y_grad");
  if (!y_grad || y_grad->shape.rank() > 2) return correct(call);
  const Tensor before = copy_of(*y_grad);
  correct(call);
  const auto by_column = grouped(copy_of(call.input("x.col_indices")).indices(), y_grad->shape[0]);
  const std::size_t row_bytes = y_grad->shape[1] * size_of(y_grad->dtype);
  for (std::size_t row = 0; row < by_column.size(); ++row) {
    if (!by_column[row].empty()) continue;
    std::ranges::copy(before.bytes().subspan(row * row_bytes, row_bytes),
                      bytes_of(*y_grad).subspan(row * row_bytes).begin());
  }
}

/// Only the first page is touched, so that the fault cannot exhaust a machine that has no cap.
void forms_x_grad_densely(Call& call, const Kernel& correct) {
  if (const auto x_grad = call.output("x_grad.values")) {
    const TensorSpec dense{x_grad->dtype, call.attributes.shape("x.shape")};
    const std::unique_ptr<void, void (*)(void*)>
        memory(operator new(dense.bytes() + 1), operator delete);
    *static_cast<volatile char*>(memory.get()) = 0;
  }
  correct(call);
}

void keeps_its_trials(Call& call, const Kernel& correct) {
  static std::mutex mutex;
  static std::set<std::string> tuned;
  correct(call);
  const std::scoped_lock lock(mutex);
  const std::string shapes =
      to_string(call.attributes.shape("x.shape")) + to_string(call.input("y").shape);
  if (!tuned.insert(shapes).second) return;
  edit_outputs(call, [](Tensors& outputs) {
    change(outputs.at("out"), [](auto, Wide v) { return v + v; });
  });
}

}  // namespace

void plant_in_sparse_matmul(Planter& p) {
  p.in_inputs({8, "matmul_csr_dense_grad", "takes-values-for-1", "y_grad ignores x's values"},
              takes_values_for_1, "y_grad");
  p.in_inputs({14, "matmul_coo_dense", "packs-keys-in-32-bits", "row * cols + col wraps at 2^31"},
              packs_keys_in_32_bits);
  p.in_output({16, "matmul_csr_dense", "ends-with-the-grid", "members past 65,535 stay 0"},
              stops_at_the_grids_end, "out");
  p.in_inputs(
      {20, "matmul_csr_dense", "shares-one-column", "a batch of one-column y is not stepped"},
      shares_one_column);
  p.in_inputs({22, "matmul_coo_dense", "assumes-sorted-rows", "COO is taken to be sorted by row"},
              assumes_sorted_rows);
  p.in_inputs(
      {23, "matmul_coo_dense_grad", "overwrites-repeats", "x keeps the last of its repeats"},
      overwrites_repeats);
  p.in_inputs(
      {23, "matmul_coo_coo_grad", "coalesces-by-copying", "x keeps the last of its repeats"},
      overwrites_repeats);
  p.in_inputs({25, "matmul_csr_dense_grad", "sorts-columns-alone", "values miss the sort's order"},
              sorts_columns_alone);
  p.in_values({26, "matmul_csr_csr", "drops-zeros-once", "zeros are counted but not stored"},
              drops_zeros_once);
  p.in_inputs({27, "matmul_csr_dense_grad", "assumes-equal-counts",
               "members' values are stepped by the first one's count"},
              assumes_equal_counts);
  p.in_inputs(
      {27, "masked_matmul_csr_grad", "uses-the-first-member", "all members get the first y"},
      uses_the_first_member);
  p.in_output({28, "matmul_csr_csr_grad", "misses-the-last-position",
               "at x's pattern, the entry in the far corner is lost"},
              misses_the_last_position, "x_grad.values");
  p.in_conduct({29, "matmul_csr_csr", "leaves-the-last-offset", "the last offset is not written"},
               leaves_the_last_offset);
  p.in_conduct({30, "matmul_csr_csr", "counts-products-in-32-bits", "the count of products wraps"},
               counts_products_in_32_bits)
      .needs_large_tier = true;
  p.in_inputs(
      {31, "masked_matmul_csr", "skips-the-tail", "one term past whole tiles of 64 is lost"},
      skips_the_tail);
  p.in_inputs({35, "matmul_coo_dense_grad", "shuffles-idle-lanes",
               "a partial last warp counts a column twice (emulated)"},
              shuffles_idle_lanes, "x_grad");
  p.in_inputs({36, "matmul_csr_dense", "loses-a-carry",
               "a row across three blocks of 256 loses its first part"},
              loses_a_carry);
  p.in_conduct({51, "matmul_csr_dense_grad", "skips-untouched-rows",
                "rows of y_grad that no entry meets are not written"},
               skips_untouched_rows);
  p.in_conduct({56, "matmul_coo_dense_grad", "forms-x-grad-densely", "x_grad takes dense memory"},
               forms_x_grad_densely);
  p.in_conduct({64, "matmul_coo_dense", "keeps-its-trials", "a new shape's trial adds into out"},
               keeps_its_trials);
}

}  // namespace backcheck::selftest
