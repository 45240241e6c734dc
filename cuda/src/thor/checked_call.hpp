// What the tuned THOR and its baseline both do before a launch. Each has a Workspace of its own.
#pragma once

#include "common/carver.hpp"
#include "common/status.hpp"
#include "thor/pointers.hpp"

namespace backcheck::gpu {

template <class Workspace, class Args>
std::size_t checked_bytes(const Args& args) {
  check(args);
  Carver memory;
  [[maybe_unused]] const Workspace workspace(args, memory);
  return memory.bytes();
}

/// Throws for a call that cannot run, while its outputs are still untouched.
template <class Workspace, class Args>
Workspace checked_workspace(const Args& args, DeviceBytes buffer) {
  check(args);
  require_pointers(args);
  Carver memory(buffer);
  const Workspace workspace(args, memory);
  memory.require_fit("workspace");
  check_nothing_is_pending();
  return workspace;
}

}  // namespace backcheck::gpu
