#include "cpu/ops/conv/winograd_filters.h"

#include <algorithm>

#include "base/format.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "platform/weight_memory.h"

namespace graphopt::cpu::winograd {
namespace {

/// A panel's filters as [channel][tap][filter], with zeros for the channels of other groups.
void gather_panel(const Convolution& convolution, const float* weights, size_t first_filter, size_t width,
                  ChannelRange channels, std::span<float> panel) {
  const size_t taps = convolution.taps();
  if (convolution.groups > 1 || first_filter + width > convolution.output.channels)
    std::ranges::fill(panel, 0);
  for (size_t channel = channels.first; channel < channels.end(); channel += convolution.group_channels()) {
    const size_t group = channel / convolution.group_channels();
    const size_t first = std::max(first_filter, group * convolution.group_filters());
    const size_t end = std::min(first_filter + width, (group + 1) * convolution.group_filters());
    if (first >= end) continue;
    copy_matrix({weights + *convolution.taps_of(first, channel), 1,
                 static_cast<int64_t>(convolution.weight_steps.filter)},
                {&panel[(channel - channels.first) * taps * width + first - first_filter],
                 static_cast<int64_t>(width), 1},
                convolution.group_channels() * taps, end - first);
  }
}

/// One phase of one channel's taps as [y][x][filter], with zeros where the phase is shorter than the longest.
const float* phase_of(const Tiling& tiling, const float* all, size_t phase, std::span<float> taps) {
  const size_t kernel = tiling.sliding.down.kernel;
  const size_t stride = tiling.stride();
  if (stride == 1) return all;
  const size_t side = tiling.taps();
  const size_t width = taps.size() / (side * side);
  std::ranges::fill(taps, 0);
  for (size_t y = 0, row = phase / stride; row < kernel; ++y, row += stride) {
    for (size_t x = 0, column = phase % stride; column < kernel; ++x, column += stride)
      std::copy_n(all + (row * kernel + column) * width, width, &taps[(y * side + x) * width]);
  }
  return taps.data();
}

void transform_strip(const Convolution& convolution, const Tiling& tiling, const Strip& strip,
                     const float* weights, float* packed) {
  const std::vector<PointKind> kinds = kinds_of_points(tiling);
  const ChannelRange channels = strip.first.channels;
  const size_t width = strip.first.vectors * processor().lanes;
  std::vector<float> taps(tiling.taps() * tiling.taps() * width);
  std::vector<float*> points(tiling.points());
  std::vector<float> gathered(channels.count * convolution.taps() * width);
  for (size_t panel = 0; panel < strip.panels; ++panel) {
    gather_panel(convolution, weights, strip.first.first_filter + panel * width, width, channels, gathered);
    for (size_t phase = 0; phase < tiling.phases(); ++phase) {
      float* next = packed;
      for (const PointKind& kind : kinds) {
        const size_t place = std::ranges::find(kind.phases, phase) - kind.phases.begin();
        const size_t phases = kind.phases.size();
        for (size_t point = kind.first; point < kind.first + kind.count; ++point) {
          points[point] = place < phases ? next + (panel * phases + place) * channels.count * width : nullptr;
          next += strip.panels * phases * channels.count * width;
        }
      }
      for (size_t i = 0; i < channels.count; ++i) {
        const float* all = &gathered[i * convolution.taps() * width];
        transform_filters(tiling, {phase_of(tiling, all, phase, taps), width}, points.data(), i * width);
      }
    }
  }
}

}  // namespace

std::vector<PointKind> kinds_of_points(const Tiling& tiling) {
  const size_t stride = tiling.stride();
  const size_t longest =
      tiling.sliding.down.kernel - (tiling.taps() - 1) * stride;  // Phases, along one axis.
  const auto phases_within = [&](size_t down, size_t across) {
    std::vector<size_t> phases;
    for (size_t phase = 0; phase < tiling.phases(); ++phase) {
      if (phase / stride < down && phase % stride < across) phases.push_back(phase);
    }
    return phases;
  };
  if (longest == stride) return {{0, tiling.points(), phases_within(stride, stride)}};
  const size_t finite = tiling.span() - 1;
  return {{0, finite * finite, phases_within(stride, stride)},
          {finite * finite, finite, phases_within(stride, longest)},
          {finite * (finite + 1), finite, phases_within(longest, stride)},
          {finite * (finite + 2), 1, phases_within(longest, longest)}};
}

size_t products_per_tile(const std::vector<PointKind>& kinds) {
  size_t products = 0;
  for (const PointKind& kind : kinds) products += kind.count * kind.phases.size();
  return products;
}

std::vector<Strip> cut_into_strips(const Convolution& convolution) {
  // A strip's sums take cache from the inputs, so they are kept to a fraction of those.
  constexpr size_t kMostFilters = 64;
  const size_t depth = convolution.group_channels() * convolution.down.stride * convolution.across.stride;
  const size_t most_vectors = std::min(depth / 4, kMostFilters) / processor().lanes;
  std::vector<Strip> strips;
  for (const Panel& panel : cut_into_panels(convolution)) {
    Strip* last = strips.empty() ? nullptr : &strips.back();
    if (last != nullptr && last->first.vectors == panel.vectors && last->first.channels == panel.channels &&
        last->vectors() + panel.vectors <= most_vectors) {
      ++last->panels;
    } else {
      strips.push_back({panel});
    }
  }
  return strips;
}

Filters::Filters(const Convolution& convolution, const Tiling& tiling, const std::vector<Strip>& strips,
                 Workers workers) {
  const size_t per_vector = products_per_tile(kinds_of_points(tiling)) * processor().lanes;
  for (const Strip& strip : strips)
    starts_.push_back(starts_.back() + strip.vectors() * strip.first.channels.count * per_vector);

  // The transform rounds, so the original weights cannot be rebuilt.
  const std::string key = convolution.key_for(text("winograd:{}:{}", tiling.side, tiling.stride()));
  bytes_ = convolution.weights->prepacked(key, [&](const Tensor& plain) {
    const size_t size = starts_.back() * sizeof(float);
    const std::shared_ptr<std::byte> bytes = allocate_weight_bytes(size);
    // Neighbours stay on one thread, or two would each clear the huge page that they share.
    workers.split(strips.size(), 1, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        transform_strip(convolution, tiling, strips[i], plain.data<float>(),
                        reinterpret_cast<float*>(bytes.get()) + starts_[i]);
      }
    });
    return ir::PrepackedWeight{bytes, size};
  });
}

}  // namespace graphopt::cpu::winograd
