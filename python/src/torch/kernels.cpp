#include "kernels.hpp"

#include "binding.hpp"

namespace backcheck::python::torch {

void bind_kernels(nb::module_& parent) {
  nb::module_ module = parent.def_submodule("kernels");
  module.def("route_of",
             [](const nb::tuple& arguments) { return static_cast<int>(route_of(arguments)); });
  module.attr("DIRECT") = static_cast<int>(Route::direct);
  module.attr("AUTOGRAD") = static_cast<int>(Route::autograd);
  bind_plans(module);
  bind_autograd(module);
#define BIND(family) bind_##family(module);
  BACKCHECK_FOR_EACH_FAMILY(BIND)
}

}  // namespace backcheck::python::torch
