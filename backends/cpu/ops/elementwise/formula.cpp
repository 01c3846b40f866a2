#include <array>
#include <bit>

#include "base/rounding.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/elementwise/broadcasting.h"
#include "cpu/ops/elementwise/tracing.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ir/fused.h"

// Any elementwise op or chain of them, on any types, as one program.

namespace graphopt::cpu {
namespace {

class FormulaKernel final : public target::Kernel {
 public:
  FormulaKernel(const Node& node, Workers workers)
      : program_(*program_of(node)), threads_(workers.threads()) {
    info_.name = program_.is_vectorized() ? "vector:formula" : "loop:formula";
    const ir::Type& result = node.output()->type();
    for (const size_t input : program_.inputs()) {
      if (node.input(input)->type() == result) info_.overwritable_inputs.push_back(input);
      if (gains_from_strides(result) && !node.input(input)->constant()) info_.strided_inputs.push_back(input);
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    // A cache line of bools, and whole vectors of any type.
    constexpr size_t kGrain = kMostVectorBytes;
    SmallVector<PerAxis, 4> strides;
    size_t bytes = operands.output().byte_size();
    const size_t size = bytes / program_.result_bytes();
    for (const size_t input : program_.inputs()) {
      strides.push_back(input_strides_within(operands, input));
      bytes += operands.input(input).byte_size();
    }
    LoopNest nest(physical_extents(operands.output()), strides);
    nest.limit_column_steps();
    const double time = streaming_microseconds(bytes) + product_of(size, program_.fma_cycles_per_element()) /
                                                            processor().fma_cycles_per_microsecond;
    return split(divide_up(size, kGrain), time, threads_,
                 [this, size, nest = std::move(nest)](const KernelCall& call, size_t begin, size_t end) {
                   run(call, nest, begin * kGrain, std::min(end * kGrain, size));
                 });
  }

 private:
  void run(const KernelCall& call, const LoopNest& nest, size_t begin, size_t end) const {
    const std::span<const size_t> inputs = program_.inputs();
    std::array<ElementRows, FormulaProgram::kMostBuffers> sources;
    const auto run_tile = [&](size_t position, size_t rows, size_t width) {
      program_.run(std::span(sources).first(inputs.size()),
                   call.outputs[0] + position * program_.result_bytes(), rows, width);
    };
    if (!has_short_rows(nest)) {
      return for_each_tile(nest, begin, end, SIZE_MAX, [&](size_t position, size_t rows, size_t width) {
        for (size_t i = 0; i < inputs.size(); ++i) {
          sources[i] = {call.inputs[inputs[i]] + nest.offset(i, position) * program_.input_bytes(i),
                        nest.row_step(i), nest.column_step(i)};
        }
        run_tile(position, rows, width);
      });
    }
    constexpr size_t kMostCopied = 4096;
    std::array<uint64_t, kMostCopied> copies;
    const size_t tile = std::bit_floor(copies.size() / inputs.size());
    for (size_t position = begin; position < end; position += tile) {
      const size_t width = std::min(tile, end - position);
      for (size_t i = 0; i < inputs.size(); ++i) {
        sources[i] = joined_rows(nest, i, call.inputs[inputs[i]], program_.input_bytes(i), position, width,
                                 reinterpret_cast<std::byte*>(&copies[i * tile]));
      }
      run_tile(position, 1, width);
    }
  }

  FormulaProgram program_;
  int threads_;
};

std::optional<LayoutOffer> offer_formula(const Node& node, Layout region, const KernelContext& /*context*/) {
  if (!fills_layout(node.output()->type(), region)) return std::nullopt;
  const auto program = program_of(node);
  // Once such a chain is taken apart, its other steps may have better kernels.
  if (!program || (!program->is_vectorized() && node.op().is<ir::Fused>())) return std::nullopt;
  return offer_broadcasting(node, region, program->inputs());
}

}  // namespace

const KernelDef kFormula{.offer = offer_formula, .make = construct<FormulaKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
