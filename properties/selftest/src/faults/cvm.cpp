// Faults of cvm and cvm_grad.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <thread>

#include <backcheck/core/error.hpp>

#include "faults/planter.hpp"

namespace backcheck::selftest {
namespace {

constexpr const char* kForward = "cvm";
constexpr const char* kBackward = "cvm_grad";

void shifts_in_both_modes(Case& c) {
  if (!c.attributes.flag_or("use_cvm", true)) return;
  Tensor& out_grad = c.inputs.at("out_grad");
  Positions columns = all_positions(out_grad.shape()[1]);
  std::ranges::rotate(columns, columns.end() - 2);
  out_grad = out_grad.take(1, columns);
}

void forms_offsets_in_32_bits(Call& call, const Kernel& correct) {
  if (call.attributes.flag_or("use_cvm", true)) return correct(call);
  const TensorView& x = call.input("x");
  const auto element = static_cast<std::int64_t>(size_of(x.dtype));
  const std::int64_t row_bytes = (x.shape[1] - 2) * element;
  for (std::int64_t r = 0; r < x.shape[0]; ++r) {
    const auto offset = static_cast<std::int32_t>(r * x.shape[1] + 2);
    std::copy_n(bytes_of(x).data() + offset * element, row_bytes,
                bytes_of(call.outputs.at("out")).data() + r * row_bytes);
  }
}

void narrows_the_count(Call& call, const Kernel& correct) {
  TensorView& x = call.inputs.at("x");
  const std::int64_t rows = std::max(static_cast<int>(x.shape.elements()), 0) / x.shape[1];
  x.shape = x.shape.with_size(0, rows);
  call.outputs.at("out").shape = call.outputs.at("out").shape.with_size(0, rows);
  correct(call);
}

void launches_an_empty_grid(Call& call, const Kernel& correct) {
  if (call.input("out_grad").shape[0] == 0) throw DeviceError("invalid configuration argument");
  correct(call);
}

void misplaces_empty_sequences(Case& c) {
  if (!c.inputs.contains("lod")) return;
  Tensor& lod = c.inputs.at("lod");
  for (std::int64_t s = 1; s + 1 < lod.size(); ++s) {
    if (lod.get(s) == lod.get(s - 1)) lod.set(s, std::min(lod.get(s) + 1, lod.get(s + 1)));
  }
}

void passes_through_float32(Case& c) {
  if (c.dtype != DType::float64) return;
  c.inputs.at("cvm") = c.input("cvm").converted(DType::float32).converted(DType::float64);
}

void adds_into_zeros(Case& c) {
  Tensor& out_grad = c.inputs.at("out_grad");
  for (std::int64_t i = 0; i < out_grad.size(); ++i) {
    if (out_grad.get(i) == 0) out_grad.set(i, 0);
  }
}

void touches_a_whole_word(Call& call, const Kernel& correct) {
  correct(call);
  const std::span<std::byte> x_grad = bytes_of(call.outputs.at("x_grad"));
  volatile std::byte* const end = x_grad.data() + x_grad.size();
  if (x_grad.empty() || reinterpret_cast<std::uintptr_t>(end) % 4 == 0) return;
  const std::byte unchanged = *end;
  *end = unchanged;
}

/// The lock covers each copy and not the time between them, so the race is well defined.
void shares_its_scratch(Call& call, const Kernel& correct) {
  static std::mutex mutex;
  static Tensor scratch;
  Case c = case_of(call);
  std::unique_lock lock(mutex);
  scratch = c.input("out_grad");
  lock.unlock();
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  lock.lock();
  const std::span<std::byte> staged = c.inputs.at("out_grad").bytes();
  std::copy_n(scratch.bytes().begin(), std::min(staged.size(), scratch.bytes().size()),
              staged.begin());
  lock.unlock();
  run_on(c, call, correct);
}

/// A block has a thread for each column, and can have 1,024.
void ignores_a_failed_launch(Call& call, const Kernel& correct) {
  if (call.input("x").shape[1] <= 1024) correct(call);
}

}  // namespace

void plant_in_cvm(Planter& p) {
  p.in_inputs({9, kBackward, "shifts-in-both-modes", "columns move by two with use_cvm too"},
              shifts_in_both_modes);
  p.in_conduct({14, kForward, "forms-offsets-in-32-bits", "row * width wraps at 2^31"},
               forms_offsets_in_32_bits)
      .needs_large_tier = true;
  p.in_conduct({15, kForward, "narrows-the-count", "the count of elements is an int"},
               narrows_the_count)
      .needs_large_tier = true;
  p.in_conduct({18, kBackward, "launches-an-empty-grid", "no rows give a launch of no blocks"},
               launches_an_empty_grid);
  p.in_inputs({21, kBackward, "misplaces-empty-sequences", "an empty sequence takes the next row"},
              misplaces_empty_sequences);
  p.in_inputs({42, kBackward, "passes-through-float32", "float64 counts pass through float32"},
              passes_through_float32);
  p.in_inputs({51, kBackward, "adds-into-zeros", "a copy is added to 0, which loses -0"},
              adds_into_zeros);
  p.in_conduct({52, kBackward, "touches-a-whole-word", "two bytes past the end are written back"},
               touches_a_whole_word)
      .needs_sanitizer = true;
  p.in_conduct({62, kBackward, "shares-its-scratch", "all callers stage out_grad in one buffer"},
               shares_its_scratch);
  p.in_conduct({66, kForward, "ignores-a-failed-launch", "past 1,024 columns nothing is written"},
               ignores_a_failed_launch);
}

}  // namespace backcheck::selftest
