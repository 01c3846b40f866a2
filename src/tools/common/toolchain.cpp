#include "tools/common/toolchain.h"

#include "ir/clone.h"

namespace graphopt::tools {

ir::Graph independent_copy(const ir::Graph& graph) {
  ir::Graph copy = ir::clone(graph);
  for (ir::Value* shared : copy.constants())
    copy.replace_uses(shared, copy.add_constant(shared->constant()->tensor(), shared->name));
  return copy;
}

std::unique_ptr<runtime::Program> compile(const ir::Graph& graph, SessionOptions options,
                                          const Toolchain& toolchain,
                                          const std::function<void(compiler::PreparedModel&)>& amend) {
  auto backend = toolchain.make_backend ? toolchain.make_backend(options) : nullptr;
  runtime::Setup setup(std::move(options), std::move(backend));
  compiler::PreparedModel model = toolchain.optimize(independent_copy(graph), setup.options, *setup.backend);
  if (amend) amend(model);
  return std::make_unique<runtime::Program>(std::move(model), std::move(setup));
}

}  // namespace graphopt::tools
