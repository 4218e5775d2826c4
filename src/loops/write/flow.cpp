// Follows a form's steps with the types that they meet. Where ways join, each set of types gets a version of the
// code that follows, so no value needs a tag. The user's functions are inlined.
#include "loops/write/flow.h"

#include "core/counters.h"
#include "core/lock.h"
#include "loops/write/value.h"
#include "runtime/settings.h"

namespace fusible::detail::loops {
namespace {

using cpu::scalar::no_id;

constexpr std::size_t most_instrs = 12000;
constexpr std::size_t deepest_call = 8;
constexpr std::int64_t most_owed = 64;  // on a way forward, which pays no less than this or nothing

// The loop itself, or a call in hand.
struct Activation {
  const Form* form;
  const Chart* chart;
  Type function;  // a routine or a composite, or unbound
  int at;
  int depth;  // of the loops around it
  std::vector<Item> registers;
};

struct State {
  std::vector<Activation> stack;
  Word position;
  std::int32_t block = 0;
  std::int64_t owed = 0;
  bool has_forked = false;  // and should join its other ways at the end of the statement
};

struct Version {
  std::vector<std::int64_t> tags;
  std::int32_t block;
};

class Flow {
 public:
  Flow(const Form& form, Inputs& inputs, const Lessons& lessons, Host& host, Program& program)
      : form_(form), inputs_(inputs), w_(host, program, lessons) {}

  cpu::scalar::Graph write() {
    w_.graph.blocks.emplace_back();
    w_.form = &form_;
    w_.line = form_.steps[0].line;
    state_.stack.push_back({&form_, &inputs_.chart_of(form_), {}, 0, 0, std::vector<Item>(form_.registers)});
    std::vector<std::int64_t> tags;
    for (const int input : carried()) tags.push_back(the_frame().inputs[input].before.tag);
    const std::int32_t other_entries = enter(tags);
    while (!ways_.empty()) {
      resume(std::move(ways_.back()));
      ways_.pop_back();
      follow();
    }
    // A batch may also start from any set of types at which one can pause.
    w_.block = other_entries;
    for (const std::vector<std::int64_t>& other : std::exchange(heads_, {})) {
      if (other != tags) w_.block = enter(other);
    }
    leave(other_types);
    return std::move(w_.graph);
  }

 private:
  Activation& top() { return state_.stack.back(); }
  const Step& step() { return top().form->steps[top().at]; }

  // ---- blocks

  std::int32_t new_block() {
    w_.graph.blocks.emplace_back().depth = top().depth + top().chart->depths[top().at];
    return static_cast<std::int32_t>(w_.graph.blocks.size() - 1);
  }

  void leave(std::int32_t status) { w_.emit({.code = Code::leave, .status = status}); }

  // Goes on where the condition holds, and gives the block for where it does not.
  std::int32_t split(Word condition) {
    w_.emit({.code = Code::branch, .is_negated = true, .args = {condition.id, w_.word(0).id, no_id, no_id}});
    const std::array next{new_block(), new_block()};
    w_.graph.blocks[std::exchange(w_.block, next[0])].next = next;
    return next[1];
  }

  State suspended(std::int32_t block) {
    w_.mark = {};
    State copy = state_;
    copy.block = block;
    copy.owed = w_.owed;
    return copy;
  }

  void resume(State state) {
    state_ = std::move(state);
    w_.block = state_.block;
    w_.owed = state_.owed;
    w_.mark = {};
  }

  // Calls `visit` with each register that has a value, and whether that is still needed.
  template <class Visit>
  void each_value(Visit visit) {
    for (Activation& one : state_.stack) {
      const bool is_top = &one == &top();
      for (int reg = 0; Item & x : one.registers) {
        const bool is_result = !is_top && one.form->steps[one.at].to == reg;
        if (!x.is(Sort::unbound)) visit(one, reg, !is_result && one.chart->is_live(one.at + (is_top ? 0 : 1), reg));
        ++reg;
      }
    }
  }

  // Before code that may store into what they read.
  void compute_pending() {
    each_value([&](Activation& one, int reg, bool is_live) {
      if (one.registers[reg].pending) one.registers[reg] = is_live ? computed(w_, one.registers[reg]) : Item{};
    });
  }

  // ---- the loop's own variables

  std::vector<int> carried() const {
    std::vector<int> live;
    for (int input = 0; const int reg : inputs_.assigned) {
      if (state_.stack[0].chart->is_live(0, reg)) live.push_back(input);
      ++input;
    }
    return live;
  }

  // The stride of a dense array is no variable.
  Item with_known_stride(Item x) {
    if (x.is(Sort::array) && x.type.is_dense) x.words.back() = w_.word(itemsize(x.dtype()));
    return x;
  }

  Item fetch(int input, Type type) {
    Item x{type};
    for (const Bank bank : banks_of(type)) {
      const std::int64_t word = slot_word(input, false) + 1 + std::ssize(x.words);
      x.words.push_back({&w_, w_.graph.add({.code = Code::input, .bank = bank, .immediate = word})});
    }
    return with_known_stride(std::move(x));
  }

  // Anything that cannot leave is what the variable had at the start.
  void write_back(int reg, const Item& x) {
    const auto input = std::ranges::find(inputs_.assigned, reg);
    if (input == inputs_.assigned.end() || !can_leave(x.type)) return;
    std::int64_t word = slot_word(static_cast<int>(input - inputs_.assigned.begin()), true);
    w_.put(word, w_.word(x.type.tag()));
    for (const Word part : x.words) w_.put(++word, part);
  }

  void finish(Status status) {
    for (const int reg : inputs_.assigned) write_back(reg, state_.stack[0].registers[reg]);
    leave(status);
  }

  // Starts the first turn if the variables have these tags, and gives the block for if they do not.
  std::int32_t enter(const std::vector<std::int64_t>& tags) {
    state_ = {{{&form_, &inputs_.chart_of(form_), {}, 0, 0, std::vector<Item>(form_.registers)}}, {}};
    Word matches = w_.word(1);
    for (std::size_t i = 0; const int input : carried()) {
      matches = matches & equal(w_.get(slot_word(input, false)), tags[i]);
      top().registers[inputs_.assigned[input]] = fetch(input, Type::of_tag(tags[i++]));
    }
    const std::int32_t otherwise = split(matches);
    w_.graph.blocks[w_.block].depth = w_.graph.blocks[otherwise].depth = 0;
    state_.position = w_.get(word_at(offsetof(Frame, start)));
    w_.owed = 0;
    join();
    return otherwise;
  }

  // ---- joints

  void spend() {
    w_.emit({.code = Code::spend, .immediate = w_.owed + 4, .status = w_.exit(Cause::size, "a turn is long")});
    w_.owed = 0;
  }

  // Jumps to the version of the step in hand for these types.
  void join() {
    compute_pending();
    std::vector<std::int64_t> place;
    for (const Activation& one : state_.stack) place.insert(place.end(), {one.function.tag(), one.at});
    std::vector<std::int64_t> tags;
    std::vector<Word*> words{&state_.position};
    each_value([&](Activation& one, int reg, bool is_live) {
      Item& x = one.registers[reg];
      if (!is_live) {
        if (one.form == &form_) write_back(reg, x);
        x = {};
        return;
      }
      tags.insert(tags.end(), {(&one - state_.stack.data()) << 32 | reg, x.type.tag()});
      for (Word& word : x.words) words.push_back(&word);
    });
    std::vector<Version>& versions = versions_[place];
    auto version = std::ranges::find(versions, tags, &Version::tags);
    const bool is_new = version == versions.end();
    if (is_new && versions.size() >= w_.lessons.most_versions) return leave(w_.exit_for(Hope::few_versions));
    if (is_new) version = versions.insert(version, {std::move(tags), new_block()});
    if (w_.owed >= most_owed) spend();
    w_.emit({Code::jump});
    w_.graph.blocks[w_.block].next[0] = version->block;
    for (const Word* word : words) w_.graph.blocks[w_.block].passed.push_back(word->id);
    if (!is_new) return;
    for (Word* word : words) {
      word->id = w_.graph.add({Code::parameter, word->bank()});
      w_.graph.blocks[version->block].parameters.push_back(word->id);
    }
    each_value([&](Activation& one, int reg, bool) { one.registers[reg] = with_known_stride(one.registers[reg]); });
    state_.has_forked = false;
    w_.owed = 0;
    ways_.push_back(suspended(version->block));
  }

  // Says whether this way goes on from there.
  bool go_to(int next, bool must_join = false) {
    const bool goes_back = next <= top().at;
    top().at = next;
    if (goes_back) spend();
    if (!must_join && !top().chart->is_joint[next]) return true;
    join();
    return false;
  }

  // Goes on where the condition holds. Where it does not, `other` takes a copy of the state on.
  template <class Other>
  void fork(Word condition, Other other) {
    const std::int32_t otherwise = split(condition);
    State own = suspended(w_.block);
    w_.block = otherwise;
    attempt([&] {
      if (other()) ways_.push_back(suspended(w_.block));
    });
    resume(std::move(own));
  }

  template <class Body>
  void attempt(Body body) {
    try {
      body();
    } catch (const Refusal& refusal) {
      leave(w_.exit(Cause::construct, refusal.reason));
    }
  }

  // ---- values

  Item read_input(const Input& input) {
    auto number = static_cast<int>(std::ranges::find(inputs_.all, input) - inputs_.all.begin());
    Slot& slot = the_frame().inputs[std::min<std::size_t>(number, most_inputs - 1)].before;
    if (std::cmp_equal(number, inputs_.all.size())) {
      if (inputs_.all.size() == most_inputs) refuse("more than {} names", most_inputs);
      slot.tag = w_.host.read(number, inputs_.all.emplace_back(input), slot.words).tag();
    }
    const auto [known, is_new] = constants_.try_emplace(number);
    if (is_new) {
      known->second = fetch(number, Type::of_tag(slot.tag));
      w_.program.constants.emplace_back(number, known->second.type);
    }
    if (known->second.is(Sort::unbound)) {
      if (input.way == Input::Way::updated) refuse("a store into an attribute");
      if (input.way == Input::Way::entry) refuse("a subscript of {}", w_.host.describe(input.parent));
      if (input.way == Input::Way::attribute)
        refuse("the attribute {} of {}", input.name, w_.host.describe(input.parent));
      refuse(fmt::runtime(input.way == Input::Way::outer ? "{}, which has no value or is assigned by the loop"
                                                         : "{}, which has no value"),
             input.name);
    }
    if (known->second.is(Sort::other)) refuse("{}, which is {}", input.name, w_.host.describe(number));
    return known->second;
  }

  Item read(int reg) {
    const Activation& one = top();
    if (!one.chart->is_assigned[reg]) {
      const std::string& name = one.form->names[reg];
      if (one.form == &form_) return read_input({Input::Way::variable, -1, name});
      if (one.function.sort == Sort::routine) return read_input({Input::Way::outer, one.function.input, name});
      Item builtin{builtin_named(name)};
      builtin.type.is_ours = one.function.is_ours;
      return builtin;
    }
    const Item& x = one.registers[reg];
    if (!x.is(Sort::unbound) && !x.is(Sort::other)) return x;
    const std::string name = std::cmp_less(reg, one.form->names.size()) ? one.form->names[reg] : "a constant";
    refuse("{}, which has no value that can be compiled", name);
  }

  // A name may be read many times, so it can hold nothing that changes or is used up when it is.
  Item named(const Item& given) {
    Item x = computed(w_, given);
    const auto can_name = [](auto self, Type type) -> bool {
      return type.sort != Sort::zip && type.sort != Sort::iterator &&
             std::ranges::all_of(items_of(type), [&](Type item) { return self(self, item); });
    };
    if (!can_name(can_name, x.type)) refuse("a name for {}", describe(x));
    if (x.words.size() > 2) w_.mark = {};  // it may hold an array
    return x;
  }

  void move(const Item& given) {
    Item x = named(given);
    const bool is_variable = state_.stack.size() == 1 && std::cmp_less(step().to, form_.names.size());
    if (is_variable && !can_leave(x.type)) refuse("a variable that holds {}", describe(x));
    top().registers[step().to] = std::move(x);
  }

  // ---- calls

  bool call_routine(Type routine, const Form& form, CallArguments arguments) {
    const auto is_same = [&](const Activation& one) { return one.form == &form; };
    if (std::ranges::any_of(state_.stack, is_same) || state_.stack.size() > deepest_call)
      refuse("a recursive or deep call");
    std::vector<Item>& values = arguments.values;
    if (routine.is_bound) values.insert(values.begin(), read_input({Input::Way::owner, routine.input, "self"}));
    const int positionals = static_cast<int>(values.size() - arguments.keywords.size());
    std::vector<Item> registers(form.registers);
    for (int i = 0; const Item& value : values) {
      const int place = i < positionals
                            ? i
                            : static_cast<int>(std::ranges::find(form.names, arguments.keywords[i - positionals]) -
                                               form.names.begin());
      const bool fits =
          i++ < positionals ? place < form.positionals : place >= form.first_keyword && place < form.parameters;
      if (!fits || !registers[place].is(Sort::unbound)) refuse("a call with wrong arguments");
      registers[place] = named(value);
    }
    for (int i = 0; i < form.parameters; ++i) {
      if (!registers[i].is(Sort::unbound)) continue;
      registers[i] = routine.sort == Sort::builtin
                         ? Item{{Sort::none}}
                         : read_input({Input::Way::default_value, routine.input, form.names[i]});
    }
    const int depth = top().depth + top().chart->depths[top().at];
    state_.stack.push_back({&form, &inputs_.chart_of(form), routine, 0, depth, std::move(registers)});
    compute_pending();
    w_.mark = {};
    top().at = -1;
    return go_to(0);
  }

  // `min` and `max` give one of their arguments, with its own type.
  bool choose_extreme(bool is_maximum, Item best, Items rest) {
    for (; !rest.empty(); rest = rest.subspan(1)) {
      const Item& other = rest[0];
      if (!best.is(Sort::number) || !other.is(Sort::number)) refuse("min or max of what is not a number");
      if (other.type == best.type && is_float(best.dtype())) {
        best.words[0] = compute(is_maximum ? Code::max : Code::min, other.word(), best.word());
        continue;
      }
      const Word wins = truth_of(w_, operate(w_, is_maximum ? "greater" : "less", std::array{other, best}));
      if (other.type == best.type) {
        for (std::size_t i = 0; Word & word : best.words) word = choose(wins, other.words[i++], word);
        continue;
      }
      if (w_.graph.instrs.size() > most_instrs) refuse("too much code");
      state_.has_forked = true;
      fork(!wins, [&] { return choose_extreme(is_maximum, other, rest.subspan(1)); });
    }
    return give(std::move(best));
  }

  bool call(std::vector<Item> x) {
    const Item function = x[0];
    CallArguments arguments{{x.begin() + 1, x.end()}, step().keywords};
    if (function.is(Sort::routine))
      return call_routine(function.type, w_.host.form_of(function.type), std::move(arguments));
    if (function.is(Sort::object)) refuse("a call of {}", w_.host.describe(function.type.input));
    const std::string_view name = function.is(Sort::builtin) ? name_of(function.type) : "";
    if ((name == "min" || name == "max") && x.size() > 1 && step().keywords.empty()) {
      const std::vector<Item> all = x.size() > 2                                  ? arguments.values
                                    : x[1].is(Sort::tuple) || x[1].is(Sort::list) ? x[1].items()
                                                                                  : std::vector<Item>();
      if (all.size() > 1) return choose_extreme(name == "max", all[0], Items(all).subspan(1));
    }
    if (const Form* composite = name.empty() ? nullptr : w_.host.composite(function.type))
      return call_routine(function.type, *composite, std::move(arguments));
    if (function.is(Sort::method) && name_of(items_of(function.type)[1]) == "array.fill") compute_pending();
    return give(call_builtin(w_, function, std::move(arguments)));
  }

  // ---- steps

  bool give(Item x) {
    if (step().to >= 0) top().registers[step().to] = std::move(x);
    return go_to(top().at + 1);
  }

  bool start_turn(Items walked) {
    std::vector<std::int64_t> tags;
    for (const int input : carried()) tags.push_back(top().registers[inputs_.assigned[input]].type.tag());
    heads_.push_back(std::move(tags));
    const Word position = state_.position;
    w_.put(word_at(offsetof(Frame, position)), position);
    const auto pause = [&] {
      finish(paused);
      return false;
    };
    fork(position < w_.get(word_at(offsetof(Frame, stop))), pause);
    fork(w_.get(word_at(offsetof(Frame, fuel))) >= w_.get(word_at(offsetof(Frame, reserve))), pause);
    state_.position = position + 1;
    return give(walked.empty() ? Item{} : item_at(w_, walked[0], position));
  }

  bool branch(Word condition) {
    if (condition.known()) return go_to(*condition.known() != 0 ? top().at + 1 : step().number);
    compute_pending();
    fork(condition, [&] { return go_to(step().number); });
    return go_to(top().at + 1);
  }

  // Says whether this way goes on.
  bool take_step() {
    const Step& now = step();
    if (top().function.sort != Sort::builtin) {
      w_.form = top().form;
      w_.line = now.line;
    }
    if (w_.graph.instrs.size() > most_instrs) refuse("too much code");
    std::vector<Item> x(now.from.size());
    std::ranges::transform(now.from, x.begin(), [&](int reg) { return read(reg); });
    for (const Item& one : x) {
      const bool is_opaque = one.is(Sort::object) && now.verb != Verb::attribute &&
                             now.verb != Verb::updated_attribute && now.verb != Verb::call &&
                             now.verb != Verb::move && now.name != "is" &&
                             !(now.verb == Verb::item && x[1].is(Sort::text));
      if (is_opaque) refuse("{}, which is {}", inputs_.all[one.type.input].name, w_.host.describe(one.type.input));
    }
    switch (now.verb) {
      case Verb::constant: {
        Item constant{now.type};
        for (const Bank bank : banks_of(now.type))
          constant.words.push_back(w_.bits(bank, now.words[constant.words.size()]));
        return give(std::move(constant));
      }
      case Verb::move: move(x[0]); return go_to(top().at + 1);
      case Verb::operate: return give(operate(w_, now.name, x));
      case Verb::operate_for_mask: return give(operate_for_mask(w_, now.name, x));
      case Verb::updated_attribute: {
        Item old = x[0].is(Sort::object) ? read_input({Input::Way::updated, x[0].type.input, now.name}) : Item{};
        if (!old.is(Sort::array)) refuse("a store into an attribute");
        return give(std::move(old));
      }
      case Verb::update: return give(update(w_, now.name, x[0], x[1]));
      case Verb::attribute:
        return give(x[0].is(Sort::object) ? read_input({Input::Way::attribute, x[0].type.input, now.name})
                                          : get_attribute(w_, x[0], now.name));
      case Verb::call: return call(std::move(x));
      case Verb::tuple: return give(joined(w_, Sort::tuple, x));
      case Verb::list: return give(joined(w_, Sort::list, x));
      case Verb::slice: return give(joined(w_, Sort::slice, x));
      case Verb::item:
        return give(x[0].is(Sort::object)
                        ? read_input({Input::Way::entry, x[0].type.input, std::string(name_of(x[1].type))})
                        : get_item(w_, x[0], x[1]));
      case Verb::store: {
        const bool is_in_place = x.size() > 3 && x[0].is(Sort::array) && !x[1].is_array() && x[3].is(Sort::array);
        if (!is_in_place) set_item(w_, x[0], x[1], x[2]);
        return give({});
      }
      case Verb::unpack: return give(unpack(w_, x[0], now.number));
      case Verb::iterate: {
        Item iterator = iterate(w_, x[0]);
        w_.mark = {};
        return give(std::move(iterator));
      }
      case Verb::next:
        fork(has_next(x[0]), [&] {
          w_.graph.blocks[w_.block].depth -= 1;
          return go_to(now.number);
        });
        return give(take_next(w_, top().registers[now.from[0]]));
      case Verb::turn: return start_turn(x);
      case Verb::finish: finish(finished); return false;
      case Verb::jump: return go_to(now.number);
      case Verb::branch: return branch(truth_of(w_, x[0]));
      case Verb::give: {
        Item result = named(x[0]);
        const bool may_have_others = std::ranges::count(top().form->steps, Verb::give, &Step::verb) > 1;
        state_.stack.pop_back();
        top().registers[step().to] = std::move(result);
        return go_to(top().at + 1, may_have_others);
      }
      case Verb::end:
        if (w_.mark.writer != nullptr) w_.put(word_at(offsetof(Frame, arena)), std::exchange(w_.mark, {}));
        return go_to(top().at + 1, state_.has_forked);
      case Verb::refuse: refuse("{}", now.name);
    }
    return false;
  }

  void follow() {
    attempt([&] {
      while (take_step()) continue;
    });
  }

  const Form& form_;
  Inputs& inputs_;
  Writer w_;
  State state_;
  std::vector<State> ways_;
  std::map<std::vector<std::int64_t>, std::vector<Version>> versions_;  // by their place in each activation
  std::vector<std::vector<std::int64_t>> heads_;  // the tags of the variables in each version of a turn's start
  std::map<int, Item> constants_;
};

}  // namespace

Program compile(const Form& form, Inputs& inputs, const Lessons& lessons, Host& host) {
  const auto start = std::chrono::steady_clock::now();
  Program program;
  cpu::scalar::Graph graph = Flow(form, inputs, lessons, host, program).write();
  const EngineLock lock;
  program.code = cpu::scalar::compile(std::move(graph), settings().isa);
  counters().compile_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return program;
}

}  // namespace fusible::detail::loops
