#include <graphopt/optimize.h>

#include <set>

#include "runtime/call_with.h"
#include "tools/optimize/portable.h"

namespace graphopt {
namespace {

std::vector<std::string> repeated_dimensions(const ir::Graph& graph) {
  std::set<std::string> seen{""};
  std::set<std::string> repeated;
  for (const ir::Value* input : graph.inputs()) {
    for (const ir::Dim& dim : input->dims()) {
      if (!seen.insert(dim.name()).second && !dim.name().empty()) repeated.insert(dim.name());
    }
  }
  return {repeated.begin(), repeated.end()};
}

OptimizeReport optimize(const std::string& path, const std::string& output_path,
                        const OptimizeOptions& options) {
  const tools::PortableModel model(path, output_path, options, tools::PortableModel::Defaults::Keep);
  const exporter::Written written = guarded([&] { return text("cannot optimize {}", quote(path)); },
                                            [&] { return model.write(model.graph()); });
  OptimizeReport report{0,
                        written.nodes,
                        written.opset,
                        written.data_file,
                        model.prepared().usual.passes,
                        repeated_dimensions(model.graph())};
  for (const auto& [op, count] : model.prepared().summary.ops_before) report.nodes_before += count;
  for (const auto& [name, tensor] : model.defaults()) report.overridable_inputs.push_back(name);
  report.warnings = model.warnings();
  return report;
}

}  // namespace

OptimizeReport optimize_model(const std::string& path, const std::string& output_path,
                              const OptimizeOptions& options) {
  return runtime::call_with(options.session, [&] { return optimize(path, output_path, options); });
}

}  // namespace graphopt
