#include "ops/image/read_frame.h"

#include "cpu/microkernels/image/read_frame.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/layouts.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

constexpr size_t kRowsInATask = 8;

class ReadFrameKernel final : public target::OpaqueKernel {
 public:
  ReadFrameKernel(const Node& node, Workers workers)
      : map_(node.op().as<ops::ReadFrame>()->map()),
        tasks_(divide_up(map_.height, kRowsInATask)),
        workers_(workers) {
    info_ = {
        .name = "vector:frame",
        .scratch_bytes = Tasks::threads_for(tasks_, workers) * frame_scratch_floats(map_) * sizeof(float)};
  }

  void run(const KernelCall& call) const override {
    Tasks(tasks_, workers_).run([&](size_t task, size_t thread) {
      float* scratch = reinterpret_cast<float*>(call.scratch) + thread * frame_scratch_floats(map_);
      for (size_t y = task * kRowsInATask; y < std::min((task + 1) * kRowsInATask, map_.height); ++y)
        read_frame_row(map_, call.input<uint8_t>(0), y, scratch, call.output<float>());
    });
  }

 private:
  FrameMap map_;
  size_t tasks_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_read_frame(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  if (!node.op().is<ops::ReadFrame>() || region != Layout::Plain) return std::nullopt;
  return offer_through(node, region);
}

}  // namespace

const KernelDef kReadFrame{.offer = offer_read_frame, .make = construct<ReadFrameKernel>};

}  // namespace graphopt::cpu
