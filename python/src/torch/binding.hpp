// What each family's binding is made of. A function takes the arguments of its operator's schema,
// and returns None for an output that is not wanted.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <backcheck/core/error.hpp>
#include <backcheck/families.hpp>
#include <backcheck/reference/kernels.hpp>

#include "plans.hpp"

namespace backcheck::python::torch {

/// A tensor, None, or a shape.
using Given = nb::handle;

/// Which operands' gradients a backward is asked for.
inline bool wants(Given wanted, int operand) { return nb::cast<bool>(wanted[operand]); }

/// Binds a function whose arguments may all be None.
template <class Result, class... Arguments>
void define(nb::module_& module, const char* name, Result (*function)(Arguments...)) {
  module.def(name, function, (static_cast<void>(sizeof(Arguments)), nb::arg().none())...);
}

#ifdef BACKCHECK_HAS_CUDA
/// Enqueues the kernel for these arguments, or builds a plan. A family's own file defines it.
template <class Args, class... Plans>
void on_gpu(Call& call, const Args& args, Plans&... plans);
#else
template <class Args, class... Plans>
void on_gpu(Call& /*call*/, const Args& /*args*/, Plans&... /*plans*/) {
  throw Unsupported("this build of backcheck has no CUDA kernels");
}
#endif

template <class Args>
void run_anywhere(Call& call, const Args& args) {
  call.device() == kHost ? reference::run(args) : on_gpu(call, args);
}

void bind_plans(nb::module_& module);
void bind_autograd(nb::module_& module);
#define BACKCHECK_DECLARE_BINDING(family) void bind_##family(nb::module_& module);
BACKCHECK_FOR_EACH_FAMILY(BACKCHECK_DECLARE_BINDING)

}  // namespace backcheck::python::torch
