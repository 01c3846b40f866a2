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
  if (tiling.phases() == 1) return all;
  const Axis& down = tiling.down;
  const Axis& across = tiling.across;
  const size_t width = taps.size() / (down.taps * across.taps);
  std::ranges::fill(taps, 0);
  for (size_t y = 0; y < down.taps; ++y) {
    const size_t row = down.first_tap(phase / across.phases) + y * down.stride;
    for (size_t x = 0; x < across.taps; ++x) {
      const size_t column = across.first_tap(phase % across.phases) + x * across.stride;
      if (row < down.kernel && column < across.kernel)
        std::copy_n(all + (row * across.kernel + column) * width, width,
                    &taps[(y * across.taps + x) * width]);
    }
  }
  return taps.data();
}

void transform_strip(const Convolution& convolution, const Tiling& tiling, const Strip& strip,
                     const float* weights, float* packed) {
  const std::vector<PointKind> kinds = kinds_of_points(tiling);
  const ChannelRange channels = strip.first.channels;
  const size_t width = strip.first.vectors * processor().lanes;
  std::vector<float> taps(tiling.down.taps * tiling.across.taps * width);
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
  const auto phases_at = [&](bool is_infinite_down, bool is_infinite_across) {
    std::vector<size_t> phases;
    for (size_t phase = 0; phase < tiling.phases(); ++phase) {
      if ((!is_infinite_down || tiling.down.has_all_taps(phase / tiling.across.phases)) &&
          (!is_infinite_across || tiling.across.has_all_taps(phase % tiling.across.phases)))
        phases.push_back(phase);
    }
    return phases;
  };
  const std::vector<size_t> all = phases_at(false, false);
  const std::vector<size_t> longest = phases_at(true, true);
  if (longest == all) return {{0, tiling.points(), all}};
  const size_t finite = tiling.along().span() - 1;
  if (tiling.is_line()) return {{0, finite, all}, {finite, 1, longest}};
  return {{0, finite * finite, all},
          {finite * finite, finite, phases_at(false, true)},
          {finite * (finite + 1), finite, phases_at(true, false)},
          {finite * (finite + 2), 1, longest}};
}

size_t products_per_tile(const std::vector<PointKind>& kinds) {
  size_t products = 0;
  for (const PointKind& kind : kinds) products += kind.count * kind.phases.size();
  return products;
}

std::vector<Strip> cut_into_strips(const Convolution& convolution, const Tiling& tiling) {
  // A strip's sums take cache from the inputs, so they are kept to a fraction of those.
  constexpr size_t kMostFilters = 64;
  const size_t depth = convolution.group_channels() * tiling.phases();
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
  const std::string key =
      convolution.key_for(text("winograd:{}:{}", tiling.along().side, tiling.along().stride));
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
