#include <algorithm>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/image/sampled_images.h"
#include "cpu/select/cost_model.h"
#include "ops/common/axes.h"
#include "ops/image/detection.h"

// RoiAlign and MaxRoiPool. The taps of a region's bins are the product of a list for each axis. All regions
// are pooled for one group of channels before the next, so that the group stays in cache.

namespace graphopt::cpu {
namespace {

/// Lists the taps of a region's bins along one axis.
template <class T>
struct BinAxis {
  size_t bins;
  size_t size;
  size_t step;  ///< From pixel to pixel, in floats.

  /// Fixed samples have two taps each. Adaptive ones are over half a pixel apart, or one to a bin.
  size_t most_taps(int64_t sampling_ratio) const {
    return sampling_ratio > 0 ? 2 * bins * sampling_ratio : 6 * (bins + size);
  }

  /// Returns the samples in a bin.
  int64_t list(const ops::RoiAlign& op, float from, float to, sampling::Bin<T>* listed,
               sampling::AxisTap<T>* taps) const {
    constexpr std::ptrdiff_t kSharedTaps = 2;  // With the sample before.
    const bool merges = op.mode == ops::RoiAlign::Mode::Average;
    const ops::RoiAlign::Samples<float> samples(op, from, to, static_cast<int64_t>(bins));
    for (size_t bin = 0; bin < bins; ++bin) {
      sampling::AxisTap<T>* const first = taps;
      bool reads_zeros = samples.per_bin == 0;
      for (int64_t sample = 0; sample < samples.per_bin; ++sample) {
        const auto pair = samples.taps(bin, sample, size);
        reads_zeros |= !pair;
        if (!pair) continue;
        for (const auto& [pixel, weight] : *pair) {
          // A weight of 0 stays apart, as it turns an infinity into NaN.
          const sampling::AxisTap<T> tap{pixel * step, static_cast<T>(weight)};
          auto* same = merges && weight != 0 ? taps - std::min(taps - first, kSharedTaps) : taps;
          while (same != taps && (same->offset != tap.offset || same->weight == 0)) ++same;
          if (same != taps) {
            same->weight += tap.weight;
          } else {
            *taps++ = tap;
          }
        }
      }
      listed[bin] = {{first, taps}, reads_zeros};
    }
    return samples.per_bin;
  }

  void list(const ops::MaxRoiPool& op, float from, float to, sampling::Bin<T>* listed,
            sampling::AxisTap<T>* taps) const {
    for (size_t bin = 0; bin < bins; ++bin) {
      sampling::AxisTap<T>* const first = taps;
      const auto [begin, end] = op.bin(from, to, bin, bins, size);
      for (int64_t pixel = begin; pixel < end; ++pixel) *taps++ = {pixel * step, 1};
      listed[bin] = {{first, taps}, taps == first};
    }
  }
};

template <class T>
class RoiPooling {
 public:
  explicit RoiPooling(const Operands& operands)
      : align_(operands.node().op().as<ops::RoiAlign>()),
        max_(operands.node().op().as<ops::MaxRoiPool>()),
        has_long_indices_(align_ != nullptr && operands.input(2).element() == ElementType::Int64),
        images_(operands, expected_reads(operands)) {
    const ir::Dims& image = operands.input(0).dims();
    const ir::Dims& result = operands.output().dims();
    const auto size = [](const ir::Dim& dim) { return static_cast<size_t>(dim.value()); };
    across_ = {size(result[3]), size(image[3]), images_.source().block};
    down_ = {size(result[2]), size(image[2]), across_.size * across_.step};
  }

  BoundKernel bind(int threads) const {
    const size_t items = images_.groups() * images_.output().count;
    const size_t tasks = target::tasks_for(items, images_.microseconds(), threads);
    return images_.before(
        {.tasks = tasks,
         .microseconds = images_.microseconds(),
         .thread_scratch_bytes = tile_bytes() + (down_.bins + across_.bins) * sizeof(sampling::Bin<T>) +
                                 (most_taps(down_) + most_taps(across_)) * sizeof(sampling::AxisTap<T>),
         .run =
             [*this, items, tasks](const KernelCall& call, const Task& task) {
               const Share share(items, tasks, task.index);
               const size_t regions = images_.output().count;
               for (size_t i = share.begin; i < share.end; ++i)
                 pool(call, i % regions, images_.group(i / regions), task.scratch);
             }},
        threads);
  }

 private:
  /// Where the regions decide, each is taken to span a quarter of the image's side.
  double expected_reads(const Operands& operands) const {
    const ir::Dims& result = operands.output().dims();
    const auto along = [&](size_t axis) {
      const int64_t bins = result[axis].value();
      return sampling_ratio() > 0 ? 2 * bins * sampling_ratio()
                                  : 2 * bins + operands.input(0).dims()[axis].value() / 4;
    };
    return product_of(result[0].value(), along(2), along(3));
  }

  int64_t sampling_ratio() const { return align_ != nullptr ? align_->sampling_ratio : 0; }
  size_t most_taps(const BinAxis<T>& axis) const { return axis.most_taps(sampling_ratio()); }
  size_t tile_bytes() const { return SampledImages::tile_bytes(images_.output().pixels()); }

  void pool(const KernelCall& call, size_t number, ChannelRange channels, std::byte* scratch) const {
    auto* rows = reinterpret_cast<sampling::Bin<T>*>(scratch + tile_bytes());
    sampling::Bin<T>* columns = rows + down_.bins;
    auto* row_taps = reinterpret_cast<sampling::AxisTap<T>*>(columns + across_.bins);
    sampling::AxisTap<T>* column_taps = row_taps + most_taps(down_);
    sampling::Region<T> region{{rows, down_.bins}, {columns, across_.bins}, true, 1};
    const Images& source = images_.source();
    size_t image = 0;
    if (align_ != nullptr) {
      const float* box = call.input<float>(1) + 4 * number;
      int64_t samples = across_.list(*align_, box[0], box[2], columns, column_taps);
      samples *= down_.list(*align_, box[1], box[3], rows, row_taps);
      region.takes_maximum = align_->mode == ops::RoiAlign::Mode::Max;
      region.divisor = static_cast<T>(std::max<int64_t>(samples, 1));
      image = ops::resolve_index(
          has_long_indices_ ? call.input<int64_t>(2)[number] : call.input<int32_t>(2)[number], source.count);
    } else {
      const float* box = call.input<float>(1) + 5 * number;
      image = ops::MaxRoiPool::image_of(box[0], source.count);
      down_.list(*max_, box[2], box[4], rows, row_taps);
      across_.list(*max_, box[1], box[3], columns, column_taps);
    }
    const auto channel_step = static_cast<int32_t>(images_.is_planar() ? source.pixels() : 1);
    images_.produce(call, {image, number, 0, images_.output().pixels()}, channels,
                    reinterpret_cast<float*>(scratch), [&](const sampling::Channels& run) {
                      sampling::microkernels<T>().pool_region(region, run, channel_step);
                    });
  }

  const ops::RoiAlign* align_;  // One of these two is null.
  const ops::MaxRoiPool* max_;
  bool has_long_indices_;
  SampledImages images_;
  BinAxis<T> down_;
  BinAxis<T> across_;
};

/// Whether 32-bit offsets reach across a vector of planes.
bool can_gather_planes(const ir::Type& image) {
  const ir::Dim pixels = image.dims()[2] * image.dims()[3];
  return !pixels.is_static() || pixels.value() <= INT32_MAX / static_cast<int64_t>(kLineFloats);
}

class RoiPoolingKernel final : public target::Kernel {
 public:
  RoiPoolingKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "vector:roi_pooling";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    if (operands.input(0).is_empty() || operands.output().is_empty() || !can_gather_planes(operands.input(0)))
      return std::nullopt;
    return operands.node().exactness == ir::Exactness::Full ? RoiPooling<double>(operands).bind(threads_)
                                                            : RoiPooling<float>(operands).bind(threads_);
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_roi_pooling(const Node& node, Layout region,
                                             const KernelContext& /*context*/) {
  const bool fits =
      node.op().is<ops::RoiAlign, ops::MaxRoiPool>() && can_gather_planes(node.input(0)->type());
  return fits ? offer_sampling(node, region) : std::nullopt;
}

}  // namespace

const KernelDef kRoiPooling{
    .offer = offer_roi_pooling, .make = construct<RoiPoolingKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
