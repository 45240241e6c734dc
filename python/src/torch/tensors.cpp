#include "tensors.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include <backcheck/core/error.hpp>

namespace backcheck::python::torch {
namespace {

constexpr std::array kDTypes{DType::float64,  DType::float32, DType::float16,
                             DType::bfloat16, DType::int32,   DType::int64};

/// What is looked up once.
struct Torch {
  nb::object module = nb::module_::import_("torch");
  nb::object internals = module.attr("_C");
  nb::object tensor = module.attr("Tensor");
  nb::object parameter = module.attr("nn").attr("Parameter");
  nb::object uint8 = module.attr("uint8");
  nb::object forward_ad = nb::module_::import_("torch.autograd.forward_ad");
  nb::object is_grad_enabled = module.attr("is_grad_enabled");
  /// Each returns something true while PyTorch must see every operator.
  std::array<nb::object, 4> watchers{
      internals.attr("_are_functorch_transforms_active"),
      internals.attr("_len_torch_dispatch_stack"), internals.attr("_is_tracing"),
      nb::module_::import_("torch.utils._python_dispatch").attr("is_in_torch_dispatch_mode")};
  std::array<nb::object, kDTypes.size()> dtypes;
  /// What compiled code allocates with. They skip the dispatcher, and take a third of its time.
  nb::object allocators = nb::module_::import_("torch._C._dynamo.guards");
  nb::object empty_on_host = allocators.attr("_empty_strided_cpu");
  nb::object empty_on_gpu = allocators.attr("_empty_strided_cuda");

  nb::object contiguous = interned("contiguous");
  nb::object current_level = interned("_current_level");
  nb::object data_ptr = interned("data_ptr");
  nb::object dtype = interned("dtype");
  nb::object get_device = interned("get_device");
  nb::object is_cpu = interned("is_cpu");
  nb::object is_cuda = interned("is_cuda");
  nb::object is_neg = interned("is_neg");
  nb::object numel = interned("numel");
  nb::object requires_grad = interned("requires_grad");
  nb::object shape = interned("shape");
  nb::object version = interned("_version");
  nb::object cuda_device = interned("_cuda_getDevice");
  nb::object cuda_stream = interned("_cuda_getCurrentRawStream");

  Torch() {
    for (const DType type : kDTypes) {
      dtypes.at(static_cast<int>(type)) = module.attr(std::string(name_of(type)).c_str());
    }
  }
};

const Torch& the() {
  // Never destroyed, since Python is gone by then.
  static const auto* const torch = new Torch();
  return *torch;
}

bool is_true(nb::handle value) { return PyObject_IsTrue(value.ptr()) == 1; }

nb::object allocate(int device, const Shape& shape, nb::handle dtype) {
  const nb::object sizes = nb::steal(PyTuple_New(shape.rank()));
  const nb::object strides = nb::steal(PyTuple_New(shape.rank()));
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    PyTuple_SetItem(sizes.ptr(), axis, PyLong_FromLongLong(shape[axis]));
    PyTuple_SetItem(strides.ptr(), axis, PyLong_FromLongLong(stride));
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return (device == kHost ? the().empty_on_host : the().empty_on_gpu)(sizes, strides, dtype);
}

/// The device of a tensor whose memory holds its values.
std::optional<int> device_if_plain(nb::handle tensor) {
  const Torch& t = the();
  if (!tensor.type().is(t.tensor) && !tensor.type().is(t.parameter)) return {};
  const bool is_cuda = is_true(tensor.attr(t.is_cuda));
  if ((!is_cuda && !is_true(tensor.attr(t.is_cpu))) || is_true(tensor.attr(t.is_neg)())) return {};
  try {
    // Autograd has tensors of zeros with no memory.
    if (data_of(tensor) == nullptr && is_true(tensor.attr(t.numel)())) return {};
  } catch (const nb::python_error&) {
    return {};  // a sparse or a batched tensor has no storage
  }
  return is_cuda ? device_of(tensor) : kHost;
}

}  // namespace

nb::object interned(const char* text) { return nb::steal(PyUnicode_InternFromString(text)); }

bool is_tensor(nb::handle object) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(the().tensor.ptr())) != 0;
}

int device_of(nb::handle tensor) { return nb::cast<int>(tensor.attr(the().get_device)()); }

DType dtype_of(nb::handle tensor) {
  const nb::object dtype = tensor.attr(the().dtype);
  for (const DType type : kDTypes) {
    if (dtype.is(the().dtypes.at(static_cast<int>(type)))) return type;
  }
  return parse_dtype(nb::str(dtype).c_str());
}

Shape shape_from(nb::handle sizes) {
  const nb::tuple given(sizes);
  if (given.size() > Shape::kMaxRank) {
    throw InvalidArgument("shape", "at most " + std::to_string(Shape::kMaxRank) + " axes",
                          std::to_string(given.size()));
  }
  std::array<std::int64_t, Shape::kMaxRank> values{};
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    values.at(axis) = nb::cast<std::int64_t>(given[axis]);
  }
  return Shape(std::span(values).first(given.size()));
}

Shape shape_of(nb::handle tensor) { return shape_from(nb::getattr(tensor, the().shape)); }

void* data_of(nb::handle tensor) { return PyLong_AsVoidPtr(tensor.attr(the().data_ptr)().ptr()); }

std::int64_t version_of(nb::handle tensor) {
  return nb::cast<std::int64_t>(tensor.attr(the().version));
}

nb::object contiguous(nb::handle tensor) { return tensor.attr(the().contiguous)(); }

nb::object new_empty(int device, const Shape& shape, DType dtype) {
  return allocate(device, shape, the().dtypes.at(static_cast<int>(dtype)));
}

nb::object new_bytes(int device, std::size_t count) {
  return allocate(device, {static_cast<std::int64_t>(count)}, the().uint8);
}

int current_device() { return nb::cast<int>(the().internals.attr(the().cuda_device)()); }

void* current_stream(int device) {
  return PyLong_AsVoidPtr(the().internals.attr(the().cuda_stream)(device).ptr());
}

Route route_of(const nb::tuple& arguments) {
  const Torch& t = the();
  for (const nb::object& watcher : t.watchers) {
    if (is_true(watcher())) return Route::dispatcher;
  }
  if (nb::cast<int>(t.forward_ad.attr(t.current_level)) >= 0) return Route::dispatcher;
  std::optional<int> shared;
  bool requires_grad = false;
  for (const nb::handle argument : arguments) {
    if (!is_tensor(argument)) continue;
    const std::optional<int> device = device_if_plain(argument);
    if (!device || *device != shared.value_or(*device)) return Route::dispatcher;
    shared = device;
    requires_grad = requires_grad || is_true(argument.attr(t.requires_grad));
  }
  return requires_grad && is_true(t.is_grad_enabled()) ? Route::autograd : Route::direct;
}

}  // namespace backcheck::python::torch
