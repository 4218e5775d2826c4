// The door of `fusible.numpy`. Each of its functions and methods is an object that tries, in this order:
// - its native, for the commonest arguments;
// - NumPy's own routine, if that is the faster for small ones;
// - its implementation, which is handed plain Arrays, and whose result is presented as NumPy would;
// - NumPy, for each call that the implementation cannot take.
#include <structmember.h>

#include "../module.h"
#include "../operators.h"
#include "exchange.h"
#include "natives.h"

namespace fusible::python {
namespace {

using nb::handle;

struct FunctionObject {
  PyObject head;
  vectorcallfunc call;
  PyObject* attributes;
  PyObject* implementation;  // or None
  PyObject* arrange;         // gives a result NumPy's memory order if an argument is not in C's, or None
  PyObject* direct;          // NumPy's function for plain arguments, or None
  PyObject* receiver;        // the attribute of the first argument that `direct` takes in its place, or None
  const Native* native;
  Routine routine;    // when `direct` comes before an implementation
  Op op;              // what a call with `arity` operands does
  std::size_t arity;  // 0 if there is no such op
  bool computes;      // whether it can meet a floating-point error
  bool always_gives_ndarrays;
  bool is_counted;  // as a fallback, when there is no implementation

  std::array<PyObject*, 5> references() const { return {attributes, implementation, arrange, direct, receiver}; }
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
constinit PyObject* method_type = nullptr;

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

// `out` may come by position or by keyword.
nb::object op_alone(const FunctionObject& function, const Arguments& call) {
  const std::size_t arity = function.arity;
  if (arity == 0 || call.positional() < arity || call.objects.size() > arity + 1) return {};
  const Objects operands = call.objects.first(arity);
  if (!std::ranges::all_of(operands, function.op == Op::matmul ? is_vector_or_matrix : is_plain_operand)) return {};
  if (call.objects.size() == arity) return numpy_op(function.op, operands);
  const Array* out = ndarray_in(call.objects.back());
  if (out == nullptr || out->ndim() == 0 || function.op == Op::matmul ||
      (call.positional() == arity &&
       PyUnicode_CompareWithASCIIString(PyTuple_GetItem(call.keywords, 0), "out") != 0))
    return {};
  const nb::object result = numpy_op(function.op, operands);
  const Array* values = held_array(result);
  if (values == nullptr || values->dtype() != out->dtype() || values->shape() != out->shape()) return {};
  out->set({}, *values);
  return nb::borrow(call.objects.back());
}

// Null if the call needs Python.
nb::object without_python(const FunctionObject& function, const Arguments& call) {
  nb::object result = function.native != nullptr ? try_native(*function.native, call) : op_alone(function, call);
  if (result.is_valid() || function.direct == Py_None) return result;
  return try_routine(function.direct, function.routine, call);
}

nb::object fall_back(const FunctionObject& function, const Arguments& call) {
  std::array<PyObject*, 8> objects{};
  if (function.receiver == Py_None) return try_fallback(function.direct, call, function.is_counted);
  if (call.positional() == 0 || call.objects.size() > objects.size()) return {};
  const nb::object receiver = checked(PyObject_GetAttr(call.objects[0], function.receiver));
  std::ranges::copy(call.objects, objects.begin());
  objects[0] = receiver.ptr();
  return try_fallback(function.direct, {{objects.data(), call.objects.size()}, call.keywords}, function.is_counted,
                      1);
}

nb::object answer(handle self, const Arguments& call) {
  const FunctionObject& function = function_of(self);
  const bool is_numpy = function.always_gives_ndarrays || has_ndarray(call.objects);
  const auto hand_over = [&](handle cause) {
    return handover("call")(self, call.as_tuple(), call.options(), cause, is_numpy);
  };
  if (function.implementation == Py_None) {
    const nb::object result = is_numpy && function.direct != Py_None ? fall_back(function, call) : nb::object();
    return result.is_valid() ? result : hand_over(nb::none());
  }
  const bool reports_errors = is_numpy && function.computes && is_strict();
  const auto attempt = [&] { return is_numpy && !reports_errors ? without_python(function, call) : nb::object(); };
  if (nb::object result = or_else(attempt, hand_over); result.is_valid()) return result;
  // An implementation looks at the class of its first operand, but may read another as a mere number.
  if (std::ranges::any_of(call.objects | std::views::drop(1), is_numpy_subclass))
    return hand_over(handover("Unsupported")("Fusible does not support subclasses of NumPy's array"));
  if (reports_errors) return hand_over(Py_True);
  if (std::ranges::count(call.objects, no_value) > 0) return hand_over(no_value);
  return or_else([&] { return run(self, call, is_numpy); }, hand_over);
}

PyObject* call_function(PyObject* self, PyObject* const* objects, std::size_t count, PyObject* keywords) {
  return guarded([&] { return answer(self, Arguments::of(objects, PyVectorcall_NARGS(count), keywords)); });
}

Routine routine_from(handle given) {
  const auto flag = [&](const char* name) { return nb::cast<bool>(given.attr(name)); };
  std::uint32_t tables = 0;
  for (const handle position : given.attr("tables")) tables |= 1U << nb::cast<int>(position);
  return {nb::cast<std::int64_t>(given.attr("most_elements")),
          flag("takes_any_mask"),
          nb::cast<std::int64_t>(given.attr("largest_integer")),
          tables,
          flag("is_exact"),
          flag("is_quiet"),
          flag("casts"),
          flag("writes")};
}

// It takes the keywords that `make_function` in _functions.py passes.
PyObject* create(PyTypeObject* type, PyObject* /*arguments*/, PyObject* given) {
  return guarded([&] {
    if (given == nullptr) throw TypeError("this class cannot be instantiated");
    const auto option = [&](const char* name) { return nb::object(handle(given)[name]); };
#ifndef Py_LIMITED_API  // before 3.12, a class that is written in Python does not inherit this
    if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
#endif
    nb::object self = checked(PyType_GenericAlloc(type, 0));
    FunctionObject& function = function_of(self);
    function.call = call_function;
    function.implementation = option("implementation").release().ptr();
    function.arrange = option("arrange").release().ptr();
    function.direct = option("direct").release().ptr();
    function.receiver = option("receiver").release().ptr();
    function.native = find_native(nb::str(option("key")).c_str());
    if (!option("routine").is_none()) function.routine = routine_from(option("routine"));
    if (!option("op").is_none()) std::tie(function.op, function.arity) = op_named(nb::str(option("op")).c_str());
    function.computes = nb::cast<bool>(option("computes"));
    function.always_gives_ndarrays = nb::cast<bool>(option("always_gives_ndarrays"));
    function.is_counted = nb::cast<bool>(option("is_counted"));
    return self;
  });
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  for (PyObject* object : function_of(self).references()) Py_VISIT(object);
  Py_VISIT(handle(self).type().ptr());
  return 0;
}

void destroy(PyObject* self) {
  PyObject_GC_UnTrack(self);
  for (PyObject* object : function_of(self).references()) Py_XDECREF(object);
  const handle type = handle(self).type();
  PyObject_GC_Del(self);
  type.dec_ref();
}

PyObject* bind(PyObject* self, PyObject* array, PyObject* /*type*/) {
  if (array == nullptr) return Py_NewRef(self);
  return PyObject_CallFunctionObjArgs(method_type, self, array, nullptr);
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
  method_type = nb::object(nb::module_::import_("types").attr("MethodType")).release().ptr();
  inner.attr("Function") = make_type("fusible.numpy.function", false);
  inner.attr("Method") = make_type("fusible.numpy.method", true);
}

}  // namespace fusible::python
