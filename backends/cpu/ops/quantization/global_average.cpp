#include "cpu/microkernels/int8/pooling_winograd.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

// GlobalAveragePool on int8 in the plain layout, where each mean is of one run of bytes.

namespace graphopt::cpu {
namespace int8 {
namespace {

class GlobalAverageKernel final : public target::Kernel {
 public:
  GlobalAverageKernel(const Node& node, Workers workers)
      : from_(to_u8_params(node.op().as<ops::QuantizedAveragePool>()->from)),
        to_(to_u8_params(node.op().as<ops::QuantizedAveragePool>()->to)),
        threads_(workers.threads()) {
    info_.name = "integer:planes";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t planes = operands.output().byte_size();
    const size_t bytes = operands.input(0).byte_size();
    return split(planes, streaming_microseconds(bytes), threads_,
                 [this, pixels = bytes / planes](const KernelCall& call, size_t begin, size_t end) {
                   average_planes(call.input<uint8_t>(0) + begin * pixels, call.output<uint8_t>() + begin,
                                  end - begin, pixels, from_, to_);
                 });
  }

 private:
  U8QuantParams from_;
  U8QuantParams to_;
  int threads_;
};

std::optional<LayoutOffer> offer_global_average(const Node& node, Layout region,
                                                const KernelContext& /*context*/) {
  const auto* average = node.op().as<ops::QuantizedAveragePool>();
  const bool fits =
      region == Layout::Plain && average != nullptr && average->pool.window.kernel_shape.empty();
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace
}  // namespace int8

const KernelDef kInt8GlobalAverage{.offer = int8::offer_global_average,
                                   .make = construct<int8::GlobalAverageKernel>,
                                   .takes_free_sizes = true};

}  // namespace graphopt::cpu
