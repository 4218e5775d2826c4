#pragma once

#include "kernel/builder.h"

namespace fusible::detail {

/// A body in which each instruction is replaced by the Value `replace(builder, instr, id)`. It is given the
/// instruction with its arguments already replaced, and its position in the old body.
template <class Replace>
Body rewrite(const Body& body, Replace replace) {
  Builder builder(body);
  std::vector<Value> values;
  values.reserve(body.instrs.size());
  for (Instr instr : body.instrs) {
    for (ValueId& arg : instr.args) {
      if (arg != no_value) arg = values[arg].id;
    }
    values.push_back(replace(builder, instr, static_cast<ValueId>(values.size())));
  }
  for (const Store& store : body.stores) builder.store(store.stream, values[store.value]);
  return builder.finish();
}

}  // namespace fusible::detail
