// The reference, run for the judge and in the working precision.
#include <backcheck/reference/sparse_matmul.hpp>

#include "common/evaluate.hpp"
#include "sparse_matmul/family.hpp"

namespace backcheck::properties::sparse_matmul {
namespace {

using reference::Dense;
using reference::Rows;
using reference::Sparse;

template <class Acc>
std::vector<Coordinate> coordinates_of(const Sparse<Acc>& matrix) {
  std::vector<Coordinate> coordinates;
  coordinates.reserve(matrix.size());
  for (const auto& [at, value] : matrix) coordinates.push_back({at.member, at.row, at.col});
  return coordinates;
}

/// Each output as the contract states it.
template <class Acc>
class Formulas {
 public:
  Formulas(SparseFormat format, const Call& call, const Lift<Acc>& lift)
      : format_(format), call_(call), lift_(lift) {}

  Rows<Acc> with_dense_y(const std::string& output, const Shape& out_shape) const {
    if (output == "out") return add_product(Dense<Acc>::zeros(out_shape), sparse("x"), dense("y"));
    if (output == "x_grad") return product_at(at("x"), dense("out_grad"), transposed(dense("y")));
    return add_product(zeros_like("y"), transposed(sparse("x")), dense("out_grad"));
  }

  Rows<Acc> masked(const std::string& output) const {
    if (output == "out") return product_at(at("mask"), dense("x"), dense("y"));
    if (output == "x_grad") {
      return add_product(zeros_like("x"), sparse("out_grad"), transposed(dense("y")));
    }
    // The transpose of xT out_grad is out_gradT x.
    return add_product(transposed(zeros_like("y")), transposed(sparse("out_grad")), dense("x"));
  }

  Sparse<Acc> full(const std::string& output) const {
    if (output == "out") return product(sparse("x"), sparse("y"));
    if (output == "x_grad") return product(sparse("out_grad"), transposed(sparse("y")));
    return product(transposed(sparse("x")), sparse("out_grad"));
  }

  std::vector<reference::Position> at(const std::string& name) const {
    return reference::positions_of(pattern_of(call_, name, format_));
  }

 private:
  Sparse<Acc> sparse(const std::string& name) const {
    return reference::lifted(sparse_input(call_, name, format_), lift_);
  }
  Dense<Acc> dense(const std::string& name) const {
    return {reference::lifted(call_.input(name), lift_), call_.input(name).shape};
  }
  Dense<Acc> zeros_like(const std::string& name) const {
    return Dense<Acc>::zeros(call_.input(name).shape);
  }

  SparseFormat format_;
  const Call& call_;
  const Lift<Acc>& lift_;
};

template <class Acc>
Rows<Acc> split_off_indices(const Kind& kind, const Call& call, const std::string& output,
                            const Sparse<Acc>& full, Tensors& indices) {
  const SparsePattern like =
      pattern_of(call, output == "out" ? "x" : kind.like(output).name, kind.format);
  const SparseArgument pattern{kind.format, like.indices.dtype,
                               output == "out" ? product_shape(kind, call) : like.shape,
                               coordinates_of(full)};
  Attributes unused;
  pattern.write(output, indices, unused);
  Rows<Acc> values(1, std::ssize(full));
  for (Eigen::Index e = 0; e < values.size(); ++e) values(0, e) = full[e].value;
  return values;
}

auto computer(const Kind& kind) {
  return [&kind]<class Acc>(const Call& call, const Wanted& wanted, const Lift<Acc>& lift) {
    const Formulas<Acc> formulas(kind.format, call, lift);
    Results<Acc> results;
    for (const std::string output : {"out", "x_grad", "y_grad"}) {
      if (!wanted(output)) continue;
      const Argument like = kind.like(output);
      Rows<Acc>& values = results.values[like.is_sparse ? output + ".values" : output];
      if (kind.operands == Operands::sparse_dense) {
        values = formulas.with_dense_y(output, product_shape(kind, call));
      } else if (kind.operands == Operands::masked) {
        values = formulas.masked(output);
      } else if (kind.has_full_outputs(call.attributes)) {
        values = split_off_indices(kind, call, output, formulas.full(output), results.indices);
      } else {
        values = values_at(formulas.at(like.name), formulas.full(output));
      }
    }
    return results;
  };
}

}  // namespace

Expected expect(const Kind& kind, const Case& c, const Arithmetic& arithmetic) {
  const bool has_dense = kind.operands != Operands::sparse_sparse;
  return expect_floats(c, arithmetic, has_dense ? output_specs(kind, c) : ByName<TensorSpec>(),
                       computer(kind));
}

void run_cpu(const Kind& kind, const Call& call) {
  check_call(kind, call);
  run_floats(call, call.input(values_name(call.inputs, "x")).dtype, computer(kind));
}

std::vector<Coordinate> full_pattern(SparseFormat format, const Case& c,
                                     const std::string& output) {
  const Lift<float> ignore = [](double /*stored*/) { return 0.0F; };
  return coordinates_of(Formulas<float>(format, Call::reading(c), ignore).full(output));
}

}  // namespace backcheck::properties::sparse_matmul
