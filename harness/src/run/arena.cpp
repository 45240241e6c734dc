#include "run/arena.hpp"

#include <algorithm>
#include <cstring>

#include "run/guards.hpp"

namespace backcheck::harness {
namespace {

/// NaN lies between the elements, and as far as a row-major misreading would reach.
Tensor spread(const Tensor& tensor, std::span<const std::int64_t> strides) {
  const Shape& shape = tensor.shape();
  std::int64_t extent = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) extent += (shape[axis] - 1) * strides[axis];
  Tensor memory(tensor.dtype(), {std::max(extent, tensor.size())});
  std::ranges::fill(memory.bytes(), kNanPoison);
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    std::int64_t place = 0;
    std::int64_t rest = i;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) {
      place += rest % shape[axis] * strides[axis];
    }
    std::ranges::copy(tensor.bytes_at(i), memory.bytes_at(place).begin());
  }
  return memory;
}

}  // namespace

const Arena::Buffer& Arena::add(const Job& job, const std::string& name, std::size_t bytes,
                                std::size_t element, std::byte fill, bool arrives_late) {
  const std::size_t guard_begin = image_.size();
  const std::size_t begin = guard_begin + guard_bytes(bytes) + offset_of(job, name, element);
  const std::size_t guard_end = (begin + bytes + guard_bytes(bytes) + kBufferAlignment - 1) /
                                kBufferAlignment * kBufferAlignment;
  image_.resize(guard_end, fill);
  return buffers_.emplace_back(
      Buffer{name, guard_begin, begin, begin + bytes, guard_end, fill, arrives_late, {}});
}

const Tensor& Arena::stored(const Job& job, const std::string& name) const {
  return (spread_.contains(name) ? spread_ : job.inputs).at(name);
}

void Arena::place(const Job& job, const ScratchOf<std::size_t>& scratch, Call& call) {
  const std::byte poison = job.conditions.poison;
  exact_allocations_ = job.exact_allocations;
  buffers_.clear();
  image_.clear();
  spread_.clear();
  for (const auto& [name, strides] : job.conditions.strides) {
    spread_[name] = spread(job.inputs.at(name), strides);
  }
  for (const auto& [name, tensor] : job.inputs) {
    const auto bytes = stored(job, name).bytes();
    // Stale indices could send a kernel outside its buffers.
    const bool arrives_late = !is_integer(tensor.dtype());
    const Buffer& buffer =
        add(job, name, bytes.size(), size_of(tensor.dtype()), kNanPoison, arrives_late);
    std::ranges::copy(bytes, image_.data() + buffer.begin);
  }
  for (const auto& [name, spec] : job.outputs) {
    const Buffer& buffer = add(job, name, spec.bytes(), size_of(spec.dtype), poison, true);
    if (job.zeroed_outputs) std::fill_n(image_.data() + buffer.begin, spec.bytes(), std::byte{0});
  }
  add(job, "the plan", scratch.plan, 1, poison, false);
  add(job, "the plan's scratch", scratch.plan_scratch, 1, poison, false);
  add(job, "the workspace", scratch.workspace, 1, poison, true);
  upload();

  for (auto& [name, view] : call.inputs) view.data = address(name);
  for (auto& [name, view] : call.outputs) view.data = address(name);
  call.scratch = {{address("the plan"), scratch.plan},
                  {address("the plan's scratch"), scratch.plan_scratch},
                  {address("the workspace"), scratch.workspace}};
}

void Arena::upload_image(Block& to) {
  if (image_.size() > to.bytes) {
    const std::size_t bytes = image_.size() + image_.size() / 4;
    to = {};
    to = {device_.allocate(bytes), bytes};
  }
  device_.upload(to.memory.get(), image_);
}

void Arena::upload() {
  if (exact_allocations_) {
    for (Buffer& buffer : buffers_) {
      buffer.own_allocation =
          device_.allocate(buffer.end - buffer.begin + buffer.begin % kBufferAlignment);
      device_.upload(address(buffer.name), contents(buffer.name));
    }
  } else {
    upload_image(block_);
  }
  // Or work on the wrong stream would fail now and then, under any check but the one that names it.
  device_.synchronize();
}

void Arena::deliver_late() {
  upload_image(late_image_);
  for (const Buffer& buffer : buffers_) {
    if (!buffer.arrives_late) continue;
    device_.fill(address(buffer.name), std::byte{0}, buffer.end - buffer.begin);
  }
  device_.synchronize();
  device_.hold_stream();
  for (const Buffer& buffer : buffers_) {
    if (!buffer.arrives_late) continue;
    device_.copy(address(buffer.name), late_image_.memory.get() + buffer.begin,
                 buffer.end - buffer.begin);
  }
}

std::shared_ptr<const void> Arena::memory() const {
  return exact_allocations_
             ? std::shared_ptr<const void>(std::make_shared<std::vector<Buffer>>(buffers_))
             : block_.memory;
}

const Arena::Buffer& Arena::find(std::string_view name) const {
  return *std::ranges::find(buffers_, name, &Buffer::name);
}

std::byte* Arena::address(std::string_view name) const {
  const Buffer& buffer = find(name);
  return exact_allocations_ ? buffer.own_allocation.get() + buffer.begin % kBufferAlignment
                            : block_.memory.get() + buffer.begin;
}

std::span<const std::byte> Arena::contents(std::string_view name) const {
  const Buffer& buffer = find(name);
  return {image_.data() + buffer.begin, buffer.end - buffer.begin};
}

std::optional<Finding> Arena::check_guards() const {
  for (const Buffer& buffer : buffers_) {
    for (std::size_t at = buffer.end; at < buffer.guard_end; ++at) {
      if (image_[at] != buffer.guard) return write_past_the_end(buffer.name, at - buffer.end);
    }
    for (std::size_t at = buffer.begin; at-- > buffer.guard_begin;) {
      if (image_[at] == buffer.guard) continue;
      return write_before_the_start(buffer.name, buffer.begin - 1 - at);
    }
  }
  return std::nullopt;
}

std::optional<Finding> Arena::check_inputs(const Job& job) const {
  for (const auto& [name, given] : job.inputs) {
    const Tensor& before = stored(job, name);
    const auto after = contents(name);
    if (after.empty() || std::memcmp(after.data(), before.bytes().data(), after.size()) == 0) {
      continue;
    }
    const auto changed = std::ranges::mismatch(after, before.bytes()).in1;
    const auto flat = (changed - after.begin()) / static_cast<int>(size_of(given.dtype()));
    if (spread_.contains(name)) return input_written(name, std::nullopt);
    return input_written(name, unravel(flat, given.shape()));
  }
  return std::nullopt;
}

Outcome Arena::collect(const Job& job) {
  if (exact_allocations_) {
    for (const Buffer& buffer : buffers_) {
      device_.download({image_.data() + buffer.begin, buffer.end - buffer.begin},
                       address(buffer.name));
    }
  } else {
    device_.download(image_, block_.memory.get());
  }
  Outcome outcome{.misconduct = check_guards()};
  if (!outcome.misconduct) outcome.misconduct = check_inputs(job);
  for (const auto& [name, spec] : job.outputs) {
    Tensor& output = outcome.outputs[name] = Tensor(spec.dtype, spec.shape);
    std::ranges::copy(contents(name), output.bytes().begin());
  }
  return outcome;
}

}  // namespace backcheck::harness
