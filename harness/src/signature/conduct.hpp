// The ways in which a Python kernel is called. python/backcheck/_host carries them out.
#pragma once

#include <backcheck/harness/signature_cases.hpp>

namespace backcheck::harness {

/// A stride of 0 along each axis on which the values do not change, so any edit of them is valid.
inline constexpr const char* kBroadcastLayout = "broadcast";
inline constexpr std::array<std::string_view, 6> kStridedLayouts{
    "transposed", "permuted", "padded", "stepped", "channels last", kBroadcastLayout};
inline constexpr const char* kMisalignedLayout = "misaligned";
/// One value with strides of 0, which is the cotangent that a sum gives.
inline constexpr const char* kExpandedLayout = "expanded";
/// Stands for them all among a case's layouts.
inline constexpr const char* kCotangents = "cotangents";

inline constexpr std::array<std::string_view, 4> kCallProbes{
    "repeat", "new data at the same addresses", "another call between forward and backward",
    "a second backward through one graph"};
/// These are for kernels in PyTorch, and the last two on a GPU.
inline constexpr std::array<std::string_view, 3> kTorchProbes{"guarded allocations", "busy stream",
                                                              "graph capture"};
/// The outputs that a loss does not use get no cotangent, which a backward may see as None.
inline constexpr const char* kOneCotangent = "a cotangent for one output alone";
inline constexpr std::array<std::string_view, 2> kAutogradProbes{"gradients turned off",
                                                                 kOneCotangent};
inline constexpr const char* kForwardMode = "forward mode";
inline constexpr const char* kSecondOrder = "second derivatives";
inline constexpr const char* kAliasing = "one tensor as two arguments";
inline constexpr const char* kEmptyTensor = "an empty tensor";
/// A probe that starts so goes on with the name of an autotuned kernel, and its configuration.
inline constexpr const char* kConfiguration = "Triton configuration";
inline constexpr const char* kCopiedRows = "copied rows";

/// Whether copies of a case along this size fit the signature, its constraints apart.
bool can_be_copied(const Signature& signature, const std::string& size);

/// Repeats its first slice along one axis or more.
Tensor broadcast(Tensor tensor, Draw& draw);

/// The probe without its particulars.
inline std::string kind_of_probe(const Case& c) {
  if (c.conduct.probe.starts_with(kConfiguration)) return kConfiguration;
  return Copies::of(c) ? kCopiedRows : c.conduct.probe;
}

}  // namespace backcheck::harness
