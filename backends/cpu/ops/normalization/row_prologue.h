#pragma once

#include <algorithm>
#include <optional>

#include "cpu/ops/elementwise/pointwise_loop.h"
#include "cpu/ops/reduction/row_groups.h"
#include "cpu/select/layouts.h"
#include "ir/decompose.h"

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
    const ElementType type = node.output()->type().element();
    if (node.op().is<Ops...>() && (type == ElementType::Float32 || type == ElementType::Float64))
      return RowOp{&node.op(), node.inputs()};
    if (type != ElementType::Float32 || node.outputs().size() > 1) return std::nullopt;
    const auto epilogue = epilogue_of(node.op());
    if (epilogue.empty() || !epilogue.back().op->is<Ops...>() || epilogue.back().running_input != 0)
      return std::nullopt;
    const ir::Graph parts = ir::decompose(node, ir::Parts::MainOps);
    auto prologue = parts.nodes().size() == 2 ? PointwiseLoop::of(parts.nodes().front()) : std::nullopt;
    if (!prologue) return std::nullopt;
    const size_t first = epilogue.back().first_input;
    return RowOp{epilogue.back().op.get(), node.inputs().subspan(first), first, std::move(prologue)};
  }

  target::KernelInfo info(std::string name, const Node& node) const {
    if (prologue) return prologue->info(std::move(name), node);
    target::KernelInfo info{.name = std::move(name)};
    if (node.outputs().size() == 1 && node.input(0)->type() == node.output()->type())
      info.overwritable_inputs = {0};
    return info;
  }

  /// Calls body(call, input, first row, rows) on a few rows at a time, while the prologue's result is in
  /// cache.
  template <class T, class Body>
  Phase phase(const Operands& operands, size_t length, double fma_cycles_per_vector, int threads,
              Body body) const {
    const size_t size = operands.output().byte_size() / sizeof(T);
    const ops::AxisSplit all{static_cast<int64_t>(size / length), static_cast<int64_t>(length), 1};
    const size_t group = std::max<size_t>(PointwiseLoop::kTileElements / length, 1);
    return split(all.outer,
                 row_microseconds(all, fma_cycles_per_vector) + (prologue ? prologue->microseconds(size) : 0),
                 threads,
                 [this, length, group, body = std::move(body),
                  nest = prologue ? std::optional(prologue->nest(operands)) : std::nullopt](
                     const KernelCall& call, size_t row, size_t end) {
                   for (; row < end; row += group) {
                     const size_t rows = std::min(group, end - row);
                     if (nest) prologue->run(call, *nest, row * length, (row + rows) * length);
                     body(call, (nest ? call.output<T>() : call.input<T>(0)) + row * length, row, rows);
                   }
                 });
  }
};

}  // namespace graphopt::cpu
