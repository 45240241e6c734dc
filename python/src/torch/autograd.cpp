// What a forward keeps for its backward, and the autograd.Function of a plain eager call. Each line
// runs once in a step, from cold caches, so in Python these cost a quarter of a small call.
#include "binding.hpp"

namespace backcheck::python::torch {
namespace {

struct Names {
  nb::object kept = interned("kept");
  nb::object needs_input_grad = interned("needs_input_grad");
  nb::object save_for_backward = interned("save_for_backward");
  nb::object saved_tensors = interned("saved_tensors");
  nb::object set_materialize_grads = interned("set_materialize_grads");
  nb::object shape = interned("shape");
};

const Names& names() {
  // Never destroyed, since Python is gone by then.
  static const auto* const all = new Names();
  return *all;
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object call_with(nb::handle function, const nb::tuple& arguments) {
  return checked(PyObject_Call(function.ptr(), arguments.ptr(), nullptr));
}

nb::tuple slice(nb::handle items, Py_ssize_t first, Py_ssize_t end = PY_SSIZE_T_MAX) {
  return nb::borrow<nb::tuple>(checked(PyTuple_GetSlice(items.ptr(), first, end)));
}

nb::tuple joined(nb::handle first, nb::handle second) {
  return nb::borrow<nb::tuple>(checked(PySequence_Concat(first.ptr(), second.ptr())));
}

/// Of the first items, those that are not read leave only their shapes. Ellipsis marks a tensor.
void keep(nb::handle ctx, nb::handle items, nb::handle is_read) {
  const std::size_t operands = nb::len(is_read);
  nb::list tensors;
  nb::list kept;
  for (const nb::handle item : nb::tuple(items)) {
    if (!is_tensor(item)) {
      kept.append(item);
    } else if (kept.size() < operands && !nb::cast<bool>(is_read[kept.size()])) {
      kept.append(item.attr(names().shape));
    } else {
      tensors.append(item);
      kept.append(nb::ellipsis());
    }
  }
  call_with(nb::getattr(ctx, names().save_for_backward), nb::tuple(tensors));
  nb::setattr(ctx, names().kept, kept);
}

nb::list kept(nb::handle ctx) {
  const nb::tuple tensors(nb::getattr(ctx, names().saved_tensors));
  nb::list items;
  std::size_t next = 0;
  for (const nb::handle item : nb::list(nb::getattr(ctx, names().kept))) {
    items.append(item.is(nb::ellipsis()) ? nb::handle(tensors[next++]) : item);
  }
  return items;
}

nb::tuple wanted_of(nb::handle ctx, int operands) {
  return slice(nb::getattr(ctx, names().needs_input_grad), 0, operands);
}

/// See Pair for `reads` and `pick`.
void save(int operands, nb::handle reads, nb::handle pick, nb::handle ctx, const nb::tuple& inputs,
          nb::handle output) {
  const nb::object is_read =
      call_with(reads, joined(nb::make_tuple(wanted_of(ctx, operands)), slice(inputs, operands)));
  if (pick.is_none()) return keep(ctx, inputs, is_read);
  // Or autograd would fill a cotangent of zeros for each output that has none.
  ctx.attr(names().set_materialize_grads)(false);
  keep(ctx, joined(inputs, nb::tuple(call_with(pick, joined(nb::make_tuple(output), inputs)))),
       is_read);
}

/// Autograd sees only the output that has a gradient. The others leave by the last argument.
nb::object eager_forward(nb::handle kernel, int operands, nb::handle reads, nb::handle pick,
                         nb::handle ctx, const nb::args& arguments) {
  const nb::tuple inputs = slice(arguments, 0, static_cast<Py_ssize_t>(arguments.size()) - 1);
  nb::object output = call_with(kernel, inputs);
  save(operands, reads, pick, ctx, inputs, output);
  if (is_tensor(output)) return output;
  nb::borrow<nb::list>(arguments[inputs.size()]).append(slice(output, 1));
  return output[0];
}

nb::object apply_eagerly(nb::handle apply, const nb::args& inputs) {
  const nb::list others;
  nb::object out = call_with(apply, joined(inputs, nb::make_tuple(others)));
  return others.empty() ? out : joined(nb::make_tuple(out), others[0]);
}

/// `dispatched` takes what `kernel` does, and serves a backward that is traced or differentiated.
nb::tuple eager_backward(nb::handle kernel, int operands, nb::handle dispatched, nb::handle ctx,
                         nb::handle out_grad) {
  const nb::tuple needed(nb::getattr(ctx, names().needs_input_grad));
  nb::list gradients;
  if (!out_grad.is_none()) {
    nb::list items = kept(ctx);
    items.insert(operands, out_grad);
    items.append(slice(needed, 0, operands));
    const nb::tuple arguments(items);
    gradients.extend(
        call_with(route_of(arguments) == Route::direct ? kernel : dispatched, arguments));
  }
  while (gradients.size() < needed.size()) gradients.append(nb::none());
  return nb::tuple(gradients);
}

}  // namespace

void bind_autograd(nb::module_& module) {
  define(module, "keep", keep);
  define(module, "kept", kept);
  define(module, "save", save);
  module.def("eager_forward", eager_forward, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg(), nb::arg("arguments"));
  module.def("apply_eagerly", apply_eagerly);
  define(module, "eager_backward", eager_backward);
}

}  // namespace backcheck::python::torch
