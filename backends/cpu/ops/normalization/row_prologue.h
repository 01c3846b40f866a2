#pragma once

#include <algorithm>
#include <optional>

#include "base/sizes.h"
#include "cpu/ops/elementwise/pointwise_loop.h"
#include "cpu/select/layouts.h"
#include "ir/decompose.h"

namespace graphopt::cpu {

/// A node's last op, which works on whole lines, with the elementwise ones before it.
struct LineStage {
  const ir::Op* op;
  std::span<ir::Value* const> inputs;  ///< Of that op.
  size_t first_input = 0;              ///< Their place among the node's.
  std::optional<PointwiseLoop> prologue;

  /// Nothing unless that op is one of these, and there are fast forms for the others.
  template <class... Ops>
  static std::optional<LineStage> of(const Node& node) {
    if (node.output()->type().element() != ElementType::Float32 || node.outputs().size() > 1)
      return std::nullopt;
    if (node.op().is<Ops...>()) return LineStage{&node.op(), node.inputs()};
    const auto epilogue = epilogue_of(node.op());
    if (epilogue.empty() || !epilogue.back().op->is<Ops...>() || epilogue.back().running_input != 0)
      return std::nullopt;
    const ir::Graph stages = ir::decompose(node, ir::Parts::MainOps);
    auto prologue = stages.nodes().size() == 2 ? PointwiseLoop::of(stages.nodes().front()) : std::nullopt;
    if (!prologue) return std::nullopt;
    const size_t first = epilogue.back().first_input;
    return LineStage{epilogue.back().op.get(), node.inputs().subspan(first), first, std::move(prologue)};
  }

  std::vector<size_t> overwritable_inputs() const {
    return prologue ? prologue->overwritable_inputs() : std::vector<size_t>{0};
  }

  /// Calls body(input, first line, lines) on a few lines at a time, while the prologue's result is in cache.
  template <class Body>
  void run(const KernelCall& call, size_t count, size_t length, Workers workers, const Body& body) const {
    const size_t group = std::max<size_t>(PointwiseLoop::kTileElements / length, 1);
    workers.split(count, divide_up(kElementsPerThread, length), [&](size_t line, size_t end) {
      for (; line < end; line += group) {
        const size_t lines = std::min(group, end - line);
        if (prologue) prologue->run(call, line * length, (line + lines) * length);
        body((prologue ? call.output<float>() : call.input<float>(0)) + line * length, line, lines);
      }
    });
  }
};

}  // namespace graphopt::cpu
