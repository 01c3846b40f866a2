#include <algorithm>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/epilogue_spec.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/panels.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "ops/matmul/matmul.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Batched matmul, for a B that is known only at run time, as in attention. Each thread packs the panels that
// it needs. No code is generated for a shape, so new shapes cost neither time nor memory. A GEMM with a
// constant B runs as a pointwise convolution: see cpu/ops/conv/implicit_gemm.cpp.

namespace graphopt::cpu {
namespace {

Shape leading(const ir::Value* matrices) {
  const Shape shape = matrices->type().shape();
  return {shape.begin(), shape.end() - 2};
}

ops::Gemm flags_of(const Node& node) { return ops::gemm_attributes(main_op(node.op())); }

/// A task is one band of rows of one GEMM, times one group of panels.
struct BatchShape {
  BatchShape(const Node& node, const KernelContext& context)
      : count(ops::size_of(leading(node.output()))),
        rows(node.output()->dims().rbegin()[1].value()),
        depth(node.input(0)->dims().rbegin()[flags_of(node).transpose_a ? 1 : 0].value()),
        columns(node.output()->dims().back().value()),
        vectors(divide_up(columns, processor().lanes)),
        panels(divide_up(vectors, gemm::registers().panel_vectors)) {
    constexpr size_t kFewestRows = 24;
    const size_t fitting = processor().l2_bytes / sizeof(float);
    groups = std::min(panels, divide_up(depth * columns, fitting / 2));
    bands = divide_up(rows, std::max(kFewestRows, fitting / 8 / depth));
    const size_t wanted = divide_up<size_t>(context.workers.threads(), count);
    if (groups * bands < wanted) bands = std::min(divide_up(rows, kFewestRows), divide_up(wanted, groups));
    if (groups * bands < wanted) groups = std::min(panels, divide_up(wanted, bands));
  }

  size_t tasks() const { return count * groups * bands; }
  Share vectors_of(size_t panel) const { return {vectors, panels, panel}; }
  size_t group_floats() const {
    return round_up(divide_up(panels, groups) * divide_up(vectors, panels) * processor().lanes * depth,
                    kLineFloats);
  }

  size_t count;
  size_t rows;
  size_t depth;
  size_t columns;
  size_t vectors;
  size_t panels;
  size_t groups;
  size_t bands;
};

std::vector<uint32_t> multiples(size_t count, size_t step) {
  std::vector<uint32_t> offsets(count);
  for (size_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

std::optional<EpilogueSpec> epilogue_spec_of(const Node& node) {
  const auto steps = epilogue_steps(node);
  EpilogueSpec taken;
  return steps && taken.take(node, *steps) ? std::optional(taken) : std::nullopt;
}

class BatchedMatMulKernel final : public target::OpaqueKernel {
 public:
  BatchedMatMulKernel(const Node& node, const KernelContext& context)
      : batch_(node, context),
        operands_(nest_of(node)),
        flags_(flags_of(node)),
        row_step_(flags_.transpose_a ? 1 : batch_.depth),
        rows_(multiples(divide_up(batch_.rows, batch_.bands), row_step_)),
        columns_(flags_.transpose_a ? Columns(multiples(batch_.depth, batch_.rows))
                                    : Columns::in_a_row(0, batch_.depth)),
        epilogue_(*epilogue_spec_of(node)),
        lanes_(processor().lanes),
        thread_floats_(batch_.group_floats()),
        workers_(context.workers) {
    info_.name = "vector:stacked_product";
    info_.scratch_bytes = Tasks::threads_for(batch_.tasks(), workers_) * thread_floats_ * sizeof(float);
  }

  void run(const KernelCall& call) const override {
    Tasks tasks(batch_.tasks(), workers_);
    tasks.start([&](size_t thread) {
      float* packed = reinterpret_cast<float*>(call.scratch) + thread * thread_floats_;
      size_t current = SIZE_MAX;
      tasks.drain(thread, [&](size_t task) {
        const size_t group = task / batch_.bands;
        const size_t matrix = group / batch_.groups;
        const Share panels(batch_.panels, batch_.groups, group % batch_.groups);
        if (std::exchange(current, group) != group)
          pack(call.input<float>(1) + operands_.offset(1, matrix) * batch_.depth * batch_.columns, panels,
               packed);
        multiply(call, matrix, {batch_.rows, batch_.bands, task % batch_.bands}, panels, packed);
      });
    });
  }

 private:
  static LoopNest nest_of(const Node& node) {
    const Shape shape = leading(node.output());
    return {shape,
            {ops::broadcast_strides(leading(node.input(0)), shape.size()),
             ops::broadcast_strides(leading(node.input(1)), shape.size())}};
  }

  void pack(const float* b, Share panels, float* packed) const {
    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const Share vectors = batch_.vectors_of(panel);
      const size_t first = vectors.begin * lanes_;
      const size_t width = vectors.size() * lanes_;
      const size_t columns = std::min(width, batch_.columns - first);
      if (flags_.transpose_b) {
        copy_matrix({b + first * batch_.depth, 1, static_cast<int64_t>(batch_.depth)},
                    {packed, static_cast<int64_t>(width), 1}, batch_.depth, columns);
      } else {
        gemm::pack({b + first, batch_.columns, batch_.depth, columns}, packed);
      }
      packed += batch_.depth * width;
    }
  }

  void multiply(const KernelCall& call, size_t matrix, Share rows, Share panels, const float* packed) const {
    const float* a = call.input<float>(0) + operands_.offset(0, matrix) * batch_.rows * batch_.depth +
                     rows.begin * row_step_;
    const Epilogue epilogue{call.output<float>(),
                            epilogue_.residual ? call.input<float>(*epilogue_.residual) : nullptr,
                            epilogue_.activations};
    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const Share vectors = batch_.vectors_of(panel);
      const size_t last = std::min(lanes_, batch_.columns - (vectors.end - 1) * lanes_);
      gemm::multiply({
          .a = {a, std::span(rows_).first(rows.size()), columns_.offsets, columns_.is_chunked},
          .b = {packed, vectors.size()},
          .result = {epilogue.at((matrix * batch_.rows + rows.begin) * batch_.columns +
                                 vectors.begin * lanes_),
                     batch_.columns,
                     lanes_,
                     {last, last}},
      });
      packed += batch_.depth * vectors.size() * lanes_;
    }
  }

  BatchShape batch_;
  LoopNest operands_;
  ops::Gemm flags_;
  size_t row_step_;
  std::vector<uint32_t> rows_;
  Columns columns_;
  EpilogueSpec epilogue_;
  size_t lanes_;
  size_t thread_floats_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_batched_matmul(const Node& node, Layout region,
                                                const KernelContext& context) {
  if (!main_op(node.op()).is<ops::MatMul, ops::TransposedMatMul>() || region != Layout::Plain ||
      node.output()->type().element() != ElementType::Float32 ||
      std::min(node.input(0)->type().rank(), node.input(1)->type().rank()) < 2 || !epilogue_spec_of(node) ||
      convolution_of_gemm(node, region)) {
    return std::nullopt;
  }
  const BatchShape batch(node, context);
  if (batch.depth > kLongestSum || product_of(batch.rows, batch.depth) > INT32_MAX) return std::nullopt;
  Work work{.fma_cycles = product_of(batch.count, batch.vectors, batch.depth)};
  for (size_t panel = 0; panel < batch.panels; ++panel)
    work.fma_cycles +=
        product_of(batch.count) * gemm_fma_cycles(batch.rows, batch.vectors_of(panel).size(), batch.depth);
  return offer_through(node, region, microseconds(work, batch.tasks(), context.workers.threads()));
}

KernelPtr make_batched_matmul(const Node& node, const KernelContext& context) {
  return std::make_unique<BatchedMatMulKernel>(node, context);
}

}  // namespace

const KernelDef kBatchedMatMul{
    .algorithm = "lowering", .offer = offer_batched_matmul, .make = make_batched_matmul};

}  // namespace graphopt::cpu
