// The door of `fusible.numpy`. Each of its functions and methods is an object that hands plain Arrays to an
// implementation, presents the result as NumPy would, and gives NumPy each call that the implementation cannot
// take.
#include <structmember.h>

#include "module.h"
#include "ndarrays.h"
#include "operators.h"

namespace fusible::python {
namespace {

using nb::handle;

struct FunctionObject {
  PyObject head;
  vectorcallfunc call;
  PyObject* attributes;
  PyObject* implementation;
  PyObject* arrange;  // gives a result NumPy's memory order if an argument is not in C's, or None
  Op op;              // what a call with `arity` operands and nothing else does
  std::size_t arity;  // 0 if there is no such op
  bool computes;      // whether it can meet a floating-point error
  bool always_gives_ndarrays;
};

FunctionObject& function_of(handle object) { return *reinterpret_cast<FunctionObject*>(object.ptr()); }

bool is_out_of_order(handle object, int depth = 0) {
  if (const Array* array = held_array(object)) return !detail::is_c_ordered(*array);
  if (!PyList_CheckExact(object.ptr()) && !PyTuple_CheckExact(object.ptr()))
    return is_numpy_array(object) && !is_c_ordered(object);
  for (const handle item : object) {
    if (depth == 3 || PyFloat_CheckExact(item.ptr()) || PyLong_CheckExact(item.ptr())) return false;
    if (is_out_of_order(item, depth + 1)) return true;
  }
  return false;
}

// The arguments, with an Array in the place of each ndarray.
class PlainArguments : detail::Immovable {
 public:
  explicit PlainArguments(Objects given) : given_(given) {
    if (given.size() > few_.size()) many_.resize(given.size());
  }
  ~PlainArguments() {
    for (PyObject* object : objects()) Py_XDECREF(object);
  }

  PyObject* const* make() {
    std::ranges::transform(given_, objects().begin(), [](PyObject* object) {
      return is_ndarray(object) ? wrap([&] { return *held_array(object); }).release().ptr() : Py_NewRef(object);
    });
    return objects().data();
  }

  // `result`, or the argument that it stands for.
  nb::object restored(handle result) {
    const auto found = std::ranges::find(objects(), result.ptr());
    return nb::borrow(found != objects().end() ? given_[found - objects().begin()] : result);
  }

 private:
  std::span<PyObject*> objects() { return {many_.empty() ? few_.data() : many_.data(), given_.size()}; }

  Objects given_;
  std::array<PyObject*, 8> few_{};
  std::vector<PyObject*> many_;
};

// For these, `dot` and `matmul` agree, and the result is in C order.
bool is_vector_or_matrix(handle object) {
  const Array* array = held_array(object);
  return array != nullptr && (array->ndim() == 1 || array->ndim() == 2);
}

constinit PyObject* no_value = nullptr;

nb::object run(handle self, const Arguments& call, bool is_numpy) {
  const FunctionObject& function = function_of(self);
  PlainArguments plain(call.objects);
  nb::object result =
      checked(PyObject_Vectorcall(function.implementation, plain.make(), call.positional(), call.keywords));
  result = plain.restored(result);
  const bool is_out = function.computes && std::ranges::count(call.objects, result.ptr()) > 0;
  if (!is_numpy || is_ndarray(result) || is_out) return result;
  if (function.arrange != Py_None && std::ranges::any_of(call.objects, [](handle x) { return is_out_of_order(x); }))
    result = handle(function.arrange)(self.attr("_original"), result, call.as_tuple(), call.options());
  if (PyTuple_CheckExact(result.ptr())) {
    nb::list items;
    for (const handle item : result) items.append(plain.restored(item));
    result = nb::tuple(items);
  }
  return as_ndarrays(std::move(result), call.objects);
}

nb::object answer(handle self, const Arguments& call) {
  const FunctionObject& function = function_of(self);
  const bool is_numpy = function.always_gives_ndarrays || has_ndarray(call.objects);
  const auto hand_over = [&](handle cause) {
    return handover("call")(self, call.as_tuple(), call.options(), cause, is_numpy);
  };
  if (function.implementation == Py_None) return hand_over(nb::none());
  // An implementation looks at the class of its first operand, but may read another as a mere number.
  if (std::ranges::any_of(call.objects | std::views::drop(1), is_numpy_subclass))
    return hand_over(handover("Unsupported")("Fusible does not support subclasses of NumPy's array"));
  if (is_numpy && function.computes && is_strict()) return hand_over(Py_True);
  if (std::ranges::count(call.objects, no_value) > 0) return hand_over(no_value);
  const bool is_just_the_op =
      is_numpy && function.arity > 0 && call.objects.size() == function.arity && call.keywords == nullptr &&
      std::ranges::all_of(call.objects, function.op == Op::matmul ? is_vector_or_matrix : is_plain_operand);
  return or_else([&] { return is_just_the_op ? numpy_op(function.op, call.objects) : run(self, call, is_numpy); },
                 hand_over);
}

PyObject* call_function(PyObject* self, PyObject* const* objects, std::size_t count, PyObject* keywords) {
  return guarded([&] { return answer(self, Arguments::of(objects, PyVectorcall_NARGS(count), keywords)); });
}

// Function(implementation, arrange, op's name or None, computes, always_gives_ndarrays)
PyObject* create(PyTypeObject* type, PyObject* given, PyObject* /*options*/) {
  return guarded([&] {
    const auto arguments = nb::borrow<nb::tuple>(given);
    if (arguments.size() != 5) throw TypeError("this class cannot be instantiated");
    nb::object self = checked(PyType_GenericAlloc(type, 0));
    FunctionObject& function = function_of(self);
    function.call = call_function;
    function.implementation = handle(arguments[0]).inc_ref().ptr();
    function.arrange = handle(arguments[1]).inc_ref().ptr();
    if (!arguments[2].is_none()) std::tie(function.op, function.arity) = op_named(nb::str(arguments[2]).c_str());
    function.computes = nb::cast<bool>(arguments[3]);
    function.always_gives_ndarrays = nb::cast<bool>(arguments[4]);
    return self;
  });
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  const FunctionObject& function = function_of(self);
  for (PyObject* object :
       {function.attributes, function.implementation, function.arrange, handle(self).type().ptr()})
    Py_VISIT(object);
  return 0;
}

void destroy(PyObject* self) {
  PyObject_GC_UnTrack(self);
  const FunctionObject& function = function_of(self);
  for (PyObject* object : {function.attributes, function.implementation, function.arrange}) Py_XDECREF(object);
  const handle type = handle(self).type();
  PyObject_GC_Del(self);
  type.dec_ref();
}

PyObject* bind(PyObject* self, PyObject* array, PyObject* /*type*/) {
  if (array == nullptr) return Py_NewRef(self);
  return guarded([&] { return nb::module_::import_("types").attr("MethodType")(handle(self), handle(array)); });
}

nb::object make_type(const char* name, bool is_method) {
  static std::array members{
      PyMemberDef{"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, call), READONLY, nullptr},
      PyMemberDef{"__dictoffset__", T_PYSSIZET, offsetof(FunctionObject, attributes), READONLY, nullptr},
      PyMemberDef{}};
  static std::array attributes{
      PyGetSetDef{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr}, PyGetSetDef{}};
  std::array slots{slot(Py_tp_new, create),
                   slot(Py_tp_dealloc, destroy),
                   slot(Py_tp_traverse, traverse),
                   slot(Py_tp_call, PyVectorcall_Call),
                   slot(Py_tp_members, members.data()),
                   slot(Py_tp_getset, attributes.data()),
                   is_method ? slot(Py_tp_descr_get, bind) : PyType_Slot{},
                   PyType_Slot{}};
  const unsigned long flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
                              Py_TPFLAGS_HAVE_VECTORCALL | (is_method ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
  PyType_Spec spec{name, sizeof(FunctionObject), 0, static_cast<unsigned>(flags), slots.data()};
  return checked(PyType_FromSpec(&spec));
}

}  // namespace

void bind_numpy_functions(nb::module_& inner) {
  no_value = nb::object(nb::module_::import_("numpy").attr("_NoValue")).release().ptr();
  inner.attr("Function") = make_type("fusible.numpy.function", false);
  inner.attr("Method") = make_type("fusible.numpy.method", true);
}

}  // namespace fusible::python
