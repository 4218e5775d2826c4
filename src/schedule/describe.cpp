#include <fmt/format.h>

#include "kernel/printer.h"
#include "schedule/plan.h"

namespace fusible::detail {
namespace {

std::string counted(std::int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string describe_pass(const Pass& pass, const std::vector<std::string_view>& ops) {
  const std::span<const std::int64_t> extents(pass.extents);
  std::string text = fmt::format("  for {}", fmt::join(extents.first(extents.size() - pass.reduced), " x "));
  if (pass.reduced > 0) text += fmt::format(", reducing {}", fmt::join(extents.last(pass.reduced), " x "));
  return text + (ops.empty() ? ": fill\n" : fmt::format(": {}\n", fmt::join(ops, " ")));
}

}  // namespace

std::string summary(const Plan::Step& step) {
  if (std::holds_alternative<MatrixProduct>(step.work)) return "matmul";
  std::vector<std::string_view> names;
  for (const std::vector<std::string_view>& ops : step.ops) {
    for (const std::string_view op : ops) {
      if (std::ranges::count(names, op) == 0) names.push_back(op);
    }
  }
  return names.empty() ? "fill" : fmt::to_string(fmt::join(names, " "));
}

std::string describe(const Plan& plan, bool with_ir) {
  std::int64_t allocations = 0;
  std::int64_t bytes = 0;
  for (const Plan::Slot& slot : plan.slots) {
    allocations += slot.source == Plan::Slot::Source::fresh ? 1 : 0;
    bytes += slot.bytes;
  }
  std::string text = fmt::format("{}, {} ({})\n", counted(std::ssize(plan.steps), "kernel"),
                                 counted(allocations, "allocation"), counted(bytes, "byte"));
  int number = 0;
  for (const Plan::Step& step : plan.steps) {
    text += fmt::format("kernel {}: reads {}, writes {}\n", ++number, counted(step.bytes_read, "byte"),
                        counted(step.bytes_written, "byte"));
    if (const auto* product = std::get_if<MatrixProduct>(&step.work)) {
      text += fmt::format("  BLAS: matmul {} {} @ {}\n", name(product->dtype), describe(product->left.layout.shape),
                          describe(product->right.layout.shape));
      continue;
    }
    const std::vector<Pass>& passes = std::get<Kernel>(step.work).passes;
    for (std::size_t i = 0; i < passes.size(); ++i) {
      text += describe_pass(passes[i], step.ops[i]);
      if (with_ir) text += print(passes[i], "    ");
    }
  }
  return text;
}

}  // namespace fusible::detail
