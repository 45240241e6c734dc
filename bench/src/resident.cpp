#include "resident.hpp"

#include <backcheck/harness/runner.hpp>

#include "sample_judge.hpp"

namespace backcheck::bench {

Resident::Resident(Device& device, const Problem& problem) : device_(device), problem_(problem) {
  for (const auto& set : problem.index_sets) {
    auto& views = indices_.emplace_back();
    for (const auto& [name, tensor] : set->tensors) {
      views[name] = allocate(tensor.spec());
      device.upload(memory_.back().get(), tensor.bytes());
    }
  }
  for (const auto& [name, tiled] : problem.values) values_[name] = upload(tiled);
  for (const auto& [name, spec] : problem.outputs) outputs_[name] = allocate(spec);
  for (const auto& [name, spec] : problem.forward_outputs) forward_outputs_[name] = allocate(spec);
}

MutableTensorView Resident::allocate(const TensorSpec& spec) {
  return {memory_.emplace_back(device_.allocate(spec.bytes())).get(), spec.dtype, spec.shape};
}

MutableTensorView Resident::upload(const Tiled& tiled) {
  const TensorSpec spec{tiled.pool.dtype(), tiled.shape};
  const MutableTensorView view = allocate(spec);
  std::byte* data = memory_.back().get();
  std::size_t filled = std::min(spec.bytes(), tiled.pool.bytes().size());
  device_.upload(data, tiled.pool.bytes().first(filled));
  for (; filled < spec.bytes(); filled *= 2) {
    device_.copy(data + filled, data, std::min(filled, spec.bytes() - filled));
  }
  return view;
}

Call Resident::forward_call(std::size_t index_set) const {
  Call call{values_, problem_.attributes, forward_outputs_, {}, device_.stream()};
  call.inputs.insert(indices_[index_set].begin(), indices_[index_set].end());
  return call;
}

Call Resident::call(std::size_t index_set) const {
  Call call = forward_call(index_set);
  for (const auto& [name, view] : forward_outputs_) call.inputs[name] = view;
  call.outputs = outputs_;
  return call;
}

void Resident::poison_outputs(bool with_indices) const {
  for (const auto& [name, view] : outputs_) {
    if (!with_indices && view.dtype != problem_.dtype) continue;
    device_.fill(static_cast<std::byte*>(view.data), kNanPoison, problem_.outputs.at(name).bytes());
  }
}

Tensor Resident::download(const TensorView& view, const Slice& slice) const {
  Tensor tensor(view.dtype, slice.shape);
  device_.download_rows(tensor.bytes(), static_cast<const std::byte*>(view.data), slice.runs);
  return tensor;
}

std::vector<Case> Resident::sampled_cases() const {
  const Call whole = call(0);
  std::vector<Case> cases;
  for (const Sample& sample : problem_.samples) {
    Case& c = cases.emplace_back(sample.c);
    for (const auto& [name, slice] : sample.inputs)
      c.inputs[name] = download(whole.input(name), slice);
  }
  return cases;
}

Tensors Resident::sampled_outputs() const {
  Tensors outputs;
  for (const auto& [name, slice] : sampled_parts(problem_)) {
    outputs[name] = download(outputs_.at(name), *slice);
  }
  return outputs;
}

}  // namespace backcheck::bench
