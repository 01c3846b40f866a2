#pragma once

#include <graphopt/report.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/graph.h"
#include "target/backend.h"

namespace graphopt::runtime {

inline constexpr size_t kNoBuffer = SIZE_MAX;

/// Memory that holds a value and all views of it.
struct Buffer {
  enum class Home : uint8_t {
    Arena,     ///< At the offset `position`.
    Input,     ///< The caller's input number `position`.
    Output,    ///< The caller's output number `position`.
    Constant,  ///< In `constant`.
    Port,      ///< The device's copy of an input or an output. On its own it can be read-only or write-only.
  };

  Home home;
  size_t position = 0;
  size_t bytes = 0;
  Tensor constant;
  bool is_on_device = false;

  /// An arena buffer may lie inside another one, or inside an input, an output or a port instead.
  size_t parent = kNoBuffer;
  size_t offset_in_parent = 0;
};

struct Place {
  size_t buffer;
  size_t offset;

  friend bool operator==(const Place&, const Place&) = default;
};

/// Where a buffer lies within the outermost one around it.
Place outermost(const std::vector<Buffer>& buffers, size_t buffer);

struct Step {
  const ir::Node* node;
  target::KernelPtr kernel;

  // Numbers of buffers, or kNoBuffer.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  size_t scratch = kNoBuffer;

  /// Whether its outputs are in place without a call.
  bool is_view = false;
};

/// A graph compiled for one set of input shapes: the kernels to call in order, and where every value lives.
struct Plan {
  ir::Graph graph;
  std::vector<Step> steps;
  std::vector<Buffer> buffers;
  std::vector<size_t> results;  ///< The buffer of each graph output.
  size_t arena_bytes = 0;
  size_t live_bytes = 0;  ///< The most that is in use during one step: no arena can be smaller.
  size_t device_arena_bytes = 0;
  std::vector<ArenaBlock> arena;
  std::vector<UnfusedNode> unfused;
};

/// Whether anything else will be compiled from a graph's constants.
enum class Originals : uint8_t { Keep, Free };

/// Chooses a kernel for each node of a specialized graph, and a buffer for each value. plan_memory() follows.
Plan lower(ir::Graph graph, const target::Backend& backend, Originals originals = Originals::Keep);

/// Puts the inputs of Concat inside its output, and the outputs of Split and Slice inside their input, where
/// the layout allows it. Returns the number of steps that have less or nothing left to copy.
size_t nest_buffers(Plan& plan);

/// Gives the arenas' buffers their offsets. With `reuse` they share memory; returns how many then do.
size_t plan_memory(Plan& plan, bool reuse);

StepReport describe(const Step& step);

/// All of that which needs no kernel.
StepReport report_on(const ir::Node& node);

}  // namespace graphopt::runtime
