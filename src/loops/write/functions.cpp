// The builtins, NumPy's functions that are no ufuncs, and attributes. python/fusible/_runner/names.py names them.
#include <cmath>

#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

using enum DType;

const Item none{{Sort::none}};
const Item absent{{.sort = Sort::none, .number = 1}};  // which is None only where that is the default

// One call of a function that is known by its name.
class Call {
 public:
  Call(Writer& w, std::string_view name, bool is_ours, CallArguments arguments)
      : w_(w), name_(name), is_ours_(is_ours), x_(std::move(arguments.values)), keywords_(arguments.keywords) {}

  Item result() {
    std::optional<Item> value;
    if (name_.starts_with("ufunc.")) {
      value = ufunc(name_.substr(6));
    } else if (name_.starts_with("numpy.") || name_.starts_with("array.")) {
      value = numpy(name_.substr(6));
    } else if (name_ == "enumerate" || name_ == "zip") {
      value = zip();
    } else if (keywords_.empty()) {
      value = python();
    }
    if (!value) refuse_arguments();
    if (is_ours_ && value->is_array() && (value->pending || is_new_)) value->type.is_ours = true;
    return *value;
  }

 private:
  [[noreturn]] void refuse_arguments() const {
    refuse("{} with these arguments",
           name_.starts_with("ufunc.") || name_.starts_with("array.") ? name_.substr(6) : name_);
  }

  // Puts the arguments in the order of these parameters, with `absent` for the others. A name that starts
  // with "=" is only a keyword, and "" is only a position.
  void bind(std::initializer_list<std::string_view> parameters) {
    std::vector<Item> named(x_.end() - std::ssize(keywords_), x_.end());
    const std::size_t positionals = x_.size() - named.size();
    if (positionals == 0 || positionals > parameters.size() || parameters.begin()[positionals - 1].starts_with('='))
      refuse_arguments();
    x_.resize(positionals);
    x_.resize(parameters.size(), absent);
    for (std::size_t i = 0; i < named.size(); ++i) {
      const auto is_named = [&](std::string_view one) {
        return one.substr(one.starts_with('=') ? 1 : 0) == keywords_[i];
      };
      const auto place = static_cast<std::size_t>(std::ranges::find_if(parameters, is_named) - parameters.begin());
      if (place < positionals || place == parameters.size()) refuse_arguments();
      x_[place] = named[i];
    }
  }

  bool flag(const Item& x) const { return x.type != absent.type && literal_of(w_, x, "a flag") != 0; }

  DType dtype_of(const Item& x, DType otherwise) const {
    if (x.is(Sort::none) || x.is(Sort::dtype)) return x.is(Sort::dtype) ? x.dtype() : otherwise;
    const std::optional<DType> dtype =
        x.is(Sort::builtin) || x.is(Sort::text) ? dtype_named(name_of(x.type)) : std::nullopt;
    if (!dtype) refuse("{} as a dtype", describe(x));
    return *dtype;
  }

  // ---- Python's

  Item zip() {
    const bool is_zip = name_ == "zip";
    bool is_strict = false;
    if (!is_zip) {
      const bool has_start = x_.size() == 2;
      bind({"", "start"});
      const Word start = has_start ? index_of(w_, x_[1]) : w_.word(0);
      const Word stop = w_.checked(Code::checked_add, start, length_of(w_, walked(x_[0])),
                                   w_.exit(Cause::value, "a count needs more than 64 bits"));
      x_ = {{{Sort::range}, {start, stop, w_.word(1)}}, x_[0]};
    } else if (keywords_.size() == 1 && keywords_[0] == "strict") {
      is_strict = flag(x_.back());
      x_.pop_back();
    } else if (!keywords_.empty()) {
      refuse_arguments();
    }
    std::ranges::transform(x_, x_.begin(), [&](const Item& x) { return walked(x); });
    Item result = joined(w_, Sort::zip, x_);
    result.type.is_strict = is_strict;
    length_of(w_, result);  // which refuses what cannot be walked
    return result;
  }

  // No variable may hold an iterator, so one that comes here has not begun.
  Item walked(const Item& x) const {
    if (!x.is(Sort::iterator)) return x;
    return x.type.is_dense ? Item{{Sort::range}, {x.words[0], x.words[1], w_.word(1)}} : x.items()[0];
  }

  std::optional<Item> special_float(std::string_view text) const {
    const double value = text == "nan" ? NAN : text == "-inf" ? -HUGE_VAL : text == "inf" ? HUGE_VAL : 0;
    return value != 0 ? std::optional(python_number(float64, {w_.real(Bank::f64, value)})) : std::nullopt;
  }

  std::optional<Item> python() {
    if (name_ == "range") return make_range(w_, x_);
    if (x_.size() == 1) {
      if (name_ == "len" && !x_[0].is(Sort::zip)) return python_int(length_of(w_, x_[0]));
      if (name_ == "float" && x_[0].is(Sort::text)) return special_float(name_of(x_[0].type));
      if (name_ == "abs") return operate(w_, "absolute", x_);
      if (name_ == "bool") return python_bool(truth_of(w_, x_[0]));
      if (name_ == "reversed") return reversed(w_, x_[0]);
    }
    if (x_.size() == 2 && name_ == "pow") return operate(w_, "power", x_);
    if (x_.size() == 2 && name_ == "divmod")
      return joined(w_, Sort::tuple, std::array{operate(w_, "floor_divide", x_), operate(w_, "remainder", x_)});
    if (x_.size() == 3 && name_ == "slice") return joined(w_, Sort::slice, x_);
    if (x_.size() == 2 && name_ == "slice") return joined(w_, Sort::slice, std::array{x_[0], x_[1], none});
    return call_on_numbers(w_, name_, x_);
  }

  // ---- NumPy's

  Item outer(std::string_view ufunc) {
    if (x_.size() != 2 || x_[0].type.rank != 1 || x_[1].type.rank != 1 || !keywords_.empty()) refuse_arguments();
    const Item all = joined(w_, Sort::slice, std::array{none, none, none});
    return call_ufunc(w_, ufunc,
                      std::array{get_item(w_, x_[0], joined(w_, Sort::tuple, std::array{all, none})), x_[1]});
  }

  std::optional<Item> ufunc(std::string_view name) {
    is_new_ = true;
    if (name.ends_with(".outer")) return outer(name.substr(0, name.size() - 6));
    if (x_.empty() || x_.size() > 2 || !keywords_.empty()) return {};
    return name == "matmul" && x_.size() == 2 ? multiply_matrices(w_, x_[0], x_[1], false)
                                              : call_ufunc(w_, name, x_);
  }

  Item filled(DType dtype, std::span<const Word> shape, std::string_view name) {
    Item result = allocate(w_, dtype, shape, x_[0].type.is_ours);
    if (name.starts_with("full") && !x_[1].is(Sort::number)) refuse_arguments();
    if (!name.starts_with("empty"))
      assign(w_, result, name.starts_with("full") ? x_[1] : python_int(w_.word(name.starts_with("ones") ? 1 : 0)));
    return result;
  }

  Item create(std::string_view name) {
    const bool is_full = name.starts_with("full");
    is_full ? bind({"", "fill_value", "dtype"}) : bind({"", "dtype"});
    if (name.ends_with("_like")) {
      if (!x_[0].is_array()) refuse_arguments();
      require_c_order(w_, x_[0]);
      require_no_repeats(x_[0]);
      return filled(dtype_of(x_.back(), x_[0].dtype()), x_[0].shape(), name);
    }
    std::vector<Word> shape;
    for (const Item& extent : x_[0].is(Sort::tuple) || x_[0].is(Sort::list) ? x_[0].items() : std::vector{x_[0]}) {
      if (extent.dtype() == boolean) refuse_arguments();
      shape.push_back(index_of(w_, extent));
    }
    return filled(dtype_of(x_.back(), is_full ? x_[1].dtype() : float64), shape, name);
  }

  // A copy in the order "K" takes an axis with a stride of zero for the innermost.
  void require_no_repeats(const Item& x) const {
    for (std::size_t axis = 0; x.is(Sort::array) && axis + 1 < x.type.rank; ++axis)
      w_.guard(differ(x.strides()[axis], 0) | (x.shape()[axis] <= 1), "an operand is not in C order");
  }

  Item copied(const Item& x, DType dtype) const {
    require_c_order(w_, x);
    require_no_repeats(x);
    return packed(w_, cast(w_, x, dtype));
  }

  // NumPy drops a bound that is None, or an int at the end of an integer dtype's range.
  Item clip() {
    if (x_[0].is(Sort::number)) x_[0].type.is_python = false;
    if (x_[1].is(Sort::none)) return call_ufunc(w_, "minimum", std::array{x_[0], x_[2]});
    if (x_[2].is(Sort::none)) return call_ufunc(w_, "maximum", std::array{x_[0], x_[1]});
    if (!is_inexact(x_[0].dtype()) && is_inexact(x_[1].dtype()) != is_inexact(x_[2].dtype())) refuse_arguments();
    return call_ufunc(w_, "clip", x_);
  }

  Item cross(const Item& a, const Item& b) const {
    const std::vector<Item> u = unpack(w_, cast(w_, a, promote_types(a.dtype(), b.dtype())), 3).items();
    const std::vector<Item> v = unpack(w_, cast(w_, b, u[0].dtype()), 3).items();
    std::vector<Item> parts;
    for (const auto& [i, j] : {std::pair(1, 2), std::pair(2, 0), std::pair(0, 1)}) {
      const auto product = [&](int left, int right) {
        return call_ufunc(w_, "multiply", std::array{u[left], v[right]});
      };
      parts.push_back(call_ufunc(w_, "subtract", std::array{product(i, j), product(j, i)}));
    }
    Item result = array_from(w_, joined(w_, Sort::tuple, parts), {});
    result.type.is_ours = a.type.is_ours || b.type.is_ours;
    return flattened(w_, result);  // NumPy gives a view
  }

  Item rounded_to_decimals() {
    bind({"", "decimals"});
    const std::int64_t decimals = x_[1].type == absent.type ? 0 : literal_of(w_, x_[1], "a count of decimals");
    if (!x_[0].is_numeric() || !is_float(x_[0].dtype()) || decimals < 0 || decimals > 9) refuse_arguments();
    if (decimals == 0) return call_ufunc(w_, "rint", std::array{x_[0]});
    const Item scale = python_number(float64, {w_.real(Bank::f64, std::pow(10, decimals))});
    const Item whole = call_ufunc(w_, "rint", std::array{call_ufunc(w_, "multiply", std::array{x_[0], scale})});
    return call_ufunc(w_, "divide", std::array{whole, scale});
  }

  // With the default tolerances.
  Item are_close(const Item& a, const Item& b) const {
    if (!a.is_numeric() || !b.is_numeric() || a.dtype() != float64 || b.dtype() != float64) refuse_arguments();
    const Item x = computed(w_, a);
    const Item y = computed(w_, b);
    const auto f = [&](std::string_view name, const auto&... operands) {
      return call_ufunc(w_, name, std::array{operands...});
    };
    const auto real = [&](double value) { return number(float64, {w_.real(Bank::f64, value)}); };
    const Item is_near = f("less_equal", f("absolute", f("subtract", x, y)),
                           f("add", real(1e-8), f("multiply", real(1e-5), f("absolute", y))));
    return f("logical_or", f("logical_and", is_near, f("isfinite", y)), f("equal", x, y));
  }

  Item flipped(const Item& x) const {
    const Item backwards = joined(w_, Sort::slice, std::array{none, none, python_int(w_.word(-1))});
    return get_item(w_, x, joined(w_, Sort::tuple, std::vector(x.type.rank, backwards)));
  }

  std::optional<Item> numpy(std::string_view name) {
    if (x_.empty()) return {};
    const bool is_method = name_.starts_with("array.");
    const std::size_t count = keywords_.empty() ? x_.size() : 0;
    if (count == 1 && (name == "real" || name == "imag") && x_[0].is_numeric())
      return get_attribute(w_, x_[0], name);
    if (count == 1 && name == "transpose" && x_[0].is_array()) return get_attribute(w_, x_[0], "T");
    if (count == 1 && name == "flip" && x_[0].is_array()) return flipped(x_[0]);
    if (count == 1 && name == "item" && x_[0].is(Sort::number)) return to_python(w_, x_[0]);
    is_new_ = true;
    if (count == 1 && name.starts_with("conj")) {
      if (!is_complex(x_[0].dtype())) return {};
      Item result = call_ufunc(w_, "conjugate", x_);
      result.type.is_python = x_[0].type.is_python;
      return result;
    }
    if (count == 3 && name == "where") return call_where(w_, x_);
    if (count == 3 && name == "clip" && x_[0].is_numeric()) return clip();
    if (name == "round" || name == "around") return rounded_to_decimals();
    if (count == 2 && name == "isclose") return are_close(x_[0], x_[1]);
    if (count == 2 && name == "dot") return multiply_matrices(w_, x_[0], x_[1], true);
    if (count == 2 && name == "outer") return outer("multiply");
    if (count == 2 && name == "cross" && x_[0].type.rank == 1 && x_[1].type.rank == 1) return cross(x_[0], x_[1]);
    if (name.starts_with("zeros") || name.starts_with("ones") || name.starts_with("empty") ||
        name.starts_with("full"))
      return create(name);
    if (name == "array" || name == "asarray") {
      bind({"", "dtype"});
      if (x_[0].is(Sort::list) || x_[0].is(Sort::tuple))
        return array_from(w_, x_[0], x_[1].is(Sort::none) ? std::nullopt : std::optional(dtype_of(x_[1], float64)));
      if (!x_[0].is_array() || x_[0].type.is_ours != is_ours_) return {};
      const DType dtype = dtype_of(x_[1], x_[0].dtype());
      return name == "asarray" && dtype == x_[0].dtype() ? x_[0] : copied(x_[0], dtype);
    }
    if (!x_[0].is_array()) return {};
    if (count == 1 && name == "copy") return is_method ? packed(w_, x_[0]) : copied(x_[0], x_[0].dtype());
    if (count == 2 && name == "astype") return copied(x_[0], dtype_of(x_[1], float64));
    if (count == 2 && name == "fill" && x_[1].is(Sort::number) && x_[0].is(Sort::array)) {
      assign(w_, x_[0], x_[1]);
      return none;
    }
    name == "norm" ? bind({"", "=axis", "=keepdims"}) : bind({"", "axis", "=keepdims"});
    return reduce(w_, name, x_[0], x_[1], flag(x_[2]));
  }

  Writer& w_;
  std::string_view name_;
  bool is_ours_;
  bool is_new_ = false;  // whether the result is no view
  std::vector<Item> x_;
  std::span<const std::string> keywords_;
};

std::optional<Item> part_of(Writer& w, const Item& x, bool is_imaginary) {
  if (x.is_array()) return {};
  if (x.is_python_number() && x.dtype() == boolean) return python_int(is_imaginary ? w.word(0) : x.word());
  Item part{x.type,
            {is_complex(x.dtype()) ? x.words[is_imaginary ? 1 : 0]
             : is_imaginary        ? w.bits(x.word().bank(), 0)
                                   : x.word()}};
  part.type.dtype = component(x.dtype());
  return part;
}

std::optional<Item> field_of_array(Writer& w, const Item& x, std::string_view name) {
  if (name == "ndim") return python_int(w.word(x.type.rank));
  if (name == "size") return python_int(size_of(w, x.shape()));
  if (name == "dtype") return Item{{Sort::dtype, x.dtype()}};
  if (name == "shape") {
    std::vector<Item> extents(x.type.rank);
    std::ranges::transform(x.shape(), extents.begin(), python_int);
    return joined(w, Sort::tuple, extents);
  }
  if (name != "T") return {};
  const Item whole = computed(w, x);
  return view_of(w, whole, whole.word(), std::vector(whole.shape().rbegin(), whole.shape().rend()),
                 std::vector(whole.strides().rbegin(), whole.strides().rend()));
}

}  // namespace

std::optional<DType> dtype_named(std::string_view text) {
  if (text == "int" || text == "float" || text == "complex")
    return text == "int" ? int64 : text == "float" ? float64 : complex128;
  for (const DTypeRow& row : dtype_table) {
    const bool is_named =
        text == row.name || (row.kind != Kind::boolean && text == fmt::format("{}{}", row.name[0], row.size));
    if (is_named && !is_half(row.dtype)) return row.dtype;
  }
  return {};
}

Item get_attribute(Writer& w, const Item& x, std::string_view name) {
  if (x.is(Sort::builtin) && name_of(x.type) == "np") {  // in a composite
    if (const std::optional<DType> dtype = dtype_named(name))
      return {{.sort = Sort::dtype, .dtype = *dtype, .is_callable = true}};
    Item function{builtin_named(fmt::format("numpy.{}", name))};
    function.type.is_ours = x.type.is_ours;
    return function;
  }
  if (x.is(Sort::builtin) && name == "outer" && name_of(x.type).starts_with("ufunc.") &&
      !name_of(x.type).ends_with(".outer")) {
    Item outer{builtin_named(fmt::format("{}.outer", name_of(x.type)))};
    outer.type.is_ours = x.type.is_ours;
    return outer;
  }
  const bool is_part = x.is_numeric() && (name == "real" || name == "imag");
  if (const std::optional<Item> value = is_part        ? part_of(w, x, name == "imag")
                                        : x.is_array() ? field_of_array(w, x, name)
                                                       : std::nullopt)
    return *value;
  constexpr std::array<std::string_view, 20> methods{
      "round", "all",  "any", "argmax", "argmin", "astype", "clip", "conj", "conjugate", "copy",
      "dot",   "fill", "max", "mean",   "min",    "prod",   "std",  "sum",  "transpose", "var"};
  const bool is_method =
      x.is_array()
          ? std::ranges::count(methods, name) > 0
          : x.is(Sort::number) && (name == "conjugate" ||
                                   ((name == "item" || name == "clip" || name == "round") && !x.type.is_python));
  if (!is_method) refuse("the attribute {} of {}", name, describe(x));
  return joined(w, Sort::method, std::array{x, Item{builtin_named(fmt::format("array.{}", name))}});
}

Item call_builtin(Writer& w, const Item& function, CallArguments arguments) {
  if (function.is(Sort::method)) {
    const std::vector<Item> parts = function.items();
    arguments.values.insert(arguments.values.begin(), parts[0]);
    return call_builtin(w, parts[1], std::move(arguments));
  }
  if (function.is(Sort::builtin))
    return Call(w, name_of(function.type), function.type.is_ours, std::move(arguments)).result();
  if (!function.type.is_callable || arguments.values.size() != 1 || !arguments.keywords.empty() ||
      !arguments.values[0].is(Sort::number))
    refuse("a call of {}", describe(function));
  const Item& x = arguments.values[0];
  return x.type.is_python || !is_integer(x.dtype()) ? fit(w, x, function.dtype()) : cast(w, x, function.dtype());
}

}  // namespace fusible::detail::loops
