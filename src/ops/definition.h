#pragma once

#include <array>

#include "ops/apply.h"

// The ops whose operands are all arrays and whose other arguments are whole numbers. One Definition gives such an
// op its checks, its execution and its text. src/autodiff/op_rules.h has its derivative and batching rule.
namespace fusible::detail {

using Specs = std::vector<Spec>;

struct Definition {
  enum class Runs : std::uint8_t {
    lazily,    ///< it makes graph nodes
    on_host,   ///< it computes at once, in host memory unless ops/gpu/ has it too
    provided,  ///< likewise, but through foreign code, so the engine lock is not held
  };

  /// The keyword of one of `Attributes::options` in a program's text, where zero or false is left out.
  struct Option {
    std::string_view name = {};
    bool is_flag = false;
  };

  Op op;
  std::string_view name;
  Runs runs;
  /// The results' specs. It makes every check that needs no values, on operands whose extents may be symbols and on
  /// options that may come from a program's text.
  Specs (*infer)(const Call& call);
  Arrays (*execute)(const Call& call, const Specs& results);
  std::size_t fewest_operands = 1;
  std::size_t most_operands = 1;
  std::array<Option, 3> options = {};
};

/// The op's definition, or null if it is of another kind.
const Definition* definition(Op op);

/// The specs of the results of a call of an op that has a definition.
Specs infer_all(const Call& call);

/// `execute` for such an op.
Arrays execute_all(const Call& call);

/// `try_on_gpu` or else `through_host`, in a form that a profile and a dry run can see.
Arrays compute_at_once(const Call& call, const Specs& results, const std::function<Arrays(const Call&)>& compute);

/// `apply` for such an op. A 0-d result stands for a scalar.
Arrays apply_all(Op op, const Arrays& operands, const Options& options = {});

// Each family lists its own.
std::span<const Definition> concat_definitions();
std::span<const Definition> gather_definitions();
std::span<const Definition> scatter_definitions();
std::span<const Definition> cumulative_definitions();
std::span<const Definition> sorting_definitions();
std::span<const Definition> linalg_definitions();
std::span<const Definition> fft_definitions();

}  // namespace fusible::detail
