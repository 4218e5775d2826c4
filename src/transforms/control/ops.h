#pragma once

#include "transforms/control/control.h"

// Besides what any op has, each of these can `check` bodies that are about to become its own, `run` as its public
// function does, and run in forward mode. Reverse mode gives terms, since reads pass out of a body.
namespace fusible::detail {

struct Control {
  static constexpr Nature nature{.kind = Nature::Kind::control, .fewest = 0, .most = unlimited};
  Bodies bodies = {};

  Specs infer(const Call& /*call*/) const { return bodies[0]->specs_of(bodies[0]->outputs); }

  /// The operands that no body captured.
  Arrays own(const Arrays& operands) const { return part(operands, 0, own_operands(bodies, operands.size())); }
};

struct Cond : Control {
  static constexpr std::string_view name = "cond";
  static constexpr Nature nature{.kind = Nature::Kind::control, .most = unlimited};

  static bool depends_on(const Call& /*call*/, std::size_t operand) { return operand > 0; }
  static void check(const Arrays& operands, const std::vector<Staged>& staged);
  Arrays run(const Arrays& operands, const Bindings& bindings) const;
  Arrays batch(const Batched& batched) const;
  static Pushed run_forward_mode(const Step& step, const Derivatives& tangents);
  static Terms terms(const Step& step, const Active& active, const Derivatives& cotangents,
                     const std::vector<bool>& need_masks);
};

struct While : Control {
  static constexpr std::string_view name = "while_loop";

  Specs infer(const Call& /*call*/) const { return bodies[1]->specs_of(bodies[1]->outputs); }
  static bool may_fail() { return true; }
  static void check(const Arrays& operands, const std::vector<Staged>& staged);
  Arrays run(const Arrays& operands, const Bindings& bindings) const;
  Arrays batch(const Batched& batched) const;
  Pushed run_forward_mode(const Step& step, const Derivatives& tangents) const;
};

struct Scan : Control {
  static constexpr std::string_view name = "scan";
  std::optional<Dims> length = {};  ///< one number, if it was given
  std::int64_t carries = 0;
  bool reverse = false;

  Fields fields() { return {{"length", &length}, {"carries", &carries, required}, {"reverse", &reverse}}; }
  Dims* extents() { return length ? &*length : nullptr; }
  std::optional<std::int64_t> given_length() const { return length ? std::optional((*length)[0]) : std::nullopt; }

  void check_text(const Call& call) const;
  Specs infer(const Call& call) const;
  void check(const Arrays& operands, const std::vector<Staged>& staged) const;
  Arrays run(const Arrays& operands, const Bindings& bindings) const;
  /// On ordinary arrays.
  Arrays run_directly(const Arrays& operands) const;
  Arrays batch(const Batched& batched) const;
  Pushed run_forward_mode(const Step& step, const Derivatives& tangents) const;
  Terms terms(const Step& step, const Active& active, const Derivatives& cotangents,
              const std::vector<bool>& need_masks) const;
};

struct Custom : Control {
  static constexpr std::string_view name = "custom_vjp";
  std::shared_ptr<const CustomVjp> untraced = {};  ///< the rules, if they have not become bodies

  /// As a function of all its operands. Its `backward` gives no cotangents for the captured ones.
  CustomVjp function(const Bindings& bindings = {}) const;

  static bool may_fail() { return true; }
  static void check(const Arrays& operands, const std::vector<Staged>& staged);
  Arrays run(const Arrays& operands, const Bindings& bindings) const {
    return custom_vjp(function(bindings), operands);
  }
  Arrays batch(const Batched& batched) const;
  Pushed run_forward_mode(const Step& step, const Derivatives& tangents) const;

  /// Reverse mode: the results and the residuals, and later the cotangents.
  std::pair<Arrays, Arrays> run_forward(const Arrays& primals) const;
  Derivatives pull_saved(const Entry& entry, const Derivatives& cotangents) const;
};

}  // namespace fusible::detail
