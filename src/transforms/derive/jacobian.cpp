// Jacobians. The function is recorded once, and the tape is walked from its smaller side for a whole basis at once.
// Each vector of the basis is its own mask, so a singular element spoils only its own entries.

#include "transforms/control/ops.h"

namespace fusible {

using namespace detail;

namespace {

void drop_unused_entries(Tape& tape) {
  std::vector<bool> is_used(tape.values());
  const auto use = [&](const std::vector<Id>& ids) {
    for (const Id id : ids) {
      if (id != inactive) is_used[id] = true;
    }
  };
  const auto is_unused = [&](const Entry& entry) {
    const auto first = is_used.begin() + entry.first;
    return std::count(first, first + std::max<std::ptrdiff_t>(std::ssize(entry.step.results), 1), true) == 0;
  };
  use(tape.result_ids);
  for (const Entry& entry : std::views::reverse(tape.entries)) {
    if (!is_unused(entry)) use(entry.sources);
  }
  std::erase_if(tape.entries, is_unused);
}

std::int64_t real_numbers(const Arrays& arrays) {
  std::int64_t total = 0;
  for (const Array& x : arrays) total += x.size() * (is_complex(x.dtype()) ? 2 : 1);
  return total;
}

// Only forward mode goes through a traced loop. A custom rule is written for reverse mode, and may not be linear.
bool prefers_forward(const Tape& tape, const Arrays& arguments) {
  const auto is_custom = [](const Operation& op) { return op.as<Custom>() != nullptr; };
  bool has_custom = false;
  for (const Entry& entry : tape.entries) {
    if (entry.step.op->as<While>() != nullptr) return true;
    has_custom |= is_custom(*entry.step.op) || bodies_contain(*entry.step.op, is_custom);
  }
  return !has_custom && real_numbers(arguments) < real_numbers(tape.results);
}

// What `walk` makes of each vector of a basis for `seeds[position]`, times `unit`, along a new first axis.
Arrays along_basis(Sparse (*walk)(const Tape&, const Derivatives&), const Tape& tape, const Arrays& seeds,
                   std::size_t position, const Scalar& unit, const Arrays& targets) {
  const Array& seed = seeds[position];
  const auto from = [&](const Derivative& vector) {
    Derivatives given(seeds.size());
    given[position] = vector;
    return filled(walk(tape, given), targets);
  };
  if (seed.size() == 1) {
    // Reverse mode makes its own masks, but forward mode only narrows those that it is given.
    Derivative only{full(seed.shape(), unit, seed.dtype())};
    if (walk == push) only.mask = full({}, true);
    return each_of(from(only), [](const Array& x) { return x[{newaxis, ellipsis}]; });
  }
  const Array masks =
      reshape(eye(seed.size(), seed.size(), 0, DType::boolean), prepended(seed.size(), seed.shape()));
  const Array vectors = where(masks, full({}, unit, seed.dtype()), 0);
  return vmap([&](const Arrays& x) { return from({x[0], x[1]}); }, {vectors, masks}, {0, 0});
}

Shape block_shape(const Array& result, const Array& argument) {
  Shape shape = result.shape();
  std::ranges::copy(argument.shape(), std::back_inserter(shape));
  return shape;
}

std::vector<Arrays> by_rows(const Tape& tape, const Arrays& arguments) {
  std::vector<Arrays> blocks;
  for (std::size_t i = 0; i < tape.results.size(); ++i) {
    Arrays& row = blocks.emplace_back(along_basis(pull, tape, tape.results, i, 1, arguments));
    for (std::size_t j = 0; j < row.size(); ++j)
      row[j] = handed_out(reshape(row[j], block_shape(tape.results[i], arguments[j])));
  }
  return blocks;
}

std::vector<Arrays> by_columns(const Tape& tape, const Arrays& arguments) {
  std::vector<Arrays> blocks(tape.results.size());
  for (std::size_t j = 0; j < arguments.size(); ++j) {
    const DType dtype = arguments[j].dtype();
    const auto columns = [&](const Scalar& unit) {
      return along_basis(push, tape, arguments, j, unit, tape.results);
    };
    const Arrays along_real = columns(1);
    const Arrays along_imaginary = is_complex(dtype) ? columns(std::complex<double>(0, 1)) : Arrays();
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const Array block = is_complex(dtype) ? make_complex(along_real[i], along_imaginary[i]) : along_real[i];
      const Array turned = astype(permute_dims(block, rotation(block.ndim(), 0, 1, block.ndim())), dtype);
      blocks[i].push_back(handed_out(reshape(turned, block_shape(tape.results[i], arguments[j]))));
    }
  }
  return blocks;
}

}  // namespace

// A tangent is dropped after its last use, so that its memory can serve the next.
Sparse detail::push(const Tape& tape, const Derivatives& tangents) {
  std::vector<std::int64_t> uses(tape.values());
  const auto use = [&](const std::vector<Id>& ids) {
    for (const Id id : ids) {
      if (id != inactive) uses[id] += 1;
    }
  };
  use(tape.result_ids);
  for (const Entry& entry : tape.entries) use(entry.sources);
  Derivatives values(tape.values());
  const auto take = [&](const std::vector<Id>& ids) {
    Derivatives taken;
    for (const Id id : ids) {
      taken.push_back(id != inactive ? values[id] : std::nullopt);
      if (id != inactive && --uses[id] == 0) values[id].reset();
    }
    return taken;
  };
  for (std::size_t i = 0; i < tangents.size(); ++i) values[tape.argument_ids[i]] = tangents[i];
  for (const Entry& entry : tape.entries) {
    const Derivatives given = take(entry.sources);
    if (std::ranges::none_of(given, &std::optional<Derivative>::has_value)) continue;
    const Step& step = entry.step;
    std::ranges::move(step.op->is_control() ? push_forward_control(step, given).second : push_forward(step, given),
                      values.begin() + entry.first);
  }
  return values_of(take(tape.result_ids));
}

std::vector<Arrays> jacobian(const Function& f, const Arrays& arguments) {
  check_differentiable("jacobian", arguments);
  Tape tape = record(f, arguments, std::vector(arguments.size(), true));
  drop_unused_entries(tape);
  for (const Array& result : tape.results) {
    if (!is_float(result.dtype()))
      fail<TypeError>("jacobian: a result is {}, but each must be a real float", to_string(result.spec()));
  }
  const auto has_size = [](const Array& x) { return is_fixed(x.shape()); };
  const bool goes_forward = std::ranges::all_of(arguments, has_size) && prefers_forward(tape, arguments);
  return (goes_forward ? by_columns : by_rows)(tape, arguments);
}

std::vector<Arrays> hessian(const Function& f, const Arrays& arguments) {
  return jacobian([&](const Arrays& x) { return grad(f, x); }, arguments);
}

}  // namespace fusible
