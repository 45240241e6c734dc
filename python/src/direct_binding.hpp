#pragma once

#include <nanobind/nanobind.h>

namespace backcheck::python {

void bind_direct_calls(nanobind::module_& module);

}  // namespace backcheck::python
