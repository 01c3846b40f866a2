#pragma once

#include <graphopt/options.h>
#include <graphopt/report.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "target/backend.h"

namespace graphopt::passes {

/// The first five run once for a session, on symbolic shapes; the others once for each set of input shapes.
enum class Stage : uint8_t { Simplify, Fuse, Quantize, Combine, Precision, Place, Layout, Chain, Memory };

std::string_view to_string(Stage stage);

/// What one run of a pass works on, and what it has to say afterwards.
struct PassRun {
  ir::Graph& graph;
  const SessionOptions& options;
  const target::Backend& backend;

  size_t rewrites = 0;
  std::vector<DeclinedRewrite> declined;
  std::vector<UnfusedNode> unfused;
  std::vector<std::pair<std::string_view, size_t>> rules;  ///< With their shares of the rewrites.
};

struct Pass {
  std::string_view name;
  Stage stage;
  /// Null for a pass that the memory planner carries out, or that has nothing to do.
  void (*run)(PassRun&);
  std::string_view description;

  struct Details {
    std::vector<std::string_view> aliases;
    /// Whether its result is as good on any runtime, once it is written as standard ONNX.
    bool is_portable = false;
    bool is_on_by_default = true;
    /// The part of its work that needs static shapes.
    void (*finish)(PassRun&) = nullptr;
    /// The part that waits until its stage has settled, as it destroys what the pass looks for.
    void (*tidy)(PassRun&) = nullptr;
  };
  Details details;
};

/// Every pass, in the order in which they run.
std::span<const Pass> catalogue();

/// The place in the catalogue of a name or an alias, in any letter case.
size_t pass_index(std::string_view name);

}  // namespace graphopt::passes
