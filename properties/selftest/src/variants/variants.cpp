#include <backcheck/harness/declarations.hpp>

#include "variants/calculator.hpp"

namespace backcheck::selftest {
namespace {

using Plain = void (*)(const Case&, Calculator&, Tensors&);

/// Null for an operator that only copies.
Plain plain_kernel(std::string_view op) {
  if (op == "send_ue_recv") return plain_send_ue_recv;
  if (op == "send_ue_recv_grad") return plain_send_ue_recv_grad;
  if (op.find("matmul") != std::string_view::npos) return plain_sparse_matmul;
  if (op.starts_with("addmm")) return plain_addmm;
  if (op.starts_with("update_thor_gradient")) return plain_thor;
  return op == "cvm" ? plain_cvm : nullptr;
}

struct Variant {
  std::string name;
  const char* arithmetic;
  /// Absent in a variant that takes each order, with and without FMA, in turn.
  std::optional<Order> order{};
  bool fma = false;
  bool declares = true;
};

std::vector<Variant> all_variants() {
  std::vector<Variant> all;
  for (const auto& [name, order] :
       {std::pair("sequential", Order::sequential), std::pair("reversed", Order::reversed),
        std::pair("pairwise", Order::pairwise), std::pair("shuffled", Order::shuffled)}) {
    all.push_back({name, "", order, false});
    all.push_back({name + std::string("-fma"), "", order, true});
  }
  all.insert(all.end(),
             {{.name = "float64-sums", .arithmetic = "accumulator=float64", .declares = false},
              {"tf32", "tf32"},
              {"tensor-cores", "tensor_cores"},
              {"flush-to-zero", "flush_to_zero"},
              {"rounded-intermediates", "rounded_intermediates"},
              {"storage-sums", "accumulator=storage"},
              {"float16-sums", "accumulator=float16"},
              {"bfloat16-sums", "accumulator=bfloat16"},
              {"float32-sums", "accumulator=float32"}});
  return all;
}

/// The sizes of a call pick what the variant leaves open.
Style style_for(const Variant& variant, Style style, const Call& call) {
  std::uint64_t sizes = 0;
  for (const auto& [name, view] : call.inputs) sizes = sizes * 31 + view.shape.elements();
  Draw draw(sizes, "style");
  style.grouping = static_cast<Grouping>(draw.below(4));
  style.order = variant.order.value_or(static_cast<Order>(draw.below(4)));
  style.fma = variant.order ? variant.fma : draw.below(2) == 0;
  return style;
}

std::vector<DType> own_dtypes(const Operator& op, const Variant& variant, const Style& style) {
  std::vector<DType> dtypes = op.dtypes({});
  if (variant.order) return dtypes;
  const bool multiplies_matrices = op.name != "cvm" && !op.name.starts_with("send_ue_recv");
  std::erase_if(dtypes, [&](DType dtype) {
    const Arithmetic arithmetic = style.arithmetic(dtype);
    return describe(arithmetic) == describe(Arithmetic::contract(dtype)) ||
           (arithmetic.tensor_cores && !multiplies_matrices);
  });
  return dtypes;
}

}  // namespace

Kernel cpu_kernel(const Registry& registry, const std::string& op) {
  return [prepare = registry.find_implementation(registry.find_operator(op), "cpu").prepare](
             const Call& call) { prepare(call)(); };
}

void run_plain(std::string_view op, const Style& style, const Call& call, const Kernel& correct) {
  correct(call);
  const Case c = case_of(call);
  if (is_integer(c.dtype)) return;
  Calculator calculator(style, c.dtype);
  edit_outputs(call, [&](Tensors& outputs) { plain_kernel(op)(c, calculator, outputs); });
}

std::vector<CorrectKernel> add_variants(Registry& registry) {
  std::vector<CorrectKernel> kernels;
  for (const Operator* op : registry.operators())
    kernels.push_back({op->name, "cpu", op->dtypes({})});
  for (const Variant& variant : all_variants()) {
    const Style style{.arithmetic = parse_arithmetic(variant.arithmetic)};
    for (const Operator* op : registry.operators()) {
      const CorrectKernel kernel{op->name, std::string(kVariantPrefix) + variant.name,
                                 own_dtypes(*op, variant, style)};
      if (plain_kernel(op->name) == nullptr || kernel.dtypes.empty()) continue;
      const Kernel correct = cpu_kernel(registry, op->name);
      registry.add({.op = op->name,
                    .name = kernel.name,
                    .summary = "plain loops that round in another way",
                    .role = Role::optional,
                    .arithmetic = variant.declares ? style.arithmetic : Arithmetic::contract,
                    .prepare = [=](const Call& call) -> Launch {
                      return [=] {
                        run_plain(kernel.op, style_for(variant, style, call), call, correct);
                      };
                    }});
      kernels.push_back(kernel);
    }
  }
  return kernels;
}

}  // namespace backcheck::selftest
