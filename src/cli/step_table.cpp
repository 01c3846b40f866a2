#include "step_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "table.h"
#include "text.h"

namespace graphopt::cli {
namespace {

/// Exporters' node names are long, so one stands for all. The JSON has the rest.
std::string describe_nodes(const std::vector<std::string>& nodes) {
  if (nodes.empty()) return "";
  return nodes.size() == 1 ? nodes[0] : fmt::format("{} (+{})", nodes[0], nodes.size() - 1);
}

}  // namespace

void print_step_table(const std::vector<StepReport>& steps, std::optional<double> total_milliseconds,
                      size_t most) {
  Table table({Table::right("Step"), Table::right("ms"), Table::right("Share"), Table::right("GFLOP/s"),
               Table::right("Of peak"), Table::left("Op"), Table::left("Output"), Table::left("Algorithm"),
               Table::left("Choice"), Table::left("Kernel"), Table::left("Nodes")});
  std::vector<size_t> shown(steps.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (most < shown.size()) {
    std::ranges::stable_sort(shown, std::greater(), [&](size_t i) { return steps[i].milliseconds; });
    shown.resize(most);
  }
  for (const size_t i : shown) {
    const StepReport& step = steps[i];
    table.add_row({std::to_string(i), total_milliseconds ? fmt::format("{:.3f}", step.milliseconds) : "",
                   total_milliseconds ? describe_share(step.milliseconds, *total_milliseconds) : "",
                   step.gflops > 0 ? fmt::format("{:.1f}", step.gflops) : "",
                   step.peak_share > 0 ? describe_share(step.peak_share, 1) : "", step.op, step.output,
                   step.algorithm, step.choice, step.kernel, describe_nodes(step.nodes)});
  }
  table.print();
}

}  // namespace graphopt::cli
