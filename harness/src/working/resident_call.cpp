#include "working/resident_call.hpp"

#include <algorithm>

#include "run/guards.hpp"
#include "working/storage.hpp"

namespace backcheck::harness {

ResidentCall::ResidentCall(const Operator& op, const Job& job, DevicePool& pool)
    : job_(job),
      case_(job.recipe_case.value()),
      pool_(pool),
      made_(op.working->make(case_, pool)) {}

Call ResidentCall::described() const {
  Call call{.attributes = case_.attributes, .stream = pool_.device().stream()};
  for (const auto& [name, value] : made_.attributes) call.attributes.set(name, value);
  for (const auto& [name, input] : made_.inputs) {
    call.inputs[name] = {nullptr, input.spec.dtype, input.spec.shape};
  }
  for (const auto& [name, output] : made_.outputs) {
    call.outputs[name] = {nullptr, output.spec.dtype, output.spec.shape};
  }
  return call;
}

std::span<std::byte> ResidentCall::add(const std::string& name, std::size_t bytes,
                                       std::size_t element, std::byte fill) {
  const std::size_t guard = job_.exact_allocations ? 0 : guard_bytes(bytes);
  const std::size_t before = guard + offset_of(job_, name, element);
  const std::size_t whole = before + bytes + guard;
  std::byte* start = job_.exact_allocations
                         ? pool_.take_apart(whole)
                         : pool_.take<std::byte>(static_cast<std::int64_t>(whole));
  pool_.device().fill(start, fill, whole);
  buffers_.push_back({name, start + before, static_cast<std::int64_t>(bytes),
                      static_cast<std::int64_t>(guard), fill});
  return {start + before, bytes};
}

void ResidentCall::place(const ScratchOf<std::size_t>& scratch, Call& call) {
  const std::byte poison = job_.conditions.poison;
  for (const auto& [name, input] : made_.inputs) {
    std::byte* data = add(name, input.spec.bytes(), size_of(input.spec.dtype), kNanPoison).data();
    store(pool_, input, data);
    call.inputs.at(name).data = data;
  }
  for (const auto& [name, output] : made_.outputs) {
    const auto bytes = add(name, output.spec.bytes(), size_of(output.spec.dtype), poison);
    if (job_.zeroed_outputs) pool_.device().fill(bytes.data(), std::byte{0}, bytes.size());
    call.outputs.at(name).data = bytes.data();
  }
  call.scratch = {add("the plan", scratch.plan, 1, poison),
                  add("the plan's scratch", scratch.plan_scratch, 1, poison),
                  add("the workspace", scratch.workspace, 1, poison)};
  pool_.device().synchronize();
}

const std::byte* ResidentCall::address(std::string_view name) const {
  return std::ranges::find(buffers_, name, &Buffer::name)->data;
}

std::optional<Finding> ResidentCall::find_stray_write() {
  std::vector<Slot> found(2 * buffers_.size() + made_.inputs.size());
  Slot* const slots = pool_.filled<Slot>(std::ssize(found), std::byte{0xff});
  std::vector<std::function<Finding(Slot)>> findings;
  for (const Buffer& b : buffers_) {
    find_overwritten(pool_, b.data + b.bytes, 1, b.guard_bytes, b.guard, slots + findings.size());
    findings.emplace_back(std::bind_front(write_past_the_end, b.name));
    find_overwritten(pool_, b.data - 1, -1, b.guard_bytes, b.guard, slots + findings.size());
    findings.emplace_back(std::bind_front(write_before_the_start, b.name));
  }
  for (const auto& input : made_.inputs) {
    find_changed(pool_, input.second, address(input.first), slots + findings.size());
    findings.emplace_back([&input](Slot at) {
      return input_written(input.first,
                           unravel(static_cast<std::int64_t>(at), input.second.spec.shape));
    });
  }
  pool_.device().download(std::as_writable_bytes(std::span(found)),
                          reinterpret_cast<const std::byte*>(slots));
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] != kNothingFound) return findings[i](found[i]);
  }
  return std::nullopt;
}

Outcome ResidentCall::collect(const Arithmetic& arithmetic) {
  Outcome outcome{.misconduct = find_stray_write()};
  Judgement& judgement = outcome.judgement.emplace(Judgement{.sizes = made_.sizes});
  for (const auto& [name, expected] : made_.outputs) {
    if (outcome.misconduct || judgement.finding) break;
    judgement.finding = judge_sums(pool_, name, expected, address(name), arithmetic,
                                   job_.conditions.poison, judgement.tally, judgement.digest);
  }
  return outcome;
}

}  // namespace backcheck::harness
