// Versions of send_ue_recv_grad that each test one reaction of the harness. The planted faults,
// which imitate real ones, are in ../selftest.
#include <cmath>
#include <csignal>

#include <backcheck/core/error.hpp>

#include "faults/planter.hpp"
#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace selftest;

void change_x_grad(const Call& call, const std::function<Wide(Wide)>& to) {
  if (!call.output("x_grad")) return;
  edit_outputs(call, [&](Tensors& outputs) {
    change(outputs.at("x_grad"), [&](auto, Wide v) { return to(v); });
  });
}

void turns_nan_to_zero(Call& call, const Kernel& correct) {
  correct(call);
  change_x_grad(call, [](Wide v) { return std::isnan(v) ? 0 : v; });
}

void adds_a_constant(Call& call, const Kernel& correct) {
  correct(call);
  change_x_grad(call, [](Wide v) { return v + 1; });
}

void writes_before_the_workspace(Call& call, const Kernel& correct) {
  correct(call);
  call.scratch.workspace.data()[-4] = std::byte{0};
}

void reads_past_the_end(Call& call, const Kernel& correct) {
  correct(call);
  const TensorView& g = call.input("out_grad");
  const Wide past = copy_of({bytes_of(g).data() + bytes_of(g).size(), g.dtype, {1}}).get(0);
  change_x_grad(call, [=](Wide v) { return v + 0 * past; });
}

void skips_one_call_in_100(Call& call, const Kernel& correct) {
  static int calls = 0;
  if (++calls % 100 != 0) correct(call);
}

void crashes_on_three_edges(Call& call, const Kernel& correct) {
  if (call.input("src_index").shape[0] >= 3) static_cast<void>(std::raise(SIGSEGV));
  correct(call);
}

void declines_all_but_float32(Call& call, const Kernel& correct) {
  if (call.input("x").dtype != DType::float32) throw Unsupported("float32 only");
  correct(call);
}

void declines_max_and_many_edges(Call& call, const Kernel& correct) {
  if (has(call.attributes, "reduce_op", "max") || call.input("src_index").shape[0] > 100) {
    throw Unsupported("no max, and few edges");
  }
  correct(call);
}

void declines_all_but_13_edges(Call& call, const Kernel& correct) {
  if (call.input("src_index").shape[0] != 13) throw Unsupported("13 edges only");
  correct(call);
}

/// Judges each index as an `Index`, and does nothing if one is bad but passes.
template <class Index, bool kNamesTheArgument>
void checks_indices(Call& call, const Kernel& correct) {
  bool is_sound = true;
  for (const auto& [name, rows] : {std::pair("src_index", "x"), {"dst_index", "out_grad"}}) {
    const std::int64_t limit = call.input(rows).shape[0];
    const Tensor indices = copy_of(call.input(name));
    for (const std::int64_t index : indices.indices()) {
      if (static_cast<Index>(index) < 0 || static_cast<Index>(index) >= limit) {
        throw InvalidArgument(kNamesTheArgument ? name : "an index", "one in range", "another");
      }
      is_sound = is_sound && index == static_cast<Index>(index);
    }
  }
  if (is_sound) correct(call);
}

}  // namespace

void add_mocks(harness::Registry& registry) {
  const auto add = [&](const char* name, const Planter::Misconduct& run) {
    registry.add(misbehaving(registry, "send_ue_recv_grad", name, run));
  };
  add("turns-nan-to-zero", turns_nan_to_zero);
  add("adds-a-constant", adds_a_constant);
  add("writes-before-the-workspace", writes_before_the_workspace);
  add("reads-past-the-end", reads_past_the_end);
  add("skips-one-call-in-100", skips_one_call_in_100);
  add("crashes-on-three-edges", crashes_on_three_edges);
  add("declines-all-but-float32", declines_all_but_float32);
  add("declines-max-and-many-edges", declines_max_and_many_edges);
  add("declines-all-but-13-edges", declines_all_but_13_edges);
  add("declines-odd-counts", [](Call& call, const Kernel& correct) {
    if (call.input("src_index").shape[0] % 8 != 0) throw Unsupported("whole vectors");
    correct(call);
  });
  add("declines-small-graphs", [](Call& call, const Kernel& correct) {
    if (call.input("src_index").shape[0] < 200) throw Unsupported("few edges");
    checks_indices<std::int32_t, true>(call, correct);
  });
  add("checks-indices", checks_indices<std::int64_t, true>);
  add("checks-low-words", checks_indices<std::int32_t, true>);
  add("checks-indices-and-names-none", checks_indices<std::int64_t, false>);
}

}  // namespace backcheck::properties
