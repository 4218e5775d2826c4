// The `fusible` command. It exits with 0 on success, 1 if a program or a file is at fault, and 2 for wrong usage.
#include <fusible/fusible.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <atomic>
#include <charconv>
#include <csignal>
#include <iostream>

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

fu::Array read_input(const std::string& value, const fu::Spec& spec) {
  if (!spec.shape.empty()) return fu::load(value);
  if (value == "true" || value == "false") return fu::from_scalar(value == "true");
  const auto real = to_number<double>(value);
  if (real && spec.dtype >= fu::DType::float16) return fu::from_scalar(*real);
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

void save_results(const fu::Arrays& results, const fs::path& folder) {
  std::vector<fs::path> files(results.size());
  for (std::size_t i = 0; i < files.size(); ++i) files[i] = folder / ("result" + std::to_string(i) + ".npy");
  fs::create_directories(folder);
  {
    const OrderlyStop stop;
    fu::save_all(files, results);
  }
  for (std::size_t i = 0; i < files.size(); ++i)
    std::cout << files[i].string() << ": " << to_string(fu::Spec{results[i].shape(), results[i].dtype()}) << '\n';
}

void run(const fu::Program& program, Assignments inputs, const fs::path& folder) {
  const std::vector<std::string> names = program.argument_names();
  const std::vector<fu::Spec> specs = program.argument_specs();
  for (const auto& [name, value] : inputs) {
    if (std::ranges::count(names, name) == 0)
      throw CLI::ValidationError("--input", "the program has no argument '" + name + "'");
  }
  fu::Arrays arguments;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!inputs.contains(names[i]))
      throw CLI::ValidationError("--input", "argument '" + names[i] + "' (" + to_string(specs[i]) + ") is missing");
    arguments.push_back(read_input(inputs[names[i]], specs[i]));
  }
  save_results(program(arguments), folder);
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

  CLI::App* sub = command("run", "Run a program on .npy files", [&](const fu::Program& program) {
    run(program, split_assignments("--input", assignments), output);
  });
  sub->add_option("-i,--input", assignments, "An argument, as a .npy file or for a scalar as a number")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false);
  sub->add_option("-o,--output", output, "The folder for result0.npy, result1.npy and so on")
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
