// DirectCall for Python, where a tensor is its address, its type's name and its shape.
#include "direct_binding.hpp"

#include <bit>

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <backcheck/core/error.hpp>

#include "direct_call.hpp"

namespace nb = nanobind;

namespace backcheck::python {
namespace {

using Sizes = std::vector<std::int64_t>;
using Buffers = std::map<std::string, std::tuple<std::uintptr_t, std::string, Sizes>>;
using Values = std::map<std::string, std::variant<std::int64_t, double, std::string, Sizes>>;
using Addresses = std::function<std::uintptr_t(std::size_t)>;

template <class ViewType>
harness::ByName<ViewType> views_of(const Buffers& buffers) {
  harness::ByName<ViewType> views;
  for (const auto& [name, buffer] : buffers) {
    const auto& [address, dtype, sizes] = buffer;
    try {
      views[name] = {std::bit_cast<void*>(address), parse_dtype(dtype), Shape(sizes)};
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(name + ": " + error.what());
    }
  }
  return views;
}

harness::Attributes attributes_of(const Values& values) {
  harness::Attributes attributes;
  for (const auto& [name, value] : values) {
    const auto converted = []<class T>(const T& given) -> harness::Attribute {
      return std::conditional_t<std::same_as<T, Sizes>, Shape, T>(given);
    };
    attributes.set(name, std::visit(converted, value));
  }
  return attributes;
}

Allocate allocator(const Addresses& addresses) {
  return [&addresses](std::size_t bytes) { return std::bit_cast<void*>(addresses(bytes)); };
}

void construct(DirectCall* self, const Buffers& inputs, const Values& attributes,
               std::optional<int> ordinal, std::uintptr_t stream) {
  using enum harness::DeviceKind;
  new (self) DirectCall({.inputs = views_of<TensorView>(inputs),
                         .attributes = attributes_of(attributes),
                         .stream = std::bit_cast<void*>(stream)},
                        {ordinal ? cuda : cpu, ordinal.value_or(0)});
}

}  // namespace

void bind_direct_calls(nb::module_& module) {
  nb::class_<Kept>(module, "Kept").def_ro("entries", &Kept::entries);
  nb::class_<DirectCall>(module, "DirectCall")
      .def("__init__", construct, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("plan_graph",
           [](const DirectCall& call, const Addresses& storage, const Addresses& scratch) {
             return call.plan_graph({allocator(storage), allocator(scratch)});
           })
      .def("plan_pattern",
           [](const DirectCall& call, const Addresses& storage, const Addresses& scratch) {
             return call.plan_pattern({allocator(storage), allocator(scratch)});
           })
      .def("plan_product",
           [](const DirectCall& call, const std::string& op, const Addresses& storage,
              const Addresses& scratch) {
             return call.plan_product(op, {allocator(storage), allocator(scratch)});
           })
      .def(
          "run",
          [](const DirectCall& call, const std::string& op, const Buffers& outputs,
             const Kept* plan, const Addresses& workspace) {
            call.run(op, views_of<MutableTensorView>(outputs), plan, allocator(workspace));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace backcheck::python
