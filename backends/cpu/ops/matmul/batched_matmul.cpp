#include <algorithm>

#include "base/sizes.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/epilogue_steps.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/panels.h"
#include "cpu/ops/matmul/matrix_copy.h"
#include "cpu/select/algorithm.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "ops/matmul/matmul.h"
#include "platform/memory.h"

// MatMul whose right factor comes with the run, as in attention. Each thread packs the panels that it needs.
// Nothing is generated for a shape, so a stream of new ones costs neither time nor memory.

namespace graphopt::cpu {
namespace {

Shape leading(const ir::Value* matrices) {
  const Shape shape = matrices->type().shape();
  return {shape.begin(), shape.end() - 2};
}

ops::Gemm flags_of(const Node& node) { return ops::gemm_attributes(main_op(node.op())); }

/// A task is one band of rows of one product, times one group of panels.
struct Stack {
  Stack(const Node& node, Schedule schedule)
      : count(ops::size_of(leading(node.output()))),
        rows(node.output()->dims().rbegin()[1].value()),
        depth(node.input(0)->dims().rbegin()[flags_of(node).transpose_a ? 1 : 0].value()),
        columns(node.output()->dims().back().value()),
        vectors(divide_up(columns, machine().lanes)),
        panels(divide_up(vectors, gemm::registers().panel_vectors)) {
    constexpr size_t kFewestRows = 24;
    const size_t fitting = machine().cache_bytes / sizeof(float);
    groups = std::min(panels, divide_up(depth * columns, fitting / 2));
    bands = divide_up(rows, std::max(kFewestRows, fitting / 8 / depth));
    const size_t wanted = divide_up<size_t>(schedule.workers.threads(), count);
    if (groups * bands < wanted) bands = std::min(divide_up(rows, kFewestRows), divide_up(wanted, groups));
    if (groups * bands < wanted) groups = std::min(panels, divide_up(wanted, bands));
  }

  size_t tasks() const { return count * groups * bands; }
  Share vectors_of(size_t panel) const { return {vectors, panels, panel}; }
  size_t group_floats() const {
    return round_up(divide_up(panels, groups) * divide_up(vectors, panels) * machine().lanes * depth,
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

std::optional<SinkSteps> sink_steps(const Node& node) {
  const auto steps = epilogue_steps(node);
  SinkSteps taken;
  return steps && taken.take(node, *steps) ? std::optional(taken) : std::nullopt;
}

class StackedProductKernel final : public target::Kernel {
 public:
  StackedProductKernel(const Node& node, Schedule schedule)
      : stack_(node, schedule),
        factors_(nest_of(node)),
        flags_(flags_of(node)),
        row_step_(flags_.transpose_a ? 1 : stack_.depth),
        rows_(multiples(divide_up(stack_.rows, stack_.bands), row_step_)),
        columns_(flags_.transpose_a ? Columns(multiples(stack_.depth, stack_.rows))
                                    : Columns::in_a_row(0, stack_.depth)),
        epilogue_(*sink_steps(node)),
        lanes_(machine().lanes),
        thread_floats_(stack_.group_floats()),
        workers_(schedule.workers) {
    info_.name = "vector:stacked_product";
    info_.scratch_bytes = Tasks::threads_for(stack_.tasks(), workers_) * thread_floats_ * sizeof(float);
  }

  void run(const KernelCall& call) const override {
    Tasks tasks(stack_.tasks(), workers_);
    tasks.start([&](size_t thread) {
      float* packed = reinterpret_cast<float*>(call.scratch) + thread * thread_floats_;
      size_t current = SIZE_MAX;
      tasks.drain(thread, [&](size_t task) {
        const size_t group = task / stack_.bands;
        const size_t product = group / stack_.groups;
        const Share panels(stack_.panels, stack_.groups, group % stack_.groups);
        if (std::exchange(current, group) != group)
          pack(call.input<float>(1) + factors_.offset(1, product) * stack_.depth * stack_.columns, panels,
               packed);
        multiply(call, product, {stack_.rows, stack_.bands, task % stack_.bands}, panels, packed);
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

  void pack(const float* right, Share panels, float* packed) const {
    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const Share vectors = stack_.vectors_of(panel);
      const size_t first = vectors.begin * lanes_;
      const size_t width = vectors.size() * lanes_;
      const size_t columns = std::min(width, stack_.columns - first);
      if (flags_.transpose_b) {
        copy_matrix({right + first * stack_.depth, 1, static_cast<int64_t>(stack_.depth)},
                    {packed, static_cast<int64_t>(width), 1}, stack_.depth, columns);
      } else {
        gemm::pack({right + first, stack_.columns, stack_.depth, columns}, packed);
      }
      packed += stack_.depth * width;
    }
  }

  void multiply(const KernelCall& call, size_t product, Share rows, Share panels, const float* packed) const {
    const float* left = call.input<float>(0) + factors_.offset(0, product) * stack_.rows * stack_.depth +
                        rows.begin * row_step_;
    const Sink sink{call.output<float>(), epilogue_.addend ? call.input<float>(*epilogue_.addend) : nullptr,
                    epilogue_.activations};
    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const Share vectors = stack_.vectors_of(panel);
      const size_t last = std::min(lanes_, stack_.columns - (vectors.end - 1) * lanes_);
      gemm::multiply({
          .left = {left, std::span(rows_).first(rows.size()), columns_.offsets, columns_.is_chunked},
          .right = {packed, vectors.size()},
          .result = {sink.at((product * stack_.rows + rows.begin) * stack_.columns + vectors.begin * lanes_),
                     stack_.columns,
                     lanes_,
                     {last, last}},
      });
      packed += stack_.depth * vectors.size() * lanes_;
    }
  }

  Stack stack_;
  LoopNest factors_;
  ops::Gemm flags_;
  size_t row_step_;
  std::vector<uint32_t> rows_;
  Columns columns_;
  SinkSteps epilogue_;
  size_t lanes_;
  size_t thread_floats_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_batched_matmul(const Node& node, Layout region, Workers workers) {
  if (!main_op(node.op()).is<ops::MatMul, ops::TransposedMatMul>() || region != Layout::Plain ||
      node.output()->type().element() != ElementType::Float32 ||
      std::min(node.input(0)->type().rank(), node.input(1)->type().rank()) < 2 || !sink_steps(node) ||
      product_of(node, region)) {
    return std::nullopt;
  }
  const Stack stack(node, {workers});
  if (stack.depth > kLongestSum || times(stack.rows, stack.depth) > INT32_MAX) return std::nullopt;
  Work work{.slots = times(stack.count, stack.vectors, stack.depth)};
  for (size_t panel = 0; panel < stack.panels; ++panel)
    work.slots += times(stack.count) * product_slots(stack.rows, stack.vectors_of(panel).size(), stack.depth);
  return offer_through(node, region, microseconds(work, stack.tasks(), workers.threads()));
}

KernelPtr lower_batched_matmul(const Node& node, Schedule schedule) {
  return std::make_unique<StackedProductKernel>(node, schedule);
}

}  // namespace

const Algorithm kStackedProduct{
    .name = "lowering", .offer = offer_batched_matmul, .lower = lower_batched_matmul, .has_blocks = false};

}  // namespace graphopt::cpu
