#pragma once

#include <algorithm>

#include "cpu/microkernels/reduction/normalize.h"
#include "cpu/ops/reduction/row_groups.h"

namespace graphopt::cpu {

/// The numbers of a Rescaling for `count` channels, which may be those of several images.
template <class T>
struct ChannelCoefficients {
  ChannelCoefficients(std::byte* memory, size_t channels, bool divides = false)
      : count(channels),
        centres(reinterpret_cast<T*>(memory)),
        scales(centres + count),
        shifts(scales + count),
        divisors(divides ? shifts + count : nullptr) {}

  static size_t bytes_for(size_t channels) { return 4 * channels * sizeof(T); }

  size_t count;
  T* centres;
  T* scales;
  T* shifts;
  T* divisors;  ///< May be null.
};

/// Images in any layout, as planes [pixels, block]. A plain tensor has blocks of one channel, and a
/// channels-last tensor has one plane for each image.
struct ChannelPlanes {
  explicit ChannelPlanes(const ir::Type& type) {
    const ops::AxisSplit split = split_around(logical_extents(type), 1, 1);
    images = split.outer;
    channels = split.length;
    pixels = split.inner;
    block = type.layout() == Layout::ChannelsLast ? channels : block_size(type.layout());
  }

  size_t elements() const { return images * channels * pixels; }

  /// Computes the elements from `position` to `end`, which are multiples of the block.
  template <class T>
  void rescale(const T* x, const ChannelCoefficients<T>& all, size_t position, size_t end, T* y) const {
    const size_t plane = pixels * block;
    while (position < end) {
      const size_t channel = position / plane * block % all.count;
      const size_t rest = std::min(end - position, plane - position % plane);
      RowSpan rows{rest / block, block, 1};
      if (block == 1)
        rows = {rest < plane ? 1 : std::min((end - position) / plane, all.count - channel), rest, 1};
      const auto read = [&](const T* first) {
        if (first == nullptr) return Coefficients<T>{};
        return block == 1 ? Coefficients<T>{first + channel, 1, 0} : Coefficients<T>{first + channel, 0, 1};
      };
      rescale_rows(x + position, rows,
                   {read(all.centres), read(all.scales), read(all.shifts), read(all.divisors)}, y + position);
      position += rows.count * rows.length;
    }
  }

  size_t images;
  size_t channels;
  size_t pixels;
  size_t block;
};

}  // namespace graphopt::cpu
