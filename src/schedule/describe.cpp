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

std::string describe_product(const TiledProduct& product) {
  return fmt::format("  {}matmul {} {} @ {}{} {}\n",
                     product.items() > 1 ? fmt::format("{} x ", product.items()) : "", name(product.left.dtype),
                     describe(Shape{product.item_rows(), product.terms()}), product.scales ? "scaled " : "",
                     name(product.right.dtype), describe(Shape{product.terms(), product.columns()}));
}

}  // namespace

std::string summary(const Plan::Step& step) {
  if (std::holds_alternative<MatrixProduct>(step.work)) return "matmul";
  std::vector<std::string_view> names;
  if (!std::get<Kernel>(step.work).products.empty()) names.emplace_back("matmul");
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
    const auto& kernel = std::get<Kernel>(step.work);
    for (std::size_t i = 0; i <= kernel.passes.size(); ++i) {
      for (const TiledProduct& product : kernel.products)
        text += product.before == i ? describe_product(product) : "";
      if (i == kernel.passes.size()) break;
      text += describe_pass(kernel.passes[i], step.ops[i]);
      if (with_ir) text += print(kernel.passes[i], "    ");
    }
  }
  return text;
}

}  // namespace fusible::detail
