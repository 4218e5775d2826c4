#include <optional>

#include "checks.h"
#include "fusible/fusible.h"

bool fusible::fuzz::check_program(std::string_view text) {
  std::optional<Program> program;
  try {
    program = Program::parse(text);
  } catch (const ParseError& error) {
    const std::string place = "line " + std::to_string(error.line) + ", column " + std::to_string(error.column);
    require(std::string_view(error.what()).starts_with(place), "an error begins with its place");
    return false;
  }
  const std::string printed = program->to_string();
  const Program again = Program::parse(printed);
  require(again == *program, "this parses back equal:\n" + printed);
  require(again.to_string() == printed, "this prints the same again:\n" + printed);
  return true;
}
