// NumPy's indexing with arrays, as a view that puts the indexed axes first, and then a gather or a scatter.
#include "core/claim.h"
#include "dispatch/aliasing.h"
#include "dispatch/dtype_rules.h"
#include "fusible/detail/elements.h"
#include "fusible/detail/numpy_rules.h"
#include "ops/index/index_arrays.h"

namespace fusible {

using namespace detail;

namespace {

bool is_mask(const Array& array) { return array.dtype() == DType::boolean; }

std::size_t axes_taken(const Selector& part) {
  if (const auto* array = std::get_if<Array>(&part)) return is_mask(*array) ? array->ndim() : 1;
  return std::holds_alternative<std::int64_t>(part) || std::holds_alternative<Slice>(part) ? 1 : 0;
}

std::optional<std::vector<Index>> as_basic(const Selectors& index) {
  std::vector<Index> basic;
  for (const Selector& part : index) {
    if (std::holds_alternative<Array>(part)) return std::nullopt;
    basic.push_back(basic_part(part));
  }
  return basic;
}

class Selection {
 public:
  Selection(std::string_view function, const Array& x, const Selectors& index) : view(x), function_(function) {
    std::size_t named = 0;
    for (const Selector& part : index) named += axes_taken(part);
    if (named > x.ndim())
      fail<IndexError>("{}: {} indices are too many for an array of shape {}", function, named,
                       describe(x.shape()));

    std::vector<Index> basic;
    Dims order;  // the axes of the view that arrays index
    std::size_t axis = 0;
    int runs = 0;  // of arrays and integers
    bool in_run = false;
    for (const Selector& part : index) {
      const Array* array = std::get_if<Array>(&part);
      const bool is_position = std::holds_alternative<std::int64_t>(part);
      if (!std::exchange(in_run, array != nullptr || is_position) && in_run) place_ = ++runs == 1 ? axis : 0;
      if (array == nullptr) {
        basic.push_back(basic_part(part));
        axis += std::holds_alternative<Ellipsis>(part) ? x.ndim() - named : is_position ? 0 : 1;
        continue;
      }
      if (!is_mask(*array) && !is_integer(array->dtype()))
        fail<IndexError>("{}: an array of indices must hold integers or booleans, not {}", function,
                         name(array->dtype()));
      arrays_.push_back(axes_taken(part) == 0 ? (*array)[newaxis] : *array);
      for (std::size_t i = 0; i < std::max<std::size_t>(axes_taken(part), 1); ++i) {
        basic.push_back(axes_taken(part) == 0 ? Index(newaxis) : Index(Slice{}));
        order.push_back(static_cast<std::int64_t>(axis++));
      }
    }

    const auto is_whole = [](const Index& part) {
      const auto* slice = std::get_if<Slice>(&part);
      return slice != nullptr && !slice->start && !slice->stop && slice->step == 1;
    };
    if (!std::ranges::all_of(basic, is_whole)) view = x[basic];
    if (order.back() >= std::ssize(order)) {
      for (std::int64_t other = 0; other < std::ssize(view.shape()); ++other) {
        if (std::ranges::count(order, other) == 0) order.push_back(other);
      }
      view = permute_dims(view, order);
    }
    check_masks();
  }

  // The mask, if it is the only array, with an axis for each of the view's.
  std::optional<Array> only_mask() const {
    if (arrays_.size() != 1 || !is_mask(arrays_[0])) return std::nullopt;
    if (arrays_[0].ndim() == view.ndim()) return arrays_[0];
    std::vector<Index> spread(1 + view.ndim() - arrays_[0].ndim(), newaxis);
    spread[0] = ellipsis;
    return arrays_[0][spread];
  }

  // Turns the masks into integers.
  void find_indices() {
    bounds = std::ranges::all_of(arrays_, is_mask) ? Bounds::clamp : Bounds::check;
    for (const Array& array : arrays_) {
      if (!is_mask(array)) {
        indices.push_back(array);
        continue;
      }
      const Array positions = true_positions(function_, array);
      if (array.ndim() > 1 && arrays_.size() == 1 && join_first_axes(array.ndim())) {
        indices.push_back(positions);
      } else {
        std::ranges::move(unraveled(positions, array.shape()), std::back_inserter(indices));
      }
    }
    selected_ = selected_shape(function_, view.shape(), std::vector<Operand>(indices.begin(), indices.end()));
  }

  // From the axes of a gather to those of NumPy's result, or nothing if they are the same.
  std::optional<Dims> to_result() const {
    const std::size_t index_rank = selected_.size() + indices.size() - view.ndim();
    if (place_ == 0 || index_rank == 0) return std::nullopt;
    return rotation(selected_.size(), 0, index_rank, index_rank + place_);
  }

  // How NumPy lays out the axes of a gather: those of the indices, and inside them the others as the array has
  // them.
  Dims numpy_order() const {
    const std::size_t others = view.ndim() - indices.size();
    const std::size_t index_rank = selected_.size() - others;
    const Layout block = first_block(Handle::layout(view), indices.size());
    const bool follows_indices = is_fixed(block.shape) && count(block.shape) == 1;
    Dims order = memory_order(follows_indices ? indices : Arrays(), index_rank);
    for (const std::int64_t axis : axes_by_stride(block)) order.push_back(axis + index_rank);
    return order;
  }

  // A value for NumPy's result, with the axes that a scatter takes.
  Array lined_up(Array value) const {
    const std::optional<Dims> order = to_result();
    check_assignable(value.shape(), order ? permute({selected_, selected_}, *order).shape : selected_);
    while (value.ndim() > selected_.size()) value = value[{0, ellipsis}];
    if (!order || value.ndim() == 0) return value;
    return permute_dims(value[std::vector<Index>(selected_.size() - value.ndim(), newaxis)], inverse(*order));
  }

  Array view;
  Arrays indices;
  Bounds bounds = Bounds::check;

 private:
  void check_masks() const {
    std::size_t axis = 0;
    for (const Array& array : arrays_) {
      const Shape covered(std::span(view.shape()).subspan(axis, is_mask(array) ? array.ndim() : 1));
      axis += covered.size();
      for (std::size_t i = 0; is_mask(array) && i < covered.size(); ++i) {
        if (!may_equal(covered[i], array.shape()[i]) && array.shape()[i] != 0) {  // the standard lets 0 through
          fail<IndexError>("{}: a mask of shape {} does not match axes of shape {}", function_,
                           describe(array.shape()), describe(covered));
        }
      }
    }
  }

  // Makes one axis of the first few, if strides allow.
  bool join_first_axes(std::size_t axes) {
    if (view.is_traced() || view.size() == 0) return false;
    const Shape rest(std::span(view.shape()).subspan(axes));
    const Shape joined = prepended(view.size() / count(rest), rest);
    if (!compose(dense(joined), Handle::layout(view))) return false;
    view = reshape(view, joined);
    return true;
  }

  std::string_view function_;
  Arrays arrays_;
  Shape selected_;
  std::size_t place_ = 0;  // how many other axes come before those of the indices in the result
};

Array as_element_of(const Array& x, const Operand& value, std::string_view function) {
  if (value.array() != nullptr && !value.array()->is_weak()) return *value.array();
  if (value.array() == nullptr) encode(value.scalar(), x.dtype(), function);  // for its errors
  return full({}, value, x.dtype());
}

// `x[index]`, where `arrange` makes the result of what a gather gives.
template <class Arrange>
Array selected(const Array& x, const Selectors& index, Arrange arrange) {
  if (const auto basic = as_basic(index)) return x[*basic];
  const Array* only = index.size() == 1 ? std::get_if<Array>(index.data()) : nullptr;
  if (std::optional<Array> few = only != nullptr ? read_few(x, *only) : std::nullopt) return *std::move(few);
  if (only != nullptr && is_ordinary(x) && is_ordinary(*only) && innermost_transform() == nullptr) {
    if (std::optional<Array> chosen = true_elements(x, *only)) return *std::move(chosen);
  }
  Selection selection("index", x, index);
  selection.find_indices();
  return arrange(selection, gather(selection.view, selection.indices, selection.bounds));
}

}  // namespace

Index detail::basic_part(const Selector& part) {
  return std::visit(
      []<class T>(const T& value) -> Index {
        if constexpr (std::is_same_v<T, Array>) {
          return Slice{};
        } else {
          return value;
        }
      },
      part);
}

Array get_at(const Array& x, const Selectors& index) {
  return selected(x, index, [](const Selection& selection, const Array& gathered) {
    const std::optional<Dims> order = selection.to_result();
    return order ? copy(permute_dims(gathered, *order)) : gathered;
  });
}

Array detail::numpy_get_at(const Array& x, const Selectors& index) {
  return selected(x, index, [](const Selection& selection, const Array& gathered) {
    const Array result = gathered.ndim() > 1 ? in_order(gathered, selection.numpy_order()) : gathered;
    const std::optional<Dims> order = selection.to_result();
    return order ? permute_dims(result, *order) : result;
  });
}

void set_at(const Array& x, const Selectors& index, const Operand& value) {
  if (const auto basic = as_basic(index)) return x.set(*basic, value);
  const Array* only = index.size() == 1 ? std::get_if<Array>(index.data()) : nullptr;
  if (only != nullptr && write_few(x, *only, value)) return;
  const EngineLock lock;
  const Claim claim(
      &Handle::cell(x));  // so that another thread's write cannot come between a read and a write of the whole
  check_writable("assign", x);
  Selection selection("assign", x, index);
  const Array given = as_element_of(x, value, "assign");
  const std::optional<Array> mask = selection.only_mask();
  if (mask && given.ndim() == 0) {  // this needs no positions, so it fuses and can be traced
    check_cast("assign", given.dtype(), x.dtype());
    if (std::ranges::count(mask->shape(), 0) == 0)
      selection.view.set({}, where(*mask, astype(given, x.dtype()), selection.view));
    return;
  }
  selection.find_indices();
  scatter_in_place(Landing::replaces, selection.view, selection.lined_up(given), selection.indices,
                   selection.bounds);
}

void add_at(const Array& x, const Selectors& index, const Operand& value) {
  const EngineLock lock;
  check_writable("add_at", x);
  const DType sum = result_type(std::array<Operand, 2>{x, value});
  if (kind(sum) > kind(x.dtype()))
    fail<TypeError>("add_at: a {} sum cannot be written in place to {}", name(sum), name(x.dtype()));
  if (auto basic = as_basic(index)) {
    if (!has_ellipsis(*basic)) basic->emplace_back(ellipsis);
    x[*basic].update(Op::add, value);
    return;
  }
  Selection selection("add_at", x, index);
  selection.find_indices();
  scatter_in_place(Landing::adds, selection.view, selection.lined_up(as_element_of(x, value, "add_at")),
                   selection.indices, selection.bounds);
}

bool detail::numpy_at(std::string_view function, const Array& x, const Selectors& index, const Array& value) {
  Landing landing = Landing::multiplies;
  while (function_of(landing) != function) landing = static_cast<Landing>(static_cast<int>(landing) + 1);
  if (as_basic(index)) return false;
  const EngineLock lock;
  check_writable(function, x);
  Selection selection(function, x, index);
  selection.find_indices();
  scatter_in_place(landing, selection.view, selection.lined_up(value), selection.indices, selection.bounds);
  return true;
}

}  // namespace fusible
