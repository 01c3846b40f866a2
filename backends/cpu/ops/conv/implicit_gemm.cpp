#include "cpu/ops/conv/implicit_gemm.h"

#include <algorithm>

#include "base/sizes.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/finite_guard.h"
#include "cpu/ops/conv/conv_gemm.h"
#include "cpu/ops/conv/epilogue.h"
#include "cpu/ops/conv/plain.h"
#include "platform/memory.h"

// Lowering as a candidate: what it costs, and how its work is cut up.

namespace graphopt::cpu {
namespace {

/// A task is one band of one image times one panel.
struct Bands : Lowering {
  Bands(const Convolution& convolution, Schedule schedule) : Lowering(convolution, schedule.block_scale) {
    auto& [input, output, down, across] = sliding;
    if (sliding.taps() == 1 && down.stride == 1 && across.stride == 1 && !is_staged()) {
      // Pixels have no neighbours to mind, so a band may end anywhere.
      input.height = output.height = input.pixels();
      input.width = output.width = 1;
    }
    constexpr double kFewestPixels = 64;
    const double fitting = times(slice_floats) / times(down.stride, input.width, input.stored_channels());
    const double rows = std::max({fitting, schedule.block_scale * kFewestPixels / times(output.width), 1.0});
    count = divide_up(output.height, static_cast<size_t>(rows));

    // Each band reads all weights. So where those are the larger side, threads share out the panels instead.
    const size_t threads = schedule.workers.threads();
    if (output.count == 1 && (weight_floats() < input.image_floats() || panels.size() < 2 * threads))
      count = std::min(round_up(count, threads), output.height);
    height = divide_up(output.height, count);
  }

  size_t tasks() const { return sliding.output.count * count * panels.size(); }

  Work work() const {
    const size_t all = sliding.output.count * count;
    Work work{.cold_bytes = times(weight_floats(), sizeof(float))};
    for (const Panel& panel : panels)
      work.slots += times(all) * product_slots(height * sliding.output.width, panel.vectors, depth_of(panel));
    if (is_staged()) work.slots += 4 * times(all, source().image_floats()) / times(machine().lanes);
    if (weight_floats() > slice_floats) work.shared_bytes = times(all - 1) * work.cold_bytes;
    return work;
  }

  size_t count;  ///< In each image.
};

class LoweredKernel final : public ConvolutionKernel {
 public:
  LoweredKernel(const Convolution& convolution, const Bands& bands, Workers workers, size_t image = 0,
                std::optional<size_t> gate = {})
      : ConvolutionKernel(convolution, gate ? "vector:gate+lowering" : "vector:lowering"),
        product_(convolution, bands, workers),
        bands_(bands.count),
        tasks_(bands.tasks()),
        image_(image),
        gate_(gate),
        lanes_(machine().lanes),
        thread_floats_(product_.scratch_floats() +
                       (gate ? round_up(convolution.input.channels * bands.widest_panel(), kLineFloats) : 0)),
        workers_(workers) {
    if (!convolution.parts.empty()) part_starts_ = {0};
    for (const size_t width : convolution.parts) part_starts_.push_back(part_starts_.back() + width);
    info_.scratch_bytes = Tasks::threads_for(tasks_, workers) * thread_floats_ * sizeof(float);
  }

  void run(const KernelCall& call) const override {
    const Images& input = product_.sizes().sliding.input;
    const Images& output = product_.sizes().sliding.output;
    const std::vector<Panel>& panels = product_.sizes().panels;
    const Sink sink = epilogue_.sink(call);
    Tasks tasks(tasks_, workers_);
    tasks.start([&](size_t thread) {
      float* scratch = reinterpret_cast<float*>(call.scratch) + thread * thread_floats_;
      size_t current = SIZE_MAX;
      const float* band = nullptr;
      tasks.drain(thread, [&](size_t task) {
        const size_t number = task / panels.size();
        const size_t panel = task % panels.size();
        const size_t image = number / bands_;
        const Share rows(output.height, bands_, number % bands_);
        if (std::exchange(current, number) != number)
          band = product_.band(call.input<float>(image_) + image * input.image_floats(), rows, scratch);
        const float* weights = product_.weights(panel);
        if (gate_) {
          float* scaled = scratch + product_.scratch_floats();
          gemm::scale({weights, panels[panel].vectors},
                      {call.input<float>(*gate_) + image * input.stored_channels(), input.channels}, scaled);
          weights = scaled;
        }
        LoweredProduct::Part part{band,
                                  rows.size(),
                                  panel,
                                  weights,
                                  epilogue_.biases(),
                                  sink,
                                  output.block,
                                  output.offset(0, lanes_)};
        if (part_starts_.empty()) {
          part.sink = sink.at(output.offset(image, panels[panel].first_filter, rows.begin * output.width));
        } else {
          aim_at_own_output(part, call, image * output.pixels() + rows.begin);
        }
        product_.multiply(part, scratch);
      });
    });
  }

 private:
  void aim_at_own_output(LoweredProduct::Part& part, const KernelCall& call, size_t row) const {
    const Panel& panel = product_.sizes().panels[part.panel];
    const size_t width = part_starts_[panel.part + 1] - part_starts_[panel.part];
    const size_t column = panel.first_filter - part_starts_[panel.part];
    const size_t last = std::min(lanes_, width - column - (panel.vectors - 1) * lanes_);
    part.sink.data = call.output<float>(panel.part) + row * width + column;
    part.pixel_step = width;
    part.vector_step = lanes_;
    part.last = {last, last};
  }

  LoweredProduct product_;
  std::vector<size_t> part_starts_;
  size_t bands_;
  size_t tasks_;
  size_t image_;
  std::optional<size_t> gate_;
  size_t lanes_;
  size_t thread_floats_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_implicit_gemm(const Node& node, Layout region, Workers workers) {
  const auto problem = lowerable(node, region);
  if (!problem) return std::nullopt;
  const Bands bands(*problem, {workers});
  LayoutOffer offer = problem->offer(
      node, region, microseconds(bands.work() += problem->common_work(), bands.tasks(), workers.threads()));
  if (problem->input.block == 1) offer.inputs[0] = Layout::Plain;
  return offer;
}

KernelPtr lower_implicit_gemm(const Node& node, Schedule schedule) {
  return lower_whole(*lowerable(node, node.output()->type().layout()), schedule);
}

}  // namespace

const Algorithm kLowering{"lowering", offer_implicit_gemm, lower_implicit_gemm};

KernelPtr lower_whole(const Convolution& convolution, Schedule schedule) {
  KernelPtr kernel =
      std::make_unique<LoweredKernel>(convolution, Bands(convolution, schedule), schedule.workers);
  if (!convolution.mixes_groups()) return kernel;
  // Zero times an infinity of another group would be NaN.
  return guard_finite(std::move(kernel), {{0, convolution.input.count * convolution.input.image_floats()}},
                      lower_plain(convolution, schedule.workers), schedule.workers);
}

size_t lowered_scratch_bytes(const Convolution& convolution, Schedule schedule) {
  const Bands bands(convolution, schedule);
  return Tasks::threads_for(bands.tasks(), schedule.workers) *
         (bands.staged_floats() + bands.carried_floats()) * sizeof(float);
}

KernelPtr lower_in_parts(const Convolution& product, Schedule schedule) {
  return std::make_unique<LoweredKernel>(product, Bands(product, schedule), schedule.workers);
}

KernelPtr lower_gated(const Convolution& convolution, size_t image, size_t gate, Schedule schedule) {
  return std::make_unique<LoweredKernel>(convolution, Bands(convolution, schedule), schedule.workers, image,
                                         gate);
}

}  // namespace graphopt::cpu
