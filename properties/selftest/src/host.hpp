// A call's memory as tensors, for kernels that are written to be short.
#pragma once

#include <backcheck/harness/implementation.hpp>

namespace backcheck::selftest {

using namespace harness;
using Kernel = std::function<void(const Call&)>;
using Positions = std::vector<std::int64_t>;

/// Throws Unsupported.
void refuse_strides(const Call& call);
/// Writable even for an input.
std::span<std::byte> bytes_of(const TensorView& view);
Tensor copy_of(const TensorView& view);
Case case_of(const Call& call);
/// Lets `edit` change copies of the outputs, and writes them back.
void edit_outputs(const Call& call, const std::function<void(Tensors&)>& edit);

std::vector<double> values_of(const Tensor& tensor);
/// For each element of `whole`, the element of `part` that is broadcast to it.
Positions sources_of(const Shape& part, const Shape& whole);
/// For each key below `count`, the positions that hold it.
std::vector<Positions> grouped(const Positions& keys, std::int64_t count);
/// All but a batch of matrices' last two sizes.
Shape members_of(const Shape& shape);

}  // namespace backcheck::selftest
