#include <algorithm>

#include "base/rounding.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/image/sampled_images.h"
#include "cpu/select/cost_model.h"
#include "ops/image/sampling.h"

// GridSample. A task finds the taps of a chunk of points, and then applies them to each channel.

namespace graphopt::cpu {
namespace {

/// Whether pixels can be counted, and mirrored, in 32 bits.
bool has_countable_pixels(const ir::Type& image) {
  const ir::Dim pixels = product(image.dims().begin() + 2, image.dims().end());
  return !pixels.is_static() || pixels.value() < INT32_MAX / 2;
}

sampling::Grid grid_of(const Operands& operands) {
  using Outside = sampling::Grid::Outside;
  const auto [mode, outside, align_corners] = operands.node().op().as<ops::GridSample>()->sampler;
  const ir::Dims& dims = operands.input(0).dims();
  sampling::Grid grid{.axes = dims.size() - 2,
                      .taps_per_axis = mode == ops::Resize::Mode::Nearest  ? 1U
                                       : mode == ops::Resize::Mode::Linear ? 2U
                                                                           : 4U,
                      .outside = outside == ops::Sampler::Outside::Zeros    ? Outside::Zeros
                                 : outside == ops::Sampler::Outside::Border ? Outside::Border
                                                                            : Outside::Reflection,
                      .align_corners = align_corners};
  for (size_t axis = 0; axis < grid.axes; ++axis)
    grid.sizes[axis] = static_cast<int32_t>(dims[axis + 2].value());
  return grid;
}

size_t taps_of(const sampling::Grid& grid) {
  size_t taps = 1;
  for (size_t axis = 0; axis < grid.axes; ++axis) taps *= grid.taps_per_axis;
  return taps;
}

template <class T>
class GridSampling {
 public:
  explicit GridSampling(const Operands& operands)
      : grid_(grid_of(operands)),
        taps_(taps_of(grid_)),
        reads_(product_of(operands.input(1).byte_size() / sizeof(float) / grid_.axes, taps_)),
        images_(operands, reads_) {
    // Planes are read one after another, so each is worth many points. A group's results must stay in cache.
    constexpr size_t kTableTaps = 8192;
    constexpr size_t kTilePoints = 256;
    const size_t points = images_.output().pixels();
    const size_t most =
        images_.is_planar() && images_.source().channels > 2 ? kTableTaps / taps_ : kTilePoints;
    room_ = round_up(divide_up(points, divide_up(points, most)), sampling::kPointBatch);
    chunks_ = divide_up(points, room_);
  }

  BoundKernel bind(int threads) const {
    constexpr double kLocatedTapsPerMicrosecond = 1000;
    const double microseconds = images_.microseconds() + reads_ / kLocatedTapsPerMicrosecond;
    const size_t items = images_.output().count * chunks_ * images_.groups();
    const size_t tasks = target::tasks_for(items, microseconds, threads);
    return images_.before(
        {.tasks = tasks,
         .microseconds = microseconds,
         .thread_scratch_bytes = taps_ * room_ * (sizeof(T) + sizeof(int32_t)) +
                                 (images_.is_planar() ? 0 : SampledImages::tile_bytes(room_)),
         .run = [*this, items, tasks](
                    const KernelCall& call,
                    const Task& task) { run(call, Share(items, tasks, task.index), task.scratch_as<T>()); }},
        threads);
  }

 private:
  void run(const KernelCall& call, Share items, T* weights) const {
    const sampling::Microkernels<T> microkernels = sampling::microkernels<T>();
    const Images& output = images_.output();
    const size_t groups = images_.groups();
    auto* pixels = reinterpret_cast<int32_t*>(weights + taps_ * room_);
    auto* tile = reinterpret_cast<float*>(pixels + taps_ * room_);
    for (size_t item = items.begin; item < items.end; ++item) {
      const size_t image = item / groups / chunks_;
      const size_t first = item / groups % chunks_ * room_;
      const sampling::PointTaps<T> table{pixels, weights, taps_, room_,
                                         std::min(room_, output.pixels() - first)};
      if (item == items.begin || item % groups == 0)
        microkernels.locate(grid_, call.input<float>(1) + (image * output.pixels() + first) * grid_.axes,
                            table);
      const ChannelRange channels = images_.group(item % groups);
      if (images_.is_planar()) {
        for (size_t channel = channels.first; channel < channels.end(); ++channel) {
          microkernels.sample_plane(table, images_.plane(call, image, channel),
                                    call.output<float>() + output.offset(image, channel, first));
        }
      } else {
        images_.produce(call, {image, image, first, table.points}, channels, tile,
                        [&](const sampling::Channels& run) { microkernels.sample_channels(table, run); });
      }
    }
  }

  sampling::Grid grid_;
  size_t taps_;
  double reads_;
  SampledImages images_;
  size_t room_;  // For the points of a chunk.
  size_t chunks_;
};

class GridSampleKernel final : public target::Kernel {
 public:
  GridSampleKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "vector:grid_sample";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    if (operands.input(0).is_empty() || operands.output().is_empty() ||
        !has_countable_pixels(operands.input(0)))
      return std::nullopt;
    return operands.node().exactness == ir::Exactness::Full ? GridSampling<double>(operands).bind(threads_)
                                                            : GridSampling<float>(operands).bind(threads_);
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_grid_sample(const Node& node, Layout region,
                                             const KernelContext& /*context*/) {
  const ir::Type& image = node.input(0)->type();
  const bool fits = node.op().is<ops::GridSample>() && image.rank() <= sampling::kMostAxes + 2 &&
                    has_countable_pixels(image);
  return fits ? offer_sampling(node, region) : std::nullopt;
}

}  // namespace

const KernelDef kGridSample{
    .offer = offer_grid_sample, .make = construct<GridSampleKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
