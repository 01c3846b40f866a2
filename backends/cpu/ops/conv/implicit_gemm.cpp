#include "cpu/ops/conv/implicit_gemm.h"

#include <algorithm>
#include <mutex>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/finite_guard.h"
#include "cpu/ops/common/task_division.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/ops/conv/naive.h"
#include "platform/memory.h"

// Convolution and GEMM with constant weights as an implicit GEMM (im2col): its cost and its tasks. Options
// and reports call this algorithm "lowering".

namespace graphopt::cpu {
namespace {

/// A task is one band of one image times one panel.
struct Bands {
  Bands(const Sliding& sizes, const GemmPanels& panels, double block_scale, size_t threads)
      : sliding(with_most_rows(sizes)), granule(threads > kFewThreads ? 1 : sliding.output.width) {
    constexpr double kFewestPixels = 64;
    constexpr size_t kPixelsPerPanelFetched = 6;  // They take as long to multiply as it does to arrive.
    const auto& [input, output, down, across] = sliding;
    const double fitting =
        product_of(panels.slice_floats) / product_of(down.stride, input.width, input.stored_channels());
    const double rows = std::max({fitting, block_scale * kFewestPixels / product_of(output.width), 1.0});
    count = divide_up(output.height, static_cast<size_t>(rows));

    if (threads > kFewThreads) {
      count = Division{output.pixels(), count, output.count * panels.list.size(), kPixelsPerPanelFetched}
                  .balanced_parts(threads);
    } else if (output.count == 1 &&
               (panels.weight_floats < input.image_floats() || panels.list.size() < 2 * threads)) {
      // Each band reads all weights. So if those are larger than the image, threads split the panels instead.
      count = std::min(round_up(count, threads), output.height);
    }
    most_pixels = divide_up(output.pixels() / granule, count) * granule;
    height = std::min(divide_up(most_pixels + output.width - granule, output.width), output.height);
    tasks = output.count * count * panels.list.size();
  }

  Share pixels_of(size_t band) const {
    const Share share(sliding.output.pixels() / granule, count, band);
    return {share.begin * granule, share.end * granule};
  }

  Work work(const GemmPanels& panels) const {
    const size_t all = sliding.output.count * count;
    Work work{.dram_bytes = product_of(panels.weight_floats, sizeof(float))};
    for (const Panel& panel : panels.list)
      work.fma_cycles +=
          product_of(all) * gemm_fma_cycles(most_pixels, panel.vectors, panels.depth_of(panel));
    if (is_padded(sliding)) {
      work.fma_cycles +=
          4 * product_of(all, band_source(sliding, height).image_floats()) / product_of(panels.lanes);
    }
    if (panels.weight_floats > panels.slice_floats) work.llc_bytes = product_of(all - 1) * work.dram_bytes;
    return work;
  }

  Sliding sliding;
  size_t granule;  ///< A band begins at a multiple of so many pixels.
  size_t count;    ///< In each image.
  size_t most_pixels;
  size_t height;  ///< The most rows that a band touches.
  size_t tasks;
};

class ImplicitGemmKernel final : public target::Kernel {
 public:
  ImplicitGemmKernel(const Convolution& convolution, const KernelContext& context, Prepacking prepacking,
                     size_t image = 0, std::optional<size_t> gate = {})
      : gemm_(convolution, context.block_scale, context.workers.threads()),
        prepacking_(prepacking),
        image_(image),
        gate_(gate),
        block_scale_(context.block_scale),
        threads_(context.workers.threads()) {
    if (prepacking == Prepacking::Now) gemm_.prepack(context.workers);
    info_ = convolution.kernel_info(gemm_.kernel_name(gate ? "gate+lowering" : "lowering"));
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const std::optional<Sliding> sliding = gemm_.convolution().sliding_for(operands, image_);
    if (!sliding) return std::nullopt;
    if (gemm_.narrow() != nullptr && sliding->output.count * sliding->output.pixels() == 1)
      return bind_one_row(sliding->output);
    const Bands bands(*sliding, gemm_.panels(), block_scale_, threads_);
    ImplicitGemmBand tables(gemm_, bands.sliding, bands.height);
    const size_t scaled_floats =
        gate_ ? sliding->input.channels * gemm_.panels().widest : gemm_.room_floats(sliding->input.channels);
    Phase phase{bands.tasks, microseconds(gemm_.work(*sliding), 1, 1),
                (tables.scratch_floats() + scaled_floats) * sizeof(float)};
    phase.run = [this, bands, tables = std::move(tables)](const KernelCall& call, const Task& task) {
      run(bands, tables, call, task);
    };
    if (prepacking_ == Prepacking::OnFirstRun) {
      phase.begin = [this](const KernelCall& /*call*/) {
        const std::scoped_lock lock(prepacking_mutex_);
        gemm_.prepack(Workers());
        return true;
      };
    }
    return phase;
  }

 private:
  Phase bind_one_row(const Images& output) const {
    const size_t depth = gemm_.convolution().input.channels;
    const size_t panels = gemm_.panels().list.size();
    const double time = dram_microseconds(gemm_.narrow()->bytes(), 1);
    const size_t tasks = target::tasks_for(panels, time, static_cast<int>(threads_));
    const size_t padded = round_up(depth, narrow::kRun);
    return {tasks, time, padded * sizeof(float), [=, this](const KernelCall& call, const Task& task) {
              auto* row = task.scratch_as<float>();
              if (task.previous == Task::kNone)
                std::fill(std::copy_n(call.input<float>(0), depth, row), row + padded, 0.0F);
              const Share share(panels, tasks, task.index);
              for (size_t i = share.begin; i < share.end; ++i) {
                const Panel& own = gemm_.panels().list[i];
                const narrow::Panel weights = (*gemm_.narrow())[i];
                narrow::microkernels(weights.format)
                    .multiply_row(
                        weights, row, depth, gemm_.epilogue().biases() + own.first_filter,
                        gemm_.result_at(call, output, {0, 0, own.part, own.first_filter, own.vectors}));
              }
            }};
  }

  void run(const Bands& bands, const ImplicitGemmBand& tables, const KernelCall& call,
           const Task& task) const {
    const Images& input = bands.sliding.input;
    const Images& output = bands.sliding.output;
    const std::vector<Panel>& panels = gemm_.panels().list;
    const size_t number = task.index / panels.size();
    const size_t panel = task.index % panels.size();
    const size_t image = number / bands.count;
    const Share pixels = bands.pixels_of(number % bands.count);
    const Share rows(pixels.begin / output.width, divide_up(pixels.end, output.width));
    auto* scratch = task.scratch_as<float>();
    const float* band = tables.band(call.input<float>(image_) + image * input.image_floats(), rows, scratch,
                                    task.starts_run_of(panels.size()));
    float* scaled = scratch + tables.scratch_floats();
    const float* weights = gemm_.weights(panel, scaled);
    if (gate_) {
      gemm::scale({weights, panels[panel].vectors},
                  {call.input<float>(*gate_) + image * input.stored_channels(), input.channels}, scaled);
      weights = scaled;
    }
    const size_t above = rows.begin * output.width;
    const Panel& own = panels[panel];
    tables.multiply(
        tables.matrix(band, {pixels.begin - above, pixels.end - above}, panel), panel, weights,
        gemm_.result_at(call, output, {image, pixels.begin, own.part, own.first_filter, own.vectors}),
        scratch);
  }

  mutable ImplicitGemm gemm_;  // Only prepacking changes it.
  mutable std::mutex prepacking_mutex_;
  Prepacking prepacking_;
  size_t image_;
  std::optional<size_t> gate_;
  double block_scale_;
  size_t threads_;
};

std::optional<LayoutOffer> offer_implicit_gemm(const Node& node, Layout region,
                                               const KernelContext& context) {
  const auto problem = as_implicit_gemm(node, region);
  if (!problem) return std::nullopt;
  const size_t threads = context.workers.threads();
  const GemmPanels panels(*problem, context.block_scale, threads);
  const Bands bands(*problem, panels, context.block_scale, threads);
  LayoutOffer offer = problem->offer(
      node, region, microseconds(bands.work(panels) += problem->common_work(*problem), bands.tasks, threads));
  if (problem->input.block == 1) offer.inputs[0] = Layout::Plain;
  return offer;
}

KernelPtr make_implicit_gemm_kernel(const Node& node, const KernelContext& context) {
  return make_implicit_gemm(*as_implicit_gemm(node, node.output()->type().layout()), context);
}

}  // namespace

const KernelDef kImplicitGemm{.algorithm = "lowering",
                              .offer = offer_implicit_gemm,
                              .make = make_implicit_gemm_kernel,
                              .has_blocks = true,
                              .takes_free_sizes = true};

KernelPtr make_implicit_gemm(const Convolution& convolution, const KernelContext& context,
                             Prepacking prepacking) {
  KernelPtr kernel = std::make_unique<ImplicitGemmKernel>(convolution, context, prepacking);
  if (!convolution.mixes_groups()) return kernel;
  // Zero times an infinity of another group would be NaN.
  return guard_finite(std::move(kernel), {0}, make_naive_conv(convolution, context.workers), context.workers);
}

KernelPtr make_gated_implicit_gemm(const Convolution& convolution, size_t image, size_t gate,
                                   const KernelContext& context) {
  return std::make_unique<ImplicitGemmKernel>(convolution, context, Prepacking::Now, image, gate);
}

}  // namespace graphopt::cpu
