// Register allocation for straight-line code. When registers run out, the value whose next use is furthest away
// gives up its own (Belady's rule).
#include "backend/cpu/jit/registers.h"

#include <algorithm>

namespace fusible::detail::cpu::jit {
namespace {

constexpr std::int32_t never = std::numeric_limits<std::int32_t>::max();
constexpr int no_register = -1;

class Allocator {
 public:
  Allocator(const MachineCode& code, const Target& target, std::int32_t& frame_slots, const Residents& residents)
      : first_spill_(code.frame_homes),
        next_spill_(code.frame_homes),
        frame_slots_(frame_slots),
        reads_memory_(target.reads_memory),
        vectors_((std::uint64_t{1} << (target.registers - code.pinned - residents.loads.size())) - 1),
        masks_(((std::uint64_t{1} << target.mask_registers) - 1) << (Allocated::first_mask + 1)),
        free_(vectors_ | masks_) {
    holders_.fill(no_vreg);
    values_.reserve(code.homes.size());
    for (const Home& home : code.homes) values_.push_back({home, code.is_mask[values_.size()]});
    for (const auto& [vreg, reg] : residents.registers) values_[vreg] = {.is_resident = true, .reg = reg};
  }

  std::vector<Allocated> run(const Block& block) {
    std::vector<std::array<std::int32_t, 3>> later_uses(block.size());
    for (auto index = static_cast<std::int32_t>(block.size()); index-- > 0;) {
      const std::array<Vreg, 3>& sources = block[index].sources;
      for (std::size_t i = 0; i < sources.size(); ++i) {
        if (sources[i] != no_vreg) later_uses[index][i] = values_[sources[i]].next_use;
      }
      for (const Vreg source : sources) {
        if (source != no_vreg) values_[source].next_use = index;
      }
    }
    out_.reserve(2 * block.size());
    for (std::size_t index = 0; index < block.size(); ++index)
      allocate(block[index], static_cast<std::int32_t>(index), later_uses[index]);
    return std::move(out_);
  }

 private:
  struct State {
    Home home{};
    bool is_mask = false;
    bool is_resident = false;
    std::int32_t next_use = never;
    int reg = no_register;
  };

  void allocate(const Instruction& instruction, std::int32_t now, const std::array<std::int32_t, 3>& later_uses) {
    Allocated allocated{.instruction = &instruction};
    for (const std::size_t i : {0, 2, 1}) {
      const Vreg source = instruction.sources[i];
      if (source == no_vreg) continue;
      State& value = values_[source];
      constexpr std::int32_t soon = 4;
      const bool worth_a_register = later_uses[i] - now <= soon && std::popcount(free_ & vectors_) > 1;
      if (value.reg == no_register && (i != 1 || !reads_memory_ || worth_a_register)) {
        assign(source, take_register(source));
        out_.push_back({.kind = Allocated::Kind::reload, .result = value.reg, .memory = value.home});
      }
      allocated.sources[i] = value.reg;
      if (value.reg == no_register) allocated.memory = value.home;
    }

    // A result that starts as a copy needs its register while the other sources still hold theirs.
    int overwritten = no_register;
    if (instruction.overwrites) {
      const bool dies = later_uses[0] == never && !values_[instruction.sources[0]].is_resident;
      overwritten = dies ? allocated.sources[0] : take_register(instruction.result);
    }

    // Any other result takes the register of a source that dies here.
    int freed = no_register;
    for (const std::size_t i : {1, 2, 0}) {
      if (instruction.sources[i] == no_vreg) continue;
      State& value = values_[instruction.sources[i]];
      value.next_use = later_uses[i];
      if (value.next_use != never || value.reg == no_register || value.is_resident) continue;
      const int reg = release(value.reg);
      if (instruction.result != no_vreg && values_[instruction.result].is_mask == value.is_mask) freed = reg;
    }
    if (instruction.form == Instruction::Form::call) {
      for (int reg = 0; reg < std::ssize(holders_); ++reg) evict(reg);
    }
    if (instruction.overwrites) freed = overwritten;
    if (instruction.result != no_vreg && values_[instruction.result].is_resident) {
      allocated.result = values_[instruction.result].reg;
    } else if (instruction.result != no_vreg) {
      allocated.result = freed != no_register ? freed : take_register(instruction.result);
      assign(instruction.result, allocated.result);
    }
    out_.push_back(allocated);
    for (const Vreg source : instruction.sources) {
      if (source != no_vreg) free_spill_if_dead(values_[source]);
    }
    if (instruction.result == no_vreg) return;
    const State& result = values_[instruction.result];
    if (result.home.kind == Home::Kind::frame)
      out_.push_back({.kind = Allocated::Kind::spill, .result = result.reg, .memory = result.home});
    if (result.next_use == never && !result.is_resident) release(result.reg);
  }

  // The current instruction's sources have the nearest next use, so one is never taken to load another.
  int take_register(Vreg vreg) {
    const std::uint64_t bank = values_[vreg].is_mask ? masks_ : vectors_;
    if ((free_ & bank) != 0) return std::countr_zero(free_ & bank);
    const auto holders = std::span(holders_).subspan(std::countr_zero(bank), std::popcount(bank));
    const auto distance = [&](Vreg holder) { return values_[holder].next_use; };
    const int reg = values_[*std::ranges::max_element(holders, {}, distance)].reg;
    evict(reg);
    return reg;
  }

  void assign(Vreg vreg, int reg) {
    holders_[reg] = vreg;
    free_ &= ~(std::uint64_t{1} << reg);
    values_[vreg].reg = reg;
  }

  int release(int reg) {
    values_[std::exchange(holders_[reg], no_vreg)].reg = no_register;
    free_ |= std::uint64_t{1} << reg;
    return reg;
  }

  void evict(int reg) {
    if (holders_[reg] == no_vreg) return;
    State& value = values_[holders_[reg]];
    if (value.home.kind == Home::Kind::none) {
      if (free_spills_.empty()) free_spills_.push_back(next_spill_++);
      frame_slots_ = std::max(frame_slots_, next_spill_);
      value.home = {Home::Kind::frame, free_spills_.back()};
      free_spills_.pop_back();
      out_.push_back({.kind = Allocated::Kind::spill, .result = reg, .memory = value.home});
    }
    release(reg);
  }

  void free_spill_if_dead(State& value) {
    if (value.next_use != never || value.home.kind != Home::Kind::frame || value.home.index < first_spill_) return;
    free_spills_.push_back(std::exchange(value.home, {}).index);
  }

  std::int32_t first_spill_;
  std::int32_t next_spill_;
  std::int32_t& frame_slots_;
  bool reads_memory_;
  std::array<Vreg, Allocated::first_mask + 8> holders_{};
  std::uint64_t vectors_;  // a bit for each register of this kind
  std::uint64_t masks_;
  std::uint64_t free_;  // a bit for each register with no holder
  std::vector<State> values_;
  std::vector<std::int32_t> free_spills_;
  std::vector<Allocated> out_;
};

}  // namespace

std::vector<Allocated> allocate_registers(const Block& block, const MachineCode& code, const Target& target,
                                          std::int32_t& frame_slots, const Residents& residents) {
  return block.empty() ? std::vector<Allocated>() : Allocator(code, target, frame_slots, residents).run(block);
}

}  // namespace fusible::detail::cpu::jit
