#include "sparse_matmul/problems.hpp"

#include "sparse_matmul/sample.hpp"

namespace backcheck::bench {
namespace {

using Sizes = std::array<std::int64_t, 3>;

constexpr std::int64_t kSampledRows = 96;
/// A row of a product of sparse matrices costs the reference far more.
constexpr std::int64_t kSampledProductRows = 12;

Problem with_inputs(const std::string& name, const Sizes& sizes, const std::vector<Matrix>& inputs,
                    const ProductCall& call) {
  Problem problem{call.dtype, {}};
  IndexSet indices{name + (call.format == SparseFormat::csr ? " csr" : " coo"), {}};
  for (const Matrix& input : inputs) {
    const Shape shape{sizes[input.down], sizes[input.across]};
    if (input.pattern == nullptr) {
      problem.add_values(input.name, shape);
      continue;
    }
    indices.name += " " + input.name;
    input.pattern->write(input.name, call.format, indices.tensors);
    problem.attributes.set(input.name + ".shape", shape);
    if (input.name != "mask")
      problem.add_values(input.name + ".values", {input.pattern->entries()});
    problem.sizes.try_emplace("entries", input.pattern->entries());
  }
  problem.index_sets = {std::make_shared<const IndexSet>(std::move(indices))};
  problem.sizes.insert({{"rows", sizes[kRows]}, {"inner", sizes[kInner]}, {"cols", sizes[kCols]}});
  return problem;
}

/// Adds outputs that are dense or lie at an input's entries, judged on a few lines of `sparse`.
void add_outputs(const Sizes& sizes, const std::vector<Matrix>& inputs,
                 const std::vector<Matrix>& outputs, const Matrix& sparse, Side side,
                 const ProductCall& call, Problem& problem) {
  for (const Matrix& output : outputs) {
    if (output.pattern == nullptr) {
      problem.outputs[output.name] = {call.dtype, {sizes[output.down], sizes[output.across]}};
    } else {
      problem.outputs[output.name + ".values"] = {call.dtype, {output.pattern->entries()}};
    }
  }
  const bool is_all_sparse = inputs[0].pattern != nullptr && inputs[1].pattern != nullptr;
  ProductSampler sampler(sizes, sparse, side, is_all_sparse ? kSampledProductRows : kSampledRows);
  sampler.keep_touched(sparse, side == sparse.down ? sparse.across : sparse.down);
  if (is_all_sparse) sampler.keep_touched(inputs[1], kCols);
  problem.samples.push_back(sampler.sample(problem, call.format, inputs, outputs));
  problem.floor_bytes = problem.bytes_without({});
}

/// Adds an output with a pattern of its own, judged on a few of its rows.
void add_full_output(const Sizes& sizes, const std::vector<Matrix>& inputs, const Matrix& output,
                     const ProductCall& call, Problem& problem) {
  const std::int64_t entries = output.pattern->entries();
  problem.outputs[output.name + ".values"] = {call.dtype, {entries}};
  if (call.format == SparseFormat::csr) {
    problem.outputs[output.name + ".col_indices"] = {DType::int32, {entries}};
    problem.outputs[output.name + ".row_offsets"] = {DType::int32, {sizes[output.down] + 1}};
  } else {
    problem.outputs[output.name + ".indices"] = {DType::int32, {2, entries}};
  }
  problem.sizes["entries of " + output.name] = entries;

  const Matrix& x = inputs[0];
  ProductSampler sampler(sizes, x, output.down, kSampledProductRows);
  if (output.down == kInner) sampler.keep_touched(x, kRows);
  Sample& sample = problem.samples.emplace_back(sampler.sample(problem, call.format, inputs, {}));
  sampler.add_full(output, call.format, sample);
  problem.floor_bytes = problem.bytes_without({});
}

}  // namespace

Problem sparse_dense_problem(const NamedCsr& x, std::int64_t width, const ProductCall& call) {
  const Sizes sizes{x.pattern.rows, x.pattern.cols, width};
  std::vector<Matrix> inputs{{"x", kRows, kInner, &x.pattern}, {"y", kInner, kCols}};
  if (call.is_backward) inputs.push_back({"out_grad", kRows, kCols});
  Problem problem = with_inputs(x.name, sizes, inputs, call);
  if (call.is_backward) {
    add_outputs(sizes, inputs, {{"x_grad", kRows, kInner, &x.pattern}, {"y_grad", kInner, kCols}},
                inputs[0], kInner, call, problem);
  } else {
    add_outputs(sizes, inputs, {{"out", kRows, kCols}}, inputs[0], kRows, call, problem);
  }
  return problem;
}

Problem masked_problem(const NamedCsr& mask, std::int64_t inner, const ProductCall& call) {
  const Sizes sizes{mask.pattern.rows, inner, mask.pattern.cols};
  const std::vector<Matrix> inputs{
      {"x", kRows, kInner},
      {"y", kInner, kCols},
      {call.is_backward ? "out_grad" : "mask", kRows, kCols, &mask.pattern}};
  Problem problem = with_inputs(mask.name, sizes, inputs, call);
  if (call.is_backward) {
    add_outputs(sizes, inputs, {{"x_grad", kRows, kInner}}, inputs[2], kRows, call, problem);
    add_outputs(sizes, inputs, {{"y_grad", kInner, kCols}}, inputs[2], kCols, call, problem);
  } else {
    add_outputs(sizes, inputs, {{"out", kRows, kCols, &mask.pattern}}, inputs[2], kRows, call,
                problem);
  }
  return problem;
}

Problem sparse_sparse_problem(const NamedCsr& x, bool is_full, const ProductCall& call) {
  const Csr& a = x.pattern;
  const Sizes sizes{a.rows, a.rows, a.rows};
  const Csr out = product(a, a, call.is_backward);
  std::vector<Matrix> inputs{{"x", kRows, kInner, &a}, {"y", kInner, kCols, &a}};
  if (call.is_backward) inputs.push_back({"out_grad", kRows, kCols, &out});
  Problem problem = with_inputs(x.name, sizes, inputs, call);
  for (const std::int64_t k : a.columns) problem.sparse_products += std::ssize(a.row(k));
  if (!call.is_backward) {
    add_full_output(sizes, inputs, {"out", kRows, kCols, &out}, call, problem);
    return problem;
  }
  problem.sparse_products *= 2;
  problem.attributes.set("pattern", is_full ? "full" : "operand");
  problem.sizes["entries of out_grad"] = out.entries();
  if (is_full) {
    const Csr flipped = a.transposed();
    const Csr x_grad = product(out, flipped, false);
    const Csr y_grad = product(flipped, out, false);
    add_full_output(sizes, inputs, {"x_grad", kRows, kInner, &x_grad}, call, problem);
    add_full_output(sizes, inputs, {"y_grad", kInner, kCols, &y_grad}, call, problem);
  } else {
    add_outputs(sizes, inputs, {{"x_grad", kRows, kInner, &a}}, inputs[0], kRows, call, problem);
    add_outputs(sizes, inputs, {{"y_grad", kInner, kCols, &a}}, inputs[0], kInner, call, problem);
    problem.has_python_peers = true;
  }
  return problem;
}

}  // namespace backcheck::bench
