// What the host of a Python operator needs of the harness.
#include "hosted.hpp"

#include <cstring>

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/host.hpp>
#include <backcheck/harness/parallel.hpp>

namespace nb = nanobind;

namespace backcheck::python {
namespace {

using harness::Message;
using harness::Signature;
using harness::Tensor;
using Sizes = std::vector<std::int64_t>;

/// In the order of the fields of `Tensor` in backcheck/_calls/signature.py.
nb::list fields_of(const std::vector<harness::Operand>& operands) {
  nb::list all;
  for (const harness::Operand& operand : operands) {
    std::optional<std::string> dtype;
    if (operand.dtype) dtype = operand.type_name();
    nb::list axes;
    for (const harness::Expression& axis : operand.axes) axes.append(axis.text());
    all.append(nb::make_tuple(operand.name, dtype, operand.is_float(), operand.is_sparse(),
                              operand.has_gradient(), operand.interval.has_value(),
                              nb::tuple(axes)));
  }
  return all;
}

nb::list tensors_of(const Message& message, const std::string& prefix) {
  nb::list all;
  for (const auto& [name, tensor] : message.c.inputs) {
    if (!name.starts_with(prefix)) continue;
    all.append(nb::make_tuple(name, std::string(name_of(tensor.dtype())),
                              Sizes(tensor.shape().begin(), tensor.shape().end()),
                              nb::bytes(tensor.bytes().data(), tensor.bytes().size())));
  }
  return all;
}

nb::dict scalars_of(const Message& message, const Signature& signature) {
  nb::dict all;
  for (const auto& [name, scalar] : signature.scalars_of(message.c)) all[name.c_str()] = scalar;
  for (const auto& [name, attribute] : message.c.attributes) {
    if (const auto* shape = std::get_if<Shape>(&attribute))
      all[name.c_str()] = nb::make_tuple((*shape)[0], (*shape)[1]);
  }
  return all;
}

void put(Message& message, const std::string& name, const std::string& dtype, const Sizes& shape,
         const nb::bytes& doubles) {
  Tensor wide(DType::float64, Shape(shape));
  if (doubles.size() != wide.bytes().size())
    throw InvalidArgument(name, "float64 values of its shape", "others");
  if (wide.size() > 0) std::memcpy(wide.bytes().data(), doubles.data(), doubles.size());
  message.c.inputs[name] = wide.converted(parse_dtype(dtype));
}

void settle(Message& message, const Signature& signature,
            const std::vector<std::tuple<std::string, Sizes, bool>>& outputs) {
  std::vector<harness::OutputForm> forms;
  forms.reserve(outputs.size());
  for (const auto& [name, shape, is_float] : outputs)
    forms.push_back({name, Shape(shape), is_float});
  settle_cotangents(signature, std::move(forms), message.c);
}

/// Of ordinary values, near these sizes, for python/tests/measure_usual_practice.py.
Message draw_case(const Signature& signature, const harness::Scalars& sizes, std::int64_t turn,
                  const std::string& dtype, std::uint64_t seed) {
  harness::Draw draw(seed, "case");
  const auto scalars = scalars_near(signature, sizes, {}, draw, turn);
  if (!scalars) throw no_sizes_error(signature);
  Message message{"", {parse_dtype(dtype)}};
  set_scalars(message.c, *scalars);
  const auto floats = [&](const Shape& shape) {
    return draw_in_style(draw, shape, harness::kStyles[0]);
  };
  for (const harness::Operand& input : signature.inputs)
    draw_input(input, *scalars, harness::kStyles[0], floats, draw, message.c);
  return message;
}

}  // namespace

void bind_hosts(nb::module_& module) {
  nb::class_<Signature>(module, "Signature")
      .def("__init__",
           [](Signature* self, const std::string& text) {
             new (self) Signature(Signature::parse(text));
           })
      .def_ro("text", &Signature::text)
      .def_ro("arguments", &Signature::arguments)
      .def_ro("sizes", &Signature::sizes)
      .def_prop_ro("turns",
                   [](const Signature& s) {
                     std::size_t turns = 1;
                     for (const auto& [name, values] : s.choices)
                       turns = std::max(turns, values.size());
                     return turns;
                   })
      .def("draw_case", draw_case)
      .def_prop_ro("inputs", [](const Signature& s) { return fields_of(s.inputs); })
      .def_prop_ro("outputs", [](const Signature& s) { return fields_of(s.outputs); });
  nb::class_<Message>(module, "Message")
      .def_rw("json", &Message::json)
      .def_prop_ro("dtype", [](const Message& m) { return std::string(name_of(m.c.dtype)); })
      .def_prop_ro("outputs", [](const Message& m) { return m.c.outputs; })
      .def_prop_ro("seed", [](const Message& m) { return m.c.check_seed; })
      .def_prop_ro("probe", [](const Message& m) { return m.c.conduct.probe; })
      .def_prop_ro("derivative", [](const Message& m) { return m.c.conduct.derivative; })
      .def_prop_ro("aliases", [](const Message& m) { return m.c.conduct.aliases; })
      .def_prop_ro("copies",
                   [](const Message& m) {
                     const auto copies = harness::Copies::of(m.c);
                     return copies ? std::optional(std::tuple(copies->count, copies->size))
                                   : std::nullopt;
                   })
      .def("drop_aliases", [](Message& m) { m.c.conduct.aliases.clear(); })
      .def("drop_layout",
           [](Message& m, const std::string& name) { m.c.conduct.layouts.erase(name); })
      .def("layout_of",
           [](const Message& m, const std::string& name) { return layout_of(m.c, name); })
      .def("describe", [](const Message& m, const Signature& s) { return s.describe(m.c); })
      .def("tensors", tensors_of)
      .def("scalars", scalars_of)
      .def("put", put)
      .def("settle_cotangents", settle);
  module.def("read_own_case", [](const std::string& file, const std::string& signature) {
    const auto op = harness::hosted_operator("replay", "reference", signature);
    return Message{"", harness::read_case(file, {}, op.get()).c};
  });
  module.def("available_memory", [] { return harness::available_memory(); });
  module.def("available_cores", [] { return harness::available_cores(); });
  module.def("serve_as_host", harness::serve_as_host, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace backcheck::python
