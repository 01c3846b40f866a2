#include <graphopt/explain.h>

#include <algorithm>

#include "artifact/model_file.h"
#include "base/fail.h"
#include "compile/outline.h"
#include "runtime/call_with.h"
#include "tools/common/run_passes.h"

namespace graphopt {

History trace_passes(const std::string& path, const SessionOptions& options, const InputShapes& shapes) {
  return runtime::call_with(options, [&] {
    const artifact::ModelFile file(path);
    const runtime::Setup setup(file.options_for(options));
    const ir::Graph imported = file.import(setup.options, nullptr, artifact::fed_in(shapes)).graph;
    History history{path, setup.options.backend, setup.machine(), setup.options.threads,
                    compiler::outline_of(imported)};

    std::map<std::string, size_t> before = compiler::count_ops(imported);
    tools::run_passes(imported, setup.options, *setup.backend, shapes,
                      [&](const std::string& pass, const ir::Graph& graph) {
                        if (pass == "Import") return;
                        auto change = std::ranges::find(history.changes, pass, &PassChange::pass);
                        if (change == history.changes.end()) change = history.changes.insert(change, {pass});
                        for (const auto& [op, count] : before) change->ops[op] -= static_cast<int64_t>(count);
                        before = compiler::count_ops(graph);
                        for (const auto& [op, count] : before) change->ops[op] += static_cast<int64_t>(count);
                        std::erase_if(change->ops, [](const auto& entry) { return entry.second == 0; });
                      });
    return history;
  });
}

}  // namespace graphopt
