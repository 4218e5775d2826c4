// Programs as Graphviz drawings. A body is a box around its own values.
#include <fmt/format.h>

#include <iomanip>
#include <sstream>

#include "ops/create/constant.h"
#include "transforms/text/syntax.h"

namespace fusible {

using namespace detail;

namespace {

class Drawing {
 public:
  // Returns the node of each output.
  std::vector<int> draw(const Code& code, std::span<const int> captured) {
    std::vector<int> nodes(code.specs.size());
    for (std::size_t i = 0; i < code.inputs.size(); ++i) {
      const Id input = code.inputs[i];
      const std::string name = i < code.names.size() ? code.names[i] : fmt::format("argument {}", i);
      nodes[input] = i < code.arguments ? node(fmt::format("{}: {}", name, to_string(code.specs[input])), "ellipse")
                                        : captured[i - code.arguments];
    }
    for (const Instruction& instruction : code.instructions) draw(code, instruction, nodes);
    return each_of(code.outputs, [&](Id output) { return nodes[output]; });
  }

  int node(const std::string& label, std::string_view shape) {
    out_ << "  n" << count_ << " [shape=" << shape << ", label=" << std::quoted(label) << "];\n";
    return count_++;
  }

  void edge(int from, int to) { out_ << "  n" << from << " -> n" << to << ";\n"; }

  std::string text() const { return fmt::format("digraph program {{\n{}}}\n", out_.str()); }

 private:
  void draw(const Code& code, const Instruction& instruction, std::vector<int>& nodes) {
    std::string label =
        instruction.op->as<Constant>() != nullptr ? "constant" : print_call(instruction, [](Id) { return "_"; });
    for (Id i = 0; i < instruction.results; ++i)
      label.append(i == 0 ? ": " : ", ").append(to_string(code.specs[instruction.first + i]));
    const int own = node(label, "box");
    std::fill_n(nodes.begin() + instruction.first, instruction.results, own);
    std::size_t next = own_operands(instruction.op->bodies(), instruction.operands.size());
    for (const auto& operand : std::span(instruction.operands).first(next)) {
      if (const Id* id = std::get_if<Id>(&operand)) edge(nodes[*id], own);
    }
    for (const auto& body : instruction.op->bodies()) {
      std::vector<int> captured;
      while (captured.size() < body->captures())
        captured.push_back(nodes[std::get<Id>(instruction.operands[next++])]);
      out_ << "  subgraph cluster_" << clusters_++ << " {\n";
      const std::vector<int> outputs = draw(*body, captured);
      out_ << "  }\n";
      for (const int output : outputs) edge(output, own);
    }
  }

  std::ostringstream out_;
  int count_ = 0;
  int clusters_ = 0;
};

}  // namespace

std::string Program::to_dot() const {
  Drawing drawing;
  int position = 0;
  for (const int output : drawing.draw(*code_, {}))
    drawing.edge(output, drawing.node(fmt::format("result {}", position++), "ellipse"));
  return drawing.text();
}

}  // namespace fusible
