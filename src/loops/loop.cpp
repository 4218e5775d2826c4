// Runs a loop in batches of turns. A batch either ends between two turns, or is undone as a whole.
#include <sys/mman.h>

#include <cfenv>
#include <list>

#include "loops/run/views.h"
#include "loops/write/flow.h"
#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

constexpr std::int64_t batch_fuel = 1 << 19;        // few enough turns for their log to stay in the cache
constexpr std::int64_t run_fuel = 4 * full_tank;    // after which the host gets to handle signals
constexpr std::int64_t log_bytes = 2 * full_tank;   // code pays for its stores a little after it has logged them
constexpr std::int64_t most_garbage = 2 << 20;      // in the arena, before a run ends to be rid of it
constexpr std::int64_t cost_of_compiling = 20'000;  // in units of an Outcome's work
constexpr int free_compilations = 6;                // which the loop has earned by being hot
constexpr std::size_t most_programs = 8;
constexpr std::size_t most_versions = 64;
constexpr int float_errors = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW;

// The pages are touched only as they are needed, and last as long as the process.
struct Workspace {
  Frame frame;
  alignas(64) std::array<std::byte, log_bytes> log;
  alignas(64) std::array<std::byte, arena_bytes + 64> arena;
};

Workspace& workspace() {
  static auto* const memory = [] {
    void* pages = mmap(nullptr, sizeof(Workspace), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return new (pages) Workspace;
  }();
  return *memory;
}

void copy_slot(Slot& to, const Slot& from) {
  to.tag = from.tag;
  std::copy_n(from.words.begin(), words_of(Type::of_tag(from.tag)), to.words.begin());
}

}  // namespace

Frame& the_frame() { return workspace().frame; }

class Loop::Driver {
 public:
  explicit Driver(const Form& form) : form_(form) {
    const Chart& chart = inputs_.chart_of(form);
    for (int reg = 0; std::cmp_less(reg, form.names.size()); ++reg) {
      if (!chart.is_assigned[reg]) continue;
      is_read_.push_back(chart.is_live(0, reg));
      inputs_.assigned.push_back(reg);
      inputs_.all.push_back({Input::Way::variable, -1, form.names[reg]});
    }
  }

  Outcome run(Host& host, std::int64_t position, std::int64_t stop) {
    outcome_ = {position};
    results_.clear();
    if (inputs_.all.size() > most_inputs)
      return stopped({Cause::construct, &form_, form_.steps[0].line, "too many variables"});
    for (int number = 0; const Input& input : inputs_.all) {
      Slot& slot = frame_.inputs[number].before;
      const bool is_needed = std::cmp_greater_equal(number, is_read_.size()) || is_read_[number];
      slot.tag = (is_needed ? host.read(number, input, slot.words) : Type()).tag();
      ++number;
    }
    frame_.arena = cpu::address_of(workspace().arena.data());
    frame_.arena_end = frame_.arena + arena_bytes;
    try {
      take_batches(host, stop);
    } catch (...) {
      outcome_.error = std::current_exception();
    }
    if (outcome_.position == position && !outcome_.is_finished) return outcome_;
    for (int input = 0; std::cmp_less(input, is_read_.size()); ++input) {
      const Slot& slot = frame_.inputs[input].before;
      const Type type = Type::of_tag(slot.tag);
      if (can_leave(type))
        results_.push_back({input, &inputs_.all[input], type, std::span(slot.words).first(words_of(type))});
    }
    return outcome_;
  }

  std::span<const Result> results() const { return results_; }

  bool assigns(std::string_view name) const {
    return std::ranges::any_of(inputs_.assigned, [&](int reg) { return form_.names[reg] == name; });
  }

 private:
  const Outcome& stopped(const Exit& exit) {
    obstacle_ = {exit.cause, exit.form->file, exit.line, exit.reason};
    outcome_.obstacle = &obstacle_;
    return outcome_;
  }

  bool fits(const Program& program) const {
    return std::ranges::all_of(program.constants,
                               [&](auto one) { return frame_.inputs[one.first].before.tag == one.second.tag(); });
  }

  // The first that fits from `next` on, or else a new one.
  std::list<Program>::iterator find_program(Host& host, std::list<Program>::iterator next) {
    next = std::find_if(next, programs_.end(), [&](const Program& program) { return fits(program); });
    if (next != programs_.end()) return next;
    if (programs_.size() == most_programs) programs_.pop_back();
    programs_.push_front(compile(form_, inputs_, lessons_, host));
    outcome_.compilations += 1;
    outcome_.overhead += ++compilations_ > free_compilations ? cost_of_compiling : 0;
    return programs_.begin();
  }

  std::int32_t take_batch(const Program& program, std::int64_t stop) {
    frame_.fuel = full_tank;
    frame_.reserve = full_tank - batch_fuel;
    frame_.log = cpu::address_of(workspace().log.data());
    frame_.start = frame_.position = outcome_.position;
    frame_.stop = stop;
    frame_.fresh = frame_.arena;
    frame_.batch += 1;
    frame_.is_too_large = false;
    for (Frame::Variable& variable : variables()) copy_slot(variable.after, variable.before);
    if (std::fetestexcept(watched_errors_) != 0) std::feclearexcept(watched_errors_);
    return program.code->run(reinterpret_cast<cpu::scalar::Frame>(&frame_));
  }

  std::span<Frame::Variable> variables() const { return std::span(frame_.inputs).first(is_read_.size()); }

  void keep_batch() {
    for (Frame::Variable& variable : variables()) copy_slot(variable.before, variable.after);
    outcome_.position = frame_.position;
    outcome_.work += full_tank - frame_.fuel;
  }

  void undo_batch() {
    undo(frame_, cpu::address_of(workspace().log.data()));
    frame_.arena = frame_.fresh;
    outcome_.overhead += (full_tank - std::max<std::int64_t>(frame_.fuel, 0)) / 32;
  }

  // Says whether the turn can be tried again at once.
  bool learn(Exit exit) {
    if (frame_.is_too_large) exit = {Cause::size, exit.form, exit.line, "the arrays are large, or a turn is long"};
    const bool is_hopeless = exit.hope == Hope::few_versions && lessons_.most_versions >= most_versions;
    if (is_hopeless) exit.cause = Cause::construct;
    if (exit.hope && !is_hopeless) {
      exit.hope == Hope::few_versions ? lessons_.most_versions *= 4
                                      : lessons_.lost_hopes |= 1U << static_cast<int>(*exit.hope);
      if (exit.hope == Hope::no_long_integer) lessons_.long_lines.emplace(exit.form, exit.line);
      programs_.clear();
    }
    if (exit.cause != Cause::wrong_guess) stopped(exit);
    return exit.cause == Cause::wrong_guess;
  }

  // After a batch that fails, the turns before the one at fault are taken again, and then that one alone.
  // The first floating-point error of each kind is found by halving, and its turn is left for NumPy to warn of.
  void take_batches(Host& host, std::int64_t stop) {
    const Address arena = frame_.arena;
    std::int64_t limit = stop;
    for (auto program = find_program(host, programs_.begin()); outcome_.position < stop;) {
      const std::int32_t status = take_batch(*program, limit);
      const int errors = std::fetestexcept(watched_errors_);
      const std::int64_t turns = frame_.position - outcome_.position;
      if (status == other_types) {
        program = find_program(host, std::next(program));
      } else if (status >= first_exit) {
        undo_batch();
        if (turns > 0) {
          limit = frame_.position;
        } else if (learn(program->exits[status - first_exit])) {
          program = find_program(host, programs_.begin());
        } else {
          return;
        }
      } else if (errors != 0) {
        undo_batch();
        limit = outcome_.position + (turns + 1) / 2;
        if (turns + (status == finished ? 1 : 0) > 1) continue;
        watched_errors_ &= ~errors;
        stopped({Cause::warning, &form_, form_.steps[0].line, "a floating-point error"});
        return;
      } else {
        keep_batch();
        outcome_.is_finished = status == finished;
        if (status == finished || outcome_.work >= run_fuel || frame_.arena - arena > most_garbage) return;
        if (outcome_.position == limit) limit = stop;
      }
    }
  }

  const Form& form_;
  Frame& frame_ = the_frame();
  Inputs inputs_;
  std::vector<bool> is_read_;  // for each assigned variable, whether a turn may need the value that it starts with
  Lessons lessons_;
  int compilations_ = 0;
  int watched_errors_ = float_errors;
  std::list<Program> programs_;
  Outcome outcome_{};
  Obstacle obstacle_{};
  std::vector<Result> results_;
};

Loop::Loop(const Form& form) : driver_(std::make_unique<Driver>(form)) {}
Loop::~Loop() = default;

Outcome Loop::run(Host& host, std::int64_t position, std::int64_t stop) {
  return driver_->run(host, position, stop);
}
std::span<const Loop::Result> Loop::results() const { return driver_->results(); }
bool Loop::assigns(std::string_view name) const { return driver_->assigns(name); }

}  // namespace fusible::detail::loops
