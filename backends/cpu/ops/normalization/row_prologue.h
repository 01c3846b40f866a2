#pragma once

#include <algorithm>
#include <optional>

#include "cpu/ops/elementwise/pointwise_loop.h"
#include "cpu/select/layouts.h"
#include "ir/decompose.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {

/// A node's last op, which works on whole rows, with the elementwise ops before it as a prologue.
struct RowOp {
  const ir::Op* op;
  std::span<ir::Value* const> inputs;  ///< Of that op.
  size_t first_input = 0;              ///< Their place among the node's.
  std::optional<PointwiseLoop> prologue;

  /// Nothing unless that op is one of `Ops`, and the others have microkernels.
  template <class... Ops>
  static std::optional<RowOp> of(const Node& node) {
    if (node.output()->type().element() != ElementType::Float32 || node.outputs().size() > 1)
      return std::nullopt;
    if (node.op().is<Ops...>()) return RowOp{&node.op(), node.inputs()};
    const auto epilogue = epilogue_of(node.op());
    if (epilogue.empty() || !epilogue.back().op->is<Ops...>() || epilogue.back().running_input != 0)
      return std::nullopt;
    const ir::Graph parts = ir::decompose(node, ir::Parts::MainOps);
    auto prologue = parts.nodes().size() == 2 ? PointwiseLoop::of(parts.nodes().front()) : std::nullopt;
    if (!prologue) return std::nullopt;
    const size_t first = epilogue.back().first_input;
    return RowOp{epilogue.back().op.get(), node.inputs().subspan(first), first, std::move(prologue)};
  }

  std::vector<size_t> overwritable_inputs() const {
    return prologue ? prologue->overwritable_inputs() : std::vector<size_t>{0};
  }

  /// Calls body(input, first row, rows) on a few rows at a time, while the prologue's result is in cache.
  template <class Body>
  void run(const KernelCall& call, size_t count, size_t length, Workers workers, const Body& body) const {
    const size_t group = std::max<size_t>(PointwiseLoop::kTileElements / length, 1);
    workers.split(count, divide_up(kElementsPerThread, length), [&](size_t row, size_t end) {
      for (; row < end; row += group) {
        const size_t rows = std::min(group, end - row);
        if (prologue) prologue->run(call, row * length, (row + rows) * length);
        body((prologue ? call.output<float>() : call.input<float>(0)) + row * length, row, rows);
      }
    });
  }
};

}  // namespace graphopt::cpu
