#pragma once

#include "backend/cpu/jit/writer.h"

namespace fusible::detail::cpu::jit {

/// Selects the instructions that fold a body's stores in accumulators. The lanes of a fold are a few groups of one
/// vector each, and the first group is always the one whose turn is next.
class Folds {
 public:
  /// It reserves the accumulators, so `code` must have its walks and routines, and no homes in the frame yet.
  Folds(const Body& body, MachineCode& code, const Target& target, Writer& out);

  void start_row();
  /// Folds successive vectors of columns, which follow `earlier` ones of the `all` that the block takes.
  void add(std::int32_t stream, std::span<const Parts> values, int earlier, int all);
  void end_row();

 private:
  struct Fold {
    std::int32_t stream;
    DType format;
    Reduction reduction;
    std::int32_t first;  // accumulator

    int parts() const { return itemsize(format) == 8 ? 2 : 1; }
    std::int32_t accumulator(int group, int part) const { return first + group * parts() + part; }
  };

  Vreg recall(std::int32_t accumulator);
  void retain(std::int32_t accumulator, Vreg value);
  Vreg combine(const Fold& fold, Vreg total, Vreg x);

  const Target& target_;
  Writer& out_;
  int groups_;
  std::vector<Fold> folds_;
};

}  // namespace fusible::detail::cpu::jit
