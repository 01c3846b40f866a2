#include "cpu/onednn/cost.h"

#include <algorithm>

#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/cost_model.h"
#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "tensor/sizes.h"

namespace graphopt::cpu::onednn {

double cost_of(const Node& node, Workers workers) {
  constexpr double kFmaCyclesPerMultiplyAdd = 1.1;
  constexpr double kFmaCyclesPerResult = 14;
  constexpr double kMicrosecondsPerCall = 2;
  const Processor core = processor();
  const ProductShape shape = ops::gemm_shapes(node).front();
  const size_t groups = shape.groups;
  const size_t group_filters = shape.filters / shape.groups;
  const bool is_depthwise = group_filters == 1 && groups > 1;
  const size_t vectors =
      is_depthwise ? divide_up(groups, core.lanes) : groups * divide_up(group_filters, core.lanes);
  const double depth = product_of(shape.channels / shape.groups, ops::size_of(shape.kernel));
  double epilogue = 0;
  for (const PointwiseStep& step : epilogue_steps(node).value_or(std::vector<PointwiseStep>()))
    epilogue += 1.5 * fma_cycles_of(step.function);
  // With few pixels there are too few accumulators to keep the FMA units busy.
  const double waiting =
      std::max(8 / product_of(shape.batch, ops::size_of(shape.output), std::min<size_t>(vectors, 3)), 1.0);
  const double per_result =
      kFmaCyclesPerMultiplyAdd * waiting * depth * (is_depthwise ? 2 : 1) + kFmaCyclesPerResult + epilogue;
  const double tensor_bytes =
      product_of(node.input(0)->type().byte_size() + node.output()->type().byte_size());
  const size_t threads = workers.threads();
  // oneDNN prefetches no weights, so their DRAM time adds to the compute time.
  return kMicrosecondsPerCall +
         microseconds(
             {.fma_cycles = product_of(shape.batch, ops::size_of(shape.output), vectors) * per_result,
              .llc_bytes = std::max(tensor_bytes - product_of(core.l2_bytes), 0.0)},
             threads, threads) +
         dram_microseconds(node.input(1)->type().byte_size(), threads);
}

}  // namespace graphopt::cpu::onednn
