#include "cpu/select/registry.h"

#include <ranges>

#include "ir/fused.h"
#include "ops/registry.h"

namespace graphopt::cpu {
namespace {

/// In a row, it stands for all the ops that a formula defines.
constexpr std::string_view kEveryFormula = "*";

struct Registry {
  Registry() {
#define GRAPHOPT_CPU_KERNEL(kernel, ...) add(kernel, {__VA_ARGS__});
#include "cpu/select/kernels.def"
#undef GRAPHOPT_CPU_KERNEL
  }

  void add(const KernelDef& kernel, std::initializer_list<std::string_view> ops) {
    all.push_back(&kernel);
    for (const std::string_view op : ops) {
      if (op != kEveryFormula) {
        by_op[op].push_back(&kernel);
        continue;
      }
      for (const std::string_view name : ops::Registry::instance().formula_names())
        by_op[name].push_back(&kernel);
    }
    if (!std::empty(ops)) return;
    for (auto& [op, kernels] : by_op) kernels.push_back(&kernel);
  }

  std::vector<const KernelDef*> all;
  std::map<std::string_view, std::vector<const KernelDef*>> by_op;
};

const Registry& kernel_registry() {
  // Never destroyed, so that a session can be made while the program exits.
  static const Registry& registry = *new Registry;
  return registry;
}

}  // namespace

std::span<const KernelDef* const> all_kernels() { return kernel_registry().all; }

const std::map<std::string_view, std::vector<const KernelDef*>>& kernels_by_op() {
  return kernel_registry().by_op;
}

const ir::Op& dispatch_op(const Node& node) {
  for (const ir::EpilogueStep& step : std::views::reverse(epilogue_of(node.op()))) {
    if (step.op->traits().chainable) return *step.op;
  }
  return main_op(node.op());
}

}  // namespace graphopt::cpu
