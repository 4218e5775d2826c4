// The `fusible` command. It exits with 0 on success, 1 if a program or a file is at fault, and 2 for wrong usage.
#include <fusible/fusible.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <atomic>
#include <charconv>
#include <csignal>
#include <iostream>

#include "keys.h"

namespace fu = fusible;
namespace fs = std::filesystem;

namespace {

using Assignments = std::map<std::string, std::string>;

Assignments split_assignments(const std::string& option, const std::vector<std::string>& items) {
  Assignments values;
  for (const std::string& item : items) {
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos) throw CLI::ValidationError(option, "'" + item + "' is not NAME=VALUE");
    if (!values.emplace(item.substr(0, equals), item.substr(equals + 1)).second) {
      throw CLI::ValidationError(option, "'" + item.substr(0, equals) + "' is given twice");
    }
  }
  return values;
}

template <class T>
std::optional<T> to_number(const std::string& text) {
  T value{};
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const auto [end, error] = std::from_chars(text.data() + (has_plus ? 1 : 0), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool is_safetensors(const fs::path& file) { return file.extension() == ".safetensors"; }

fu::Array read_input(const std::string& value, const fu::Spec& spec) {
  if (!spec.shape.empty()) return fu::load(value);
  if (value == "true" || value == "false") return fu::from_scalar(value == "true");
  const auto real = to_number<double>(value);
  if (real && fu::detail::is_inexact(spec.dtype)) return fu::from_scalar(*real);
  if (const auto whole = to_number<std::int64_t>(value)) return fu::from_scalar(*whole);
  if (const auto large = to_number<std::uint64_t>(value)) return fu::from_scalar(*large);
  return real ? fu::from_scalar(*real) : fu::load(value);
}

constexpr std::array stop_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
constinit std::atomic<int> stop_signal = 0;

// While one lives, a signal that would end the process interrupts the work instead, and ends the process once that
// has cleaned up. A second one ends it at once.
class OrderlyStop {
 public:
  OrderlyStop() {
    struct sigaction note{};
    note.sa_handler = [](int signal) { stop_signal = signal; };
    note.sa_flags = static_cast<int>(SA_RESETHAND);
    for (std::size_t i = 0; i < stop_signals.size(); ++i) {
      sigaction(stop_signals[i], nullptr, &before_[i]);
      if (before_[i].sa_handler != SIG_IGN) sigaction(stop_signals[i], &note, nullptr);
    }
    fu::set_interrupt_check([] { return stop_signal != 0; });
  }
  OrderlyStop(const OrderlyStop&) = delete;
  OrderlyStop& operator=(const OrderlyStop&) = delete;
  ~OrderlyStop() {
    for (std::size_t i = 0; i < stop_signals.size(); ++i) sigaction(stop_signals[i], &before_[i], nullptr);
    if (stop_signal != 0) std::raise(stop_signal);
  }

 private:
  std::array<struct sigaction, stop_signals.size()> before_{};
};

void save_results(const fu::Arrays& results, const fs::path& output) {
  std::vector<fs::path> files;
  fu::Weights named;
  for (const fu::Array& result : results) {
    const std::string name = "result" + std::to_string(files.size());
    files.push_back(is_safetensors(output) ? fs::path(output.string() + ", " + name) : output / (name + ".npy"));
    named.emplace(name, result);
  }
  if (const fs::path folder = is_safetensors(output) ? output.parent_path() : output;
      !is_safetensors(output) || !folder.empty())
    fs::create_directories(folder);
  {
    const OrderlyStop stop;
    is_safetensors(output) ? fu::save_safetensors(output, named) : fu::save_all(files, results);
  }
  for (std::size_t i = 0; i < files.size(); ++i)
    std::cout << files[i].string() << ": " << to_string(fu::Spec{results[i].shape(), results[i].dtype()}) << '\n';
}

[[noreturn]] void refuse_both(const std::string& first, const std::string& second, const std::string& file) {
  throw CLI::ValidationError("--input", "one key of " + file + " suits both '" + first + "' and '" + second +
                                            "'; name their dict, as in NAME=" + file);
}

// Takes each argument that the file has a key for, among those that belong to `owner` if that is not empty. The
// leaf of a traced dict is named after the dict, then two underscores, and then its key.
void take_by_keys(const std::string& owner, const std::string& file, const std::vector<std::string>& names,
                  fu::Weights& taken) {
  const auto offered = cli::by_name(fu::load_safetensors(file));
  std::map<std::string, std::string> users;  // of each key
  for (const std::string& name : names) {
    if (!owner.empty() && name != owner && !name.starts_with(owner + "__")) continue;
    const std::size_t split = owner.empty() ? name.find("__", 1) : owner.size();
    auto [match, end] = offered.equal_range(name);
    if (match == end && split < name.size()) std::tie(match, end) = offered.equal_range(name.substr(split + 2));
    for (; match != end; ++match) {
      const auto& [key, array] = match->second;
      if (const auto [user, is_first] = users.emplace(key, name); !is_first) refuse_both(user->second, name, file);
      if (!taken.emplace(name, array).second)
        throw CLI::ValidationError("--input", "more than one key suits '" + name + "'");
    }
  }
  if (users.empty()) throw CLI::ValidationError("--input", "no key of " + file + " suits an argument");
}

void run(const fu::Program& program, const std::vector<std::string>& given, const fs::path& output) {
  const std::vector<std::string> names = program.argument_names();
  const std::vector<fu::Spec> specs = program.argument_specs();
  std::vector<std::string> single;
  fu::Weights by_key;
  for (const std::string& item : given) {
    if (!is_safetensors(item)) {
      single.push_back(item);
    } else {
      const std::size_t equals = fs::exists(item) ? std::string::npos : item.find('=');
      take_by_keys(equals != std::string::npos ? item.substr(0, equals) : "", item.substr(equals + 1), names,
                   by_key);
    }
  }
  Assignments inputs = split_assignments("--input", single);
  for (const auto& [name, value] : inputs) {
    if (std::ranges::count(names, name) == 0)
      throw CLI::ValidationError("--input", "the program has no argument '" + name + "'");
  }
  fu::Arrays arguments;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!inputs.contains(names[i]) && !by_key.contains(names[i]))
      throw CLI::ValidationError("--input", "argument '" + names[i] + "' (" + to_string(specs[i]) + ") is missing");
    arguments.push_back(inputs.contains(names[i]) ? read_input(inputs[names[i]], specs[i]) : by_key.at(names[i]));
  }
  save_results(program(arguments), output);
}

void explain(const fu::Program& program, const Assignments& given, bool ir) {
  std::map<std::string, std::int64_t> sizes;
  for (const auto& [name, value] : given) {
    const std::optional<std::int64_t> size = to_number<std::int64_t>(value);
    if (!size) throw CLI::ValidationError("--size", "'" + value + "' is not a whole number");
    sizes[name] = *size;
  }
  std::cout << program.explain(sizes, ir);
}

void list_devices() {
  for (const fu::DeviceInfo& info : fu::device_info()) {
    std::cout << info.name << ": " << (info.problem.empty() ? info.model : "cannot be used: " + info.problem)
              << '\n';
    for (const std::string& lack : info.lacks) std::cout << "  lacks " << lack << '\n';
  }
}

int run_command(int argc, char** argv) {
  CLI::App app("Runs and inspects Fusible programs.", "fusible");
  app.set_version_flag("--version", FUSIBLE_VERSION);
  app.require_subcommand(1);
  std::string file;
  std::string output;
  std::vector<std::string> assignments;
  bool ir = false;
  bool dot = false;
  const auto command = [&](const std::string& name, const std::string& summary,
                           const std::function<void(const fu::Program&)>& action) {
    CLI::App* sub = app.add_subcommand(name, summary);
    sub->add_option("program", file, "The program's text, usually a .fus file")->required();
    sub->callback([&file, action] { action(fu::Program::load(file)); });
    return sub;
  };

  CLI::App* sub = command("run", "Run a program on .npy or .safetensors files",
                          [&](const fu::Program& program) { run(program, assignments, output); });
  sub->add_option("-i,--input", assignments,
                  "An argument, as a .npy file or for a scalar as a number; or a .safetensors file, whose keys "
                  "name arguments")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false);
  sub->add_option("-o,--output", output,
                  "The folder for result0.npy, result1.npy and so on, or a .safetensors file")
      ->type_name("FOLDER")
      ->required();

  command("check", "Parse a program and check its shapes and dtypes",
          [&](const fu::Program&) { std::cout << file << ": ok\n"; });
  command("fmt", "Print a program in its standard form, without its comments",
          [](const fu::Program& program) { std::cout << program.to_string(); });

  sub = command("explain", "Print a program's fused plan", [&](const fu::Program& program) {
    if (dot) std::cout << program.to_dot();
    if (!dot) explain(program, split_assignments("--size", assignments), ir);
  });
  sub->add_option("--size", assignments, "The size of a symbolic extent; the default is 1000")
      ->type_name("NAME=SIZE")
      ->allow_extra_args(false);
  sub->add_flag("--ir", ir, "Add each kernel's primitives");
  sub->add_flag("--dot", dot, "Print a Graphviz drawing of the program instead");

  app.add_subcommand("info", "Print the CPU's features, the threads, BLAS and the GPUs")->callback([] {
    std::cout << fu::system_info();
  });

  app.add_subcommand("devices", "List the devices, and what each lacks")->callback(list_devices);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a file that is too large is then an error like any other
  try {
    return run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "fusible: " << error.what() << '\n';
    return 1;
  }
}
