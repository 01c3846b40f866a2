#include "ops/image/read_frame.h"

#include "cpu/microkernels/image/read_frame.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

constexpr size_t kRowsInATask = 8;

/// All its sizes are attributes.
class ReadFrameKernel final : public target::Kernel {
 public:
  ReadFrameKernel(const Node& node, Workers /*workers*/) : map_(node.op().as<ops::ReadFrame>()->map()) {
    info_.name = "vector:frame";
  }

  std::optional<BoundKernel> bind(const Operands& /*operands*/) const override {
    return Phase{.tasks = divide_up(map_.height, kRowsInATask),
                 .microseconds = microseconds(),
                 .thread_scratch_bytes = frame_scratch_floats(map_) * sizeof(float),
                 .run = [this](const KernelCall& call, const Task& task) {
                   const size_t first = task.index * kRowsInATask;
                   for (size_t y = first; y < std::min(first + kRowsInATask, map_.height); ++y)
                     read_frame_row(map_, call.input<uint8_t>(0), y, task.scratch_as<float>(),
                                    call.output<float>());
                 }};
  }

 private:
  double microseconds() const {
    constexpr double kTapsPerMicrosecond = 1500;
    const double down =
        product_of(map_.frame.width, map_.colours, map_.rows.taps) / product_of(processor().lanes);
    const double across = product_of(map_.columns.size(), map_.columns.taps);
    return product_of(map_.rows.size()) * (down + across) / kTapsPerMicrosecond +
           streaming_microseconds(map_.height * map_.width * map_.channels * sizeof(float));
  }

  FrameMap map_;
};

std::optional<LayoutOffer> offer_read_frame(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  if (!node.op().is<ops::ReadFrame>() || region != Layout::Plain) return std::nullopt;
  return offer_through(node, region);
}

}  // namespace

const KernelDef kReadFrame{
    .offer = offer_read_frame, .make = construct<ReadFrameKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
