#pragma once

#include <functional>
#include <memory>

#include "runtime/program.h"

// For tools that compile one graph many times, with different options.

namespace graphopt::tools {

/// The steps from an imported graph to a program. A test may replace one with a faulty one.
struct Toolchain {
  std::function<compiler::PreparedModel(ir::Graph, const SessionOptions&, const target::Backend&)> optimize =
      compiler::prepare_model;
  /// Null leaves it to the options.
  std::function<std::unique_ptr<target::Backend>(const SessionOptions&)> make_backend;
};

/// A copy with new constants over the same elements, since a program releases the originals that it prepacks.
ir::Graph independent_copy(const ir::Graph& graph);

/// `amend` may change the optimized model.
std::unique_ptr<runtime::Program> compile(const ir::Graph& graph, SessionOptions options,
                                          const Toolchain& toolchain = {},
                                          const std::function<void(compiler::PreparedModel&)>& amend = {});

}  // namespace graphopt::tools
