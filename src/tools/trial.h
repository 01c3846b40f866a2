#pragma once

#include <functional>
#include <memory>

#include "runtime/program.h"

// Compiling one graph again and again, in different ways.

namespace graphopt::tools {

/// What stands between an imported graph and a program. A test may put a faulty one in its place.
struct Toolchain {
  std::function<runtime::PreparedModel(ir::Graph, const SessionOptions&, const target::Backend&)> optimize =
      runtime::prepare_model;
  /// Null leaves it to the options.
  std::function<std::unique_ptr<target::Backend>(const SessionOptions&)> make_backend;
};

/// A copy whose constants share their elements, but not their fate: a program frees what it has packed.
ir::Graph independent_copy(const ir::Graph& graph);

/// `amend` may change the optimized model.
std::unique_ptr<runtime::Program> compile(const ir::Graph& graph, SessionOptions options,
                                          const Toolchain& toolchain = {},
                                          const std::function<void(runtime::PreparedModel&)>& amend = {});

}  // namespace graphopt::tools
