#include "cpu/convolution/winograd_filters.h"

#include <algorithm>

#include "support/format.h"
#include "support/memory.h"

namespace graphopt::cpu::winograd {
namespace {

/// One phase and channel of a strip's filters as [y][x][filter], with zeros where they have no tap.
void gather_taps(const Convolution& convolution, const Tiling& tiling, const float* weights,
                 size_t first_filter, size_t channel, size_t phase, std::span<float> taps) {
  const size_t kernel = convolution.down.kernel;
  const size_t stride = tiling.stride();
  const size_t side = tiling.taps();
  const size_t width = taps.size() / (side * side);
  const size_t group = channel / convolution.group_channels();
  const size_t first = std::max(first_filter, group * convolution.group_filters());
  const size_t end = std::min(first_filter + width, (group + 1) * convolution.group_filters());
  const float* start = weights + *convolution.taps_of(first, channel);
  std::ranges::fill(taps, 0);
  for (size_t y = 0, row = phase / stride; row < kernel; ++y, row += stride) {
    for (size_t x = 0, column = phase % stride; column < kernel; ++x, column += stride) {
      float* to = &taps[(y * side + x) * width + first - first_filter];
      for (size_t i = 0; i < end - first; ++i)
        to[i] = start[i * convolution.weight_steps.filter + row * kernel + column];
    }
  }
}

void transform_strip(const Convolution& convolution, const Tiling& tiling, const Strip& strip,
                     const float* weights, float* packed) {
  const std::vector<PointKind> kinds = kinds_of_points(tiling);
  const ChannelRange channels = strip.first.channels;
  const size_t width = strip.first.vectors * machine().lanes;
  std::vector<float> taps(tiling.taps() * tiling.taps() * width);
  std::vector<float*> points(tiling.points());
  for (size_t panel = 0; panel < strip.panels; ++panel) {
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
        gather_taps(convolution, tiling, weights, strip.first.first_filter + panel * width,
                    channels.first + i, phase, taps);
        transform_filters(tiling, {taps.data(), width}, points.data(), i * width);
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
  const size_t most_vectors = std::min(depth / 4, kMostFilters) / machine().lanes;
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
  const size_t per_vector = products_per_tile(kinds_of_points(tiling)) * machine().lanes;
  for (const Strip& strip : strips)
    starts_.push_back(starts_.back() + strip.vectors() * strip.first.channels.count * per_vector);

  // The transform rounds, so the original cannot be rebuilt from this form.
  const std::string key = convolution.key_for(text("winograd:{}:{}", tiling.side, tiling.stride()));
  bytes_ = convolution.weights->packed(key, [&](const Tensor& plain) {
    const size_t size = starts_.back() * sizeof(float);
    const std::shared_ptr<std::byte> bytes = allocate_lasting_bytes(size);
    workers.run(strips.size(), [&](size_t i) {
      transform_strip(convolution, tiling, strips[i], plain.data<float>(),
                      reinterpret_cast<float*>(bytes.get()) + starts_[i]);
    });
    return ir::PackedForm{bytes, size};
  });
}

}  // namespace graphopt::cpu::winograd
