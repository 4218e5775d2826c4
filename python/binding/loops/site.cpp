// What rewritten code calls at the head of a loop. It decides which turns are the interpreter's, and by counts
// alone, so that runs repeat.
#include <nanobind/stl/string.h>

#include "../module.h"
#include "../runner/plain_code.h"
#include "../runner/site.h"
#include "interpreter.h"
#include "library.h"
#include "walks.h"

namespace fusible::python::loops {
namespace {

using nb::handle;

// Work is counted in units of about 10 ns of the interpreter's.
constexpr std::int64_t hot_work = 20'000;
constexpr std::int64_t cost_of_entering = 200;
constexpr int most_losses = 12;

// These references are never given up.
struct {
  PyTypeObject* turns_type = nullptr;
  handle may_compile;
  handle breathe;
  bool is_eager = false;  // for tests: every turn is tried, whatever that costs
  bool is_busy = false;   // the one frame is in use, and a finalizer or another thread has got here
  std::int64_t compilations = 0;
  std::int64_t turns = 0;
} shared;

// What a loop has once it is hot.
struct Hot {
  Hot(handle form, handle code) : loop(load_form(form, code)), scope(code) {}

  Loop loop;
  Scope scope;
};

// It starts as zeros, and lasts as long as the process.
struct LoopSite {
  runner::Site site;
  std::int64_t weight;  // the work of a turn, as the syntax suggests
  std::int64_t wait;    // how many turns the interpreter takes before the next try
  int losses;           // tries in a row that did not pay
  bool has_paid;
  Hot* hot;

  // Says whether to leave these turns to the interpreter.
  bool passes(std::int64_t turns) {
    if (turns > wait) return false;
    wait -= turns;
    return true;
  }

  void account(const Outcome& outcome) {
    const std::int64_t cost = cost_of_entering + outcome.overhead;
    wait = outcome.obstacle != nullptr ? 1 : 0;
    if (shared.is_eager) return;
    if (outcome.work <= cost) return lose(cost);
    losses = 0;
    // Loops that were too short to be watched may now be as long as this one.
    if (!std::exchange(has_paid, true) || site.idle_steps > runner::Site::most_idle_steps) runner::Site::open_all();
    site.idle_steps = 0;
  }

  void lose(std::int64_t cost) {
    wait = (cost / weight + 1) << std::min(losses, 30);
    if (++losses > most_losses) site.idle(runner::Site::most_idle_steps + 1);
  }
};

void note(const char* event, handle reason, std::int64_t count) {
  if (runner::observer != nullptr && count > 0) handle{runner::observer}(event, "", reason, count);
}

void note(const char* event, const char* reason, std::int64_t count = 1) {
  if (runner::observer != nullptr) note(event, nb::str(reason), count);
}

// The filters that make a warning more than a line on the screen.
bool are_warnings_strict() {
  static const handle name = PyUnicode_InternFromString("filters");
  static const handle module = nb::module_::import_("warnings").release();
  const nb::object filters = nb::getattr(module, name);
  for (Py_ssize_t i = PyList_Size(filters.ptr()); i-- > 0;) {
    PyObject* filter = PyList_GetItem(filters.ptr(), i);
    auto* category = reinterpret_cast<PyTypeObject*>(PyTuple_GetItem(filter, 2));
    if (category == nullptr) throw nb::python_error();
    if (PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(PyExc_RuntimeWarning), category) == 0) continue;
    const auto is = [&](const char* action) {
      return PyUnicode_CompareWithASCIIString(PyTuple_GetItem(filter, 0), action) == 0;
    };
    if (is("error") || is("always") || is("all")) return true;
  }
  return false;
}

const char* why_not_now() {
  static const handle get_trace = handle(PySys_GetObject("gettrace")).inc_ref();
  if (Py_IsInitialized() == 0) return "the program is ending";
  if (shared.is_busy) return "another loop is running";
  if (is_strict()) return "errstate asks to hear of floating-point errors";
  if (are_warnings_strict()) return "a filter asks to hear of every warning";
  if (runner::observer == nullptr && !get_trace().is_none()) return "a debugger or a tracer is watching";
  return nullptr;
}

struct Busy : detail::Immovable {
  Busy() { shared.is_busy = true; }
  ~Busy() { shared.is_busy = false; }
};

// One run, after which `position` is right whatever is thrown.
Outcome enter(LoopSite& self, handle walked, std::int64_t& position, std::int64_t stop) {
  const Busy busy;
  if (self.hot == nullptr) {
    if (!shared.may_compile().is(Py_True)) return {position};
    refresh_builtins();
    const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(PyEval_GetFrame())));
    try {
      self.hot = new Hot(nb::getattr(self.site.gate, "form"), code);
    } catch (const std::bad_alloc&) {  // for the log, which the interpreter does not need
      return {position};
    }
  }
  Interpreter interpreter(self.hot->loop, self.hot->scope, walked);
  if (!interpreter.is_usable()) return {position};
  Outcome outcome = self.hot->loop.run(interpreter, position, stop);
  interpreter.write(self.hot->loop.results());
  const std::int64_t turns = outcome.position - std::exchange(position, outcome.position);
  shared.compilations += outcome.compilations;
  shared.turns += turns;
  if (outcome.error) std::rethrow_exception(outcome.error);
  note("compiled", "", turns);
  if (const Obstacle* why = outcome.obstacle; why != nullptr && runner::observer != nullptr)
    note("interpreted", nb::make_tuple(why->file, why->line, why->cause == Obstacle::Cause::construct, why->reason),
         1);
  return outcome;
}

// Takes the turns that it can, and says whether the loop has left by itself. If not, the next is the interpreter's.
bool advance(LoopSite& self, handle walked, std::int64_t& position, std::int64_t stop) {
  while (position < stop) {
    if (const char* reason = why_not_now()) {
      note("interpreted", reason);
      self.lose(cost_of_entering);
      break;
    }
    const std::int64_t before = position;
    const Outcome outcome = enter(self, walked, position, stop);
    self.account(outcome);
    if (outcome.is_finished) return true;
    if (outcome.obstacle != nullptr || position == before || position == stop) break;
    if (PyErr_CheckSignals() < 0) throw nb::python_error();
    shared.breathe();  // any Python code lets the other threads run
  }
  self.wait -= self.wait > 0 && position < stop ? 1 : 0;
  return false;
}

// call(function, *arguments, **keywords)
nb::object call(LoopSite& /*self*/, const Arguments& given) {
  return call_for_walk(given.objects[0], {given.objects.subspan(1), given.keywords});
}

// The iterator of a `for` that may become hot.
struct Turns {
  PyObject head;
  LoopSite* site;
  PyObject* walked;
  PyObject* rest;  // Python's own iterator at the position, or null
  std::int64_t position;
};

PyObject* next_turn(PyObject* object) {
  Turns& self = *reinterpret_cast<Turns*>(object);
  const bool is_waiting = self.site->passes(1);
  if (!is_waiting || self.rest == nullptr) [[unlikely]] {
    const nb::object goes_on = nb::steal(guarded([&]() -> nb::object {
      const std::int64_t before = self.position;
      const std::int64_t length = length_of(self.walked).value_or(0);
      const bool has_left = !is_waiting && advance(*self.site, self.walked, self.position, length);
      if (has_left || (self.position >= length && !is_walk(self.walked))) return nb::object();
      if (self.rest == nullptr || self.position != before)
        Py_XDECREF(std::exchange(self.rest, nb::iter(rest_of(self.walked, self.position)).release().ptr()));
      return nb::none();
    }));
    if (!goes_on.is_valid()) return nullptr;
  }
  self.position += 1;
  return PyIter_Next(self.rest);
}

void free_turns(PyObject* object) {
  const Turns self = *reinterpret_cast<Turns*>(object);
  PyObject_Free(object);
  Py_DECREF(self.walked);
  Py_XDECREF(self.rest);
  handle(shared.turns_type).dec_ref();
}

// start(iterable) gives what the `for` is to walk.
nb::object start(LoopSite& self, const Arguments& given) {
  const handle walked = given.objects[0];
  const std::optional<std::int64_t> length = length_of(walked);
  if (!length) note("interpreted", "it walks what is not a range, an array, or a zip or an enumerate of those");
  const bool is_short = !length || (!shared.is_eager && *length <= cost_of_entering / self.weight);
  if (is_short) self.site.idle();
  if (is_short || self.passes(*length)) return rest_of(walked, 0);
  nb::object turns = checked(PyType_GenericAlloc(shared.turns_type, 0));
  reinterpret_cast<Turns*>(turns.ptr())->site = &self;
  reinterpret_cast<Turns*>(turns.ptr())->walked = walked.inc_ref().ptr();
  return turns;
}

// turn() comes before the test of a `while`, and says whether the loop goes on.
nb::object turn(LoopSite& self, const Arguments& /*given*/) {
  std::int64_t position = 0;
  return nb::bool_(self.passes(1) || !advance(self, nb::none(), position, endless));
}

nb::object make_type(const char* name, std::size_t size, std::vector<PyType_Slot> slots) {
  slots.emplace_back();
  PyType_Spec spec{name, static_cast<int>(size), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  return checked(PyType_FromSpec(&spec));
}

}  // namespace
}  // namespace fusible::python::loops

void fusible::python::bind_loops(nb::module_& inner) {
  using namespace loops;
  using runner::site_method;
  is_walk(nb::none());  // makes its class, which a finalizer at the program's end could not
  static std::array methods{site_method<LoopSite, start, 1>("start"), site_method<LoopSite, call, 1>("call"),
                            site_method<LoopSite, turn, 0>("turn"), PyMethodDef{}};
  const handle type =
      make_type("fusible._core.runner.LoopSite", sizeof(LoopSite), {slot(Py_tp_methods, methods.data())}).release();
  shared.turns_type =
      reinterpret_cast<PyTypeObject*>(make_type("fusible._core.runner.Turns", sizeof(Turns),
                                                {slot(Py_tp_iter, PyObject_SelfIter),
                                                 slot(Py_tp_iternext, next_turn), slot(Py_tp_dealloc, free_turns)})
                                          .release()
                                          .ptr());

  inner.def("make_loop_site", [type](handle gate, std::int64_t weight) {
    nb::object object = checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
    LoopSite& self = *reinterpret_cast<LoopSite*>(object.inc_ref().ptr());
    self.site.gate = gate.inc_ref().ptr();
    self.weight = weight;
    self.wait = shared.is_eager ? 0 : hot_work / weight;
    return object;
  });
  inner.def("prepare_loops", [](handle may_compile, handle breathe) {
    shared.may_compile = may_compile.inc_ref();
    shared.breathe = breathe.inc_ref();
  });
  inner.def("own_code", runner::own_code);
  inner.def("set_eager_loops", [](bool is_eager) { shared.is_eager = is_eager; });
  inner.def("loop_counts", [] { return nb::make_tuple(shared.compilations, shared.turns); });
}
