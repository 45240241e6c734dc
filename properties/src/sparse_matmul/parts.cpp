#include "sparse_matmul/family.hpp"

namespace backcheck::properties::sparse_matmul {
namespace {

using Kept = std::span<const std::int64_t>;
using Positions = std::vector<std::int64_t>;

/// Cuts the argument's axis that is `back` from the end, if it has one. Returns the entries that a
/// sparse argument keeps.
Positions cut(Case& c, const Argument& argument, int back, Kept kept) {
  const int axis = shape_of(c, argument).rank() - back;
  if (axis < 0) return {};
  if (!argument.is_sparse) {
    c.inputs.at(argument.name) = c.input(argument.name).take(axis, kept);
    return {};
  }
  SparseArgument matrix = SparseArgument::read(c, argument.name);
  Positions remaining = matrix.restrict(axis, kept);
  matrix.write(argument.name, c);
  return remaining;
}

Axis entries_axis(const Case& c, const std::string& name) {
  return {.size = std::ssize(SparseArgument::read(c, name).entries),
          .cut_rest = [name](Case& copy, Kept kept) {
            SparseArgument::read(copy, name).take(kept).write(name, copy);
          }};
}

/// Makes the case one member's alone, in 2-D. Returns, by sparse argument, that member's entries.
ByName<Positions> keep_member(const Kind& kind, Case& c, std::int64_t member) {
  ByName<Positions> entries;
  for (const Argument& argument : kind.arguments()) {
    const Shape shape = shape_of(c, argument);
    if (shape.rank() == 2) continue;
    entries[argument.name] = cut(c, argument, 3, {&member, 1});
    if (argument.is_sparse) {
      SparseArgument matrix = SparseArgument::read(c, argument.name);
      matrix.shape = shape.row();
      matrix.write(argument.name, c);
    } else {
      Tensor& tensor = c.inputs.at(argument.name);
      tensor = std::move(tensor).reshaped(shape.row());
    }
  }
  return entries;
}

/// A batch is a loop over its members, and a shared operand's gradient is their sum.
std::optional<Relation> loop_over_members(const Kind& kind, const Case& c, Draw& /*draw*/) {
  constexpr std::int64_t kMostMembers = 8;
  const Shape out = product_shape(kind, Call::reading(c));
  if (out.rank() == 2 || out[0] == 0 || out[0] > kMostMembers) return std::nullopt;
  Relation relation;
  ByName<std::int64_t> filled;
  for (std::int64_t member = 0; member < out[0]; ++member) {
    Case& variant = relation.variants.emplace_back(c);
    const ByName<Positions> entries = keep_member(kind, variant, member);
    const ByName<TensorSpec> specs = output_specs(kind, variant);
    for (const std::string& output : c.outputs) {
      const Argument like = kind.like(output);
      Relation::Term term{static_cast<std::size_t>(member), output};
      if (like.is_sparse && !kind.has_full_outputs(c.attributes)) {
        term.targets = entries.at(like.name);
      } else if (output == "out" || shape_of(c, like).rank() == 3) {
        term.targets = all_positions(specs.at(values_name(specs, output)).shape.elements());
        for (std::int64_t& target : term.targets) target += filled[output];
        filled[output] += std::ssize(term.targets);
      }
      relation.terms.push_back(std::move(term));
    }
  }
  return relation;
}

}  // namespace

std::vector<Axis> axes(const Kind& kind, const Case& c) {
  const std::vector<Argument> arguments = kind.arguments();
  std::vector<Axis> all;
  const Shape out = product_shape(kind, Call::reading(c));
  if (out.rank() == 3) {
    all.push_back({.size = out[0], .cut_rest = [arguments](Case& copy, Kept kept) {
                     for (const Argument& argument : arguments) cut(copy, argument, 3, kept);
                   }});
  }
  for (const Argument& argument : arguments) {
    if (argument.is_sparse) all.push_back(entries_axis(c, argument.name));
  }
  const std::array sizes{out.end()[-2], shape_of(c, arguments[0]).end()[-1], out.end()[-1]};
  for (const Side side : {kRows, kInner, kCols}) {
    all.push_back({.size = sizes.at(side), .cut_rest = [arguments, side](Case& copy, Kept kept) {
                     for (const Argument& argument : arguments) {
                       if (argument.down == side) cut(copy, argument, 2, kept);
                       if (argument.across == side) cut(copy, argument, 1, kept);
                     }
                   }});
  }
  return all;
}

Law batch_law(const Kind& kind) { return {"batches", std::bind_front(loop_over_members, kind)}; }

}  // namespace backcheck::properties::sparse_matmul
