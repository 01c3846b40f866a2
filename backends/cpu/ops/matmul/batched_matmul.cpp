#include <algorithm>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/epilogue_spec.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/panels.h"
#include "cpu/ops/matmul/matmul_shape.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/gemm_like.h"
#include "ops/matmul/matmul.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Batched matmul, for a B that is known only at run time, as in attention. Each thread packs the panels that
// it needs. No code is generated for a shape, so new shapes cost neither time nor memory. A GEMM with a
// constant B runs as a pointwise convolution: see cpu/ops/conv/implicit_gemm.cpp.

namespace graphopt::cpu {
namespace {

ops::Gemm flags_of(const Node& node) { return ops::gemm_attributes(main_op(node.op())); }

/// A task is one band of rows of one GEMM, times one group of panels.
struct BatchShape : MatMulShape {
  BatchShape(const Operands& operands, const ops::Gemm& flags, size_t threads)
      : MatMulShape(operands.input(0), operands.input(1), flags),
        vectors(divide_up(columns, processor().lanes)),
        panels(divide_up(vectors, gemm::registers().panel_vectors)) {
    constexpr size_t kFewestRows = 24;
    const size_t fitting = processor().l2_bytes / sizeof(float);
    groups = std::min(panels, divide_up(depth * columns, fitting / 2));
    bands = divide_up(rows, std::max(kFewestRows, fitting / 8 / depth));
    const size_t wanted = divide_up(threads, count);
    if (groups * bands < wanted) bands = std::min(divide_up(rows, kFewestRows), divide_up(wanted, groups));
    if (groups * bands < wanted) groups = std::min(panels, divide_up(wanted, bands));
  }

  /// Whether the sums keep their precision, and the offsets within A fit in 32 bits.
  bool is_within_limits() const { return depth <= kLongestSum && product_of(rows, depth) <= INT32_MAX; }

  Work work() const {
    // The panels have two widths at most.
    const size_t narrow = vectors / panels;
    const size_t wider = vectors % panels;
    double one =
        product_of(vectors, depth) + product_of(panels - wider, gemm_fma_cycles(rows, narrow, depth));
    if (wider > 0) one += product_of(wider, gemm_fma_cycles(rows, narrow + 1, depth));
    return {.fma_cycles = product_of(count, one)};
  }

  size_t tasks() const { return count * groups * bands; }
  Share vectors_of(size_t panel) const { return {vectors, panels, panel}; }
  size_t group_floats() const {
    return round_up(divide_up(panels, groups) * divide_up(vectors, panels) * processor().lanes * depth,
                    kLineFloats);
  }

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

/// The tasks for one set of extents.
class BatchedMatMulTasks {
 public:
  BatchedMatMulTasks(const BatchShape& batch, const ops::Gemm& flags, const EpilogueSpec& epilogue)
      : batch_(batch),
        transpose_b_(flags.transpose_b),
        row_step_(flags.transpose_a ? 1 : batch_.depth),
        rows_(multiples(divide_up(batch_.rows, batch_.bands), row_step_)),
        columns_(flags.transpose_a ? Columns(multiples(batch_.depth, batch_.rows))
                                   : Columns::in_a_row(0, batch_.depth)),
        epilogue_(epilogue),
        lanes_(processor().lanes) {}

  void operator()(const KernelCall& call, const Task& task) const {
    auto* packed = task.scratch_as<float>();
    const size_t group = task.index / batch_.bands;
    const size_t matrix = group / batch_.groups;
    const Share panels(batch_.panels, batch_.groups, group % batch_.groups);
    if (task.starts_run_of(batch_.bands))
      pack(call.input<float>(1) + batch_.offset_in_b(matrix), panels, packed);
    multiply(call, matrix, {batch_.rows, batch_.bands, task.index % batch_.bands}, panels, packed);
  }

 private:
  void pack(const float* b, Share panels, float* packed) const {
    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const Share vectors = batch_.vectors_of(panel);
      const size_t first = vectors.begin * lanes_;
      const size_t width = vectors.size() * lanes_;
      const size_t columns = std::min(width, batch_.columns - first);
      if (transpose_b_) {
        copy_matrix({b + first * batch_.depth, 1, static_cast<int64_t>(batch_.depth)},
                    {packed, static_cast<int64_t>(width), 1}, batch_.depth, columns);
      } else {
        gemm::pack({b + first, batch_.columns, batch_.depth, columns}, packed);
      }
      packed += batch_.depth * width;
    }
  }

  void multiply(const KernelCall& call, size_t matrix, Share rows, Share panels, const float* packed) const {
    const float* a = call.input<float>(0) + batch_.offset_in_a(matrix) + rows.begin * row_step_;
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
  bool transpose_b_;
  size_t row_step_;
  std::vector<uint32_t> rows_;
  Columns columns_;
  const EpilogueSpec& epilogue_;
  size_t lanes_;
};

class BatchedMatMulKernel final : public target::Kernel {
 public:
  BatchedMatMulKernel(const Node& node, Workers workers)
      : flags_(flags_of(node)), epilogue_(*epilogue_spec_of(node)), threads_(workers.threads()) {
    info_.name = "vector:stacked_product";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const BatchShape batch(operands, flags_, threads_);
    if (!batch.is_within_limits()) return std::nullopt;
    return Phase{.tasks = batch.tasks(),
                 .microseconds = microseconds(batch.work(), 1, 1),
                 .thread_scratch_bytes = batch.group_floats() * sizeof(float),
                 .run = BatchedMatMulTasks(batch, flags_, epilogue_)};
  }

 private:
  ops::Gemm flags_;
  EpilogueSpec epilogue_;
  size_t threads_;
};

std::optional<LayoutOffer> offer_batched_matmul(const Node& node, Layout region,
                                                const KernelContext& context) {
  const auto* gemm = main_op(node.op()).as<ops::Gemm>();
  if ((gemm != nullptr && (gemm->alpha != 1 || main_input(node, 2) != nullptr)) ||
      !main_op(node.op()).is<ops::Gemm, ops::MatMul, ops::TransposedMatMul>() || region != Layout::Plain ||
      node.output()->type().element() != ElementType::Float32 ||
      std::min(node.input(0)->type().rank(), node.input(1)->type().rank()) < 2 || !epilogue_spec_of(node) ||
      convolution_of_gemm(node, region)) {
    return std::nullopt;
  }
  const size_t threads = context.workers.threads();
  const BatchShape batch(Operands(node), flags_of(node), threads);
  if (node.is_static() && !batch.is_within_limits()) return std::nullopt;
  return offer_through(node, region, microseconds(batch.work(), batch.tasks(), threads));
}

}  // namespace

const KernelDef kBatchedMatMul{.algorithm = "lowering",
                               .offer = offer_batched_matmul,
                               .make = construct<BatchedMatMulKernel>,
                               .takes_free_sizes = true};

}  // namespace graphopt::cpu
