#include "cpu/microkernels/f32/sampling.h"

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/sampling.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/vector_group-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using sampling::Channels;
using sampling::Grid;
using sampling::kPointBatch;
using sampling::PointTaps;

using Places = float[sampling::kMostAxes][kPointBatch];

/// Gives each coordinate of a batch of points its own row.
void separate_coordinates(const float* from, size_t axes, Places& to) {
  constexpr hn::ScalableTag<float> kTag;
  if (axes == 1) return hwy::CopyBytes(from, to[0], sizeof(to[0]));
  for (size_t i = 0; i < kPointBatch; i += hn::Lanes(kTag)) {
    auto x = hn::Zero(kTag);
    auto y = x;
    auto z = x;
    axes == 2 ? hn::LoadInterleaved2(kTag, from + 2 * i, x, y)
              : hn::LoadInterleaved3(kTag, from + 3 * i, x, y, z);
    hn::StoreU(x, kTag, to[0] + i);
    hn::StoreU(y, kTag, to[1] + i);
    hn::StoreU(z, kTag, to[2] + i);
  }
}

/// Where a batch of points lies on one axis: between a pixel and the next, at these distances from them.
template <class T>
struct Cells {
  int32_t pixels[kPointBatch];
  T past[kPointBatch];
  T before[kPointBatch];
};

/// In double, since a float has few digits left for the fraction on a large image.
template <class T>
void find_cells(const Grid grid, int32_t size, const float* places, Cells<T>& cells) {
  constexpr double kFarthest = 0x1p50;
  constexpr hn::ScalableTag<double> kWide;
  constexpr hn::Rebind<float, hn::ScalableTag<double>> kNarrow;
  constexpr hn::Rebind<int32_t, hn::ScalableTag<double>> kWhole;
  const auto wide = [&](double value) HWY_ATTR { return hn::Set(kWide, value); };
  const auto narrow = [&](double value) HWY_ATTR { return hn::Set(kNarrow, static_cast<float>(value)); };
  const double last = size - 1;
  const double margin = grid.align_corners ? 0 : 0.5;
  const double span = last + 2 * margin;
  const bool is_nearest = grid.taps_per_axis == 1;
  const bool reflects = grid.outside == Grid::Outside::Reflection && span > 0;
  // Further out no tap changes. A cubic filter folds each of its pixels instead of the point.
  const double slack = grid.outside == Grid::Outside::Zeros || grid.taps_per_axis == 4 ? 3 : 0;

  for (size_t i = 0; i < kPointBatch; i += hn::Lanes(kWide)) {
    const auto place = hn::LoadU(kNarrow, places + i);
    // The frameworks' precision decides between two pixels that are equally near.
    const auto given =
        is_nearest
            ? hn::PromoteTo(kWide, hn::Sub(unfused_product(hn::Add(place, narrow(1)), narrow(span / 2)),
                                           narrow(margin)))
            : hn::MulSub(hn::Add(hn::PromoteTo(kWide, place), wide(1)), wide(span / 2), wide(margin));
    const auto is_nan = hn::IsNaN(given);
    auto at = hn::IfThenZeroElse(is_nan, given);
    if (reflects) {
      at = hn::Add(hn::Clamp(at, wide(-kFarthest), wide(kFarthest)), wide(margin));
      at = hn::NegMulAdd(hn::Round(hn::Div(at, wide(2 * span))), wide(2 * span), at);
      at = hn::Sub(hn::Abs(at), wide(margin));
    }
    at = hn::Clamp(at, wide(-slack), wide(last + slack));
    if (is_nearest) at = hn::Round(at);
    const auto pixel = hn::Floor(at);
    const auto past = hn::Or(hn::Sub(at, pixel), hn::VecFromMask(kWide, is_nan));
    hn::StoreU(hn::DemoteInRangeTo(kWhole, pixel), kWhole, cells.pixels + i);
    store_converted(past, kWide, cells.past + i);
    store_converted(hn::Sub(wide(1), past), kWide, cells.before + i);
  }
}

/// The weight of one of kTaps pixels, for a point between the two in the middle.
template <size_t kTaps, class V>
HWY_INLINE V tap_weight(size_t tap, V past, V before) {
  constexpr float kCubic = -0.75F;
  const auto constant = [](float value) HWY_ATTR { return hn::Set(hn::DFromV<V>(), value); };
  const V near = 2 * tap < kTaps ? past : before;
  const V far = 2 * tap < kTaps ? before : past;
  if (kTaps <= 2) return far;
  if (tap == 0 || tap == 3) return hn::Mul(hn::Mul(constant(kCubic), near), hn::Mul(far, far));
  return hn::Mul(far, hn::MulAdd(near, hn::NegMulAdd(constant(kCubic + 2), near, constant(1)), constant(1)));
}

/// Replaces each of a batch's `outer` taps by kTaps, for one more axis.
template <size_t kTaps, class T>
HWY_FLATTEN void refine(const Grid grid, int32_t size, const Cells<T>& cells, size_t outer,
                        const PointTaps<T> table) {
  constexpr hn::ScalableTag<T> kReal;
  constexpr hn::Rebind<float, hn::ScalableTag<T>> kFloat;
  constexpr hn::Rebind<int32_t, hn::ScalableTag<T>> kWhole;
  const auto whole = [&](int32_t value) HWY_ATTR { return hn::Set(kWhole, value); };
  const int32_t mirror = grid.align_corners ? 0 : 1;

  for (size_t i = 0; i < kPointBatch; i += hn::Lanes(kReal)) {
    const auto past = hn::LoadU(kReal, cells.past + i);
    const auto before = hn::LoadU(kReal, cells.before + i);
    const auto is_nan = hn::RebindMask(kWhole, hn::IsNaN(to_precision(kFloat, past)));
    for (size_t from = outer; from-- > 0;) {
      const auto outer_pixel = hn::LoadU(kWhole, table.pixels + from * table.room + i);
      const auto outer_weight = hn::LoadU(kReal, table.weights + from * table.room + i);
      const auto row = hn::Mul(outer_pixel, whole(size));
      HWY_UNROLL(4)
      for (size_t tap = 0; tap < kTaps; ++tap) {
        auto pixel = hn::Add(hn::LoadU(kWhole, cells.pixels + i),
                             whole(static_cast<int32_t>(tap) - (kTaps == 4 ? 1 : 0)));
        if (kTaps == 4 && grid.outside == Grid::Outside::Reflection) {
          pixel = hn::Max(pixel, hn::Sub(whole(-mirror), pixel));
          pixel = hn::Min(pixel, hn::Sub(whole(2 * (size - 1) + mirror), pixel));
        }
        if (kTaps == 4 && grid.outside != Grid::Outside::Zeros)
          pixel = hn::Clamp(pixel, whole(0), whole(size - 1));
        auto weight = tap_weight<kTaps>(tap, past, before);
        const auto is_unread =
            hn::Or(hn::RebindMask(kWhole, hn::Eq(to_precision(kFloat, weight), hn::Zero(kFloat))),
                   hn::IsNegative(hn::Or3(outer_pixel, pixel, hn::Sub(whole(size - 1), pixel))));
        const auto is_dropped = hn::AndNot(is_nan, is_unread);
        weight = hn::Mul(outer_weight, weight);
        if constexpr (sizeof(T) == sizeof(int32_t)) {
          weight = hn::IfThenZeroElse(hn::RebindMask(kReal, is_dropped), weight);
        } else {
          weight = hn::IfThenZeroElse(hn::PromoteMaskTo(kReal, kWhole, is_dropped), weight);
        }
        const size_t to = (from * kTaps + tap) * table.room + i;
        hn::StoreU(
            hn::Or(hn::IfThenZeroElse(is_nan, hn::Add(row, pixel)), hn::VecFromMask(kWhole, is_dropped)),
            kWhole, table.pixels + to);
        hn::StoreU(weight, kReal, table.weights + to);
      }
    }
  }
}

template <class T>
void locate(const Grid& grid, const float* places, const PointTaps<T>& taps) {
  const auto refine_by = grid.taps_per_axis == 1   ? refine<1, T>
                         : grid.taps_per_axis == 2 ? refine<2, T>
                                                   : refine<4, T>;
  for (size_t first = 0; first < taps.points; first += kPointBatch) {
    Places coordinates;
    if (first + kPointBatch <= taps.points) {
      separate_coordinates(places + first * grid.axes, grid.axes, coordinates);
    } else {
      float padded[sampling::kMostAxes * kPointBatch] = {};
      std::copy(places + first * grid.axes, places + taps.points * grid.axes, padded);
      separate_coordinates(padded, grid.axes, coordinates);
    }
    const PointTaps<T> batch{taps.pixels + first, taps.weights + first, taps.taps, taps.room, kPointBatch};
    std::fill_n(batch.pixels, kPointBatch, 0);
    std::fill_n(batch.weights, kPointBatch, T{1});
    for (size_t axis = 0, outer = 1; axis < grid.axes; ++axis, outer *= grid.taps_per_axis) {
      Cells<T> cells;
      find_cells(grid, grid.sizes[axis], coordinates[grid.axes - 1 - axis], cells);
      refine_by(grid, grid.sizes[axis], cells, outer, batch);
    }
  }
}

template <class T>
void sample_plane(const PointTaps<T>& given, const float* x, float* y) {
  constexpr hn::ScalableTag<T> kReal;
  constexpr hn::Rebind<float, hn::ScalableTag<T>> kFloat;
  constexpr hn::Rebind<int32_t, hn::ScalableTag<T>> kWhole;
  const PointTaps<T> table = given;
  for (size_t i = 0; i < table.points; i += hn::Lanes(kReal)) {
    auto sum = hn::Zero(kReal);
    for (size_t tap = i; tap < table.taps * table.room; tap += table.room) {
      const auto pixels = hn::LoadU(kWhole, table.pixels + tap);
      // Not ZeroIfNegative, which in Highway 1.4 tests each byte of an integer on AVX2.
      const auto values = hn::IfThenZeroElse(hn::RebindMask(kFloat, hn::IsNegative(pixels)),
                                             hn::GatherIndex(kFloat, x, hn::Max(pixels, hn::Zero(kWhole))));
      sum = hn::MulAdd(to_precision(kReal, values), hn::LoadU(kReal, table.weights + tap), sum);
    }
    if (i + hn::Lanes(kReal) > table.points)
      return hn::StoreN(to_precision(kFloat, sum), kFloat, y + i, table.points - i);
    store_converted(sum, kReal, y + i);
  }
}

template <class Group, class T>
HWY_FLATTEN void sample_in_groups(const PointTaps<T> table, const Channels channels) {
  constexpr typename Group::D kTag;
  for (size_t point = 0; point < table.points; ++point) {
    Group::cover(channels.count, [&](size_t channel) HWY_ATTR {
      hn::Vec<typename Group::D> sums[Group::kCount];
      Group::each([&](size_t i) HWY_ATTR { sums[i] = hn::Zero(kTag); });
      for (size_t tap = point; tap < table.taps * table.room; tap += table.room) {
        if (table.pixels[tap] < 0) continue;
        const float* from = channels.x + table.pixels[tap] * channels.x_step + channel;
        const auto weight = hn::Set(kTag, table.weights[tap]);
        Group::each([&](size_t i) HWY_ATTR {
          sums[i] = hn::MulAdd(load_converted(kTag, from + i * Group::kStep), weight, sums[i]);
        });
      }
      float* to = channels.y + point * channels.y_step + channel;
      Group::each([&](size_t i) HWY_ATTR { store_converted(sums[i], kTag, to + i * Group::kStep); });
    });
  }
}

template <class T>
void sample_channels(const PointTaps<T>& taps, const Channels& channels) {
  with_vector_group<T>(channels.count,
                       [&](auto group) HWY_ATTR { sample_in_groups<decltype(group)>(taps, channels); });
}

template <class Group, bool kTakesMaximum, bool kGathers, class T>
HWY_FLATTEN void pool_bins(const sampling::Region<T> region, const Channels channels, size_t channel_step) {
  constexpr typename Group::D kTag;
  constexpr hn::Rebind<float, typename Group::D> kFloat;
  constexpr hn::Rebind<int32_t, typename Group::D> kWhole;
  const auto lane_offsets = hn::Mul(hn::Iota(kWhole, 0), hn::Set(kWhole, static_cast<int32_t>(channel_step)));
  const auto read = [&](const float* pixel, size_t i) HWY_ATTR {
    return to_precision(
        kTag, kGathers ? hn::GatherIndex(kFloat, pixel + i * Group::kStep * channel_step, lane_offsets)
                       : hn::LoadU(kFloat, pixel + i * Group::kStep));
  };
  for (size_t bin = 0; const sampling::Bin<T>& row : region.rows) {
    for (const sampling::Bin<T>& column : region.columns) {
      const T start = kTakesMaximum && !row.reads_zeros && !column.reads_zeros ? -INFINITY : 0;
      Group::cover(channels.count, [&](size_t channel) HWY_ATTR {
        const float* x = channels.x + channel * channel_step;
        hn::Vec<typename Group::D> results[Group::kCount];
        Group::each([&](size_t i) HWY_ATTR { results[i] = hn::Set(kTag, start); });
        for (const sampling::AxisTap<T>& down : row.taps) {
          for (const sampling::AxisTap<T>& across : column.taps) {
            const auto weight = hn::Mul(hn::Set(kTag, down.weight), hn::Set(kTag, across.weight));
            Group::each([&](size_t i) HWY_ATTR {
              const auto pixel = read(x + down.offset + across.offset, i);
              results[i] = kTakesMaximum ? greater_or_nan(results[i], hn::Mul(pixel, weight))
                                         : hn::MulAdd(pixel, weight, results[i]);
            });
          }
        }
        float* to = channels.y + bin * channels.y_step + channel;
        Group::each([&](size_t i) HWY_ATTR {
          store_converted(kTakesMaximum ? results[i] : hn::Div(results[i], hn::Set(kTag, region.divisor)),
                          kTag, to + i * Group::kStep);
        });
      });
      ++bin;
    }
  }
}

template <class Group, bool kGathers, class T>
void pool_in_groups(const sampling::Region<T>& region, const Channels& channels, size_t channel_step) {
  region.takes_maximum ? pool_bins<Group, true, kGathers>(region, channels, channel_step)
                       : pool_bins<Group, false, kGathers>(region, channels, channel_step);
}

template <class T>
void pool_region(const sampling::Region<T>& region, const Channels& channels, int32_t channel_step) {
  using OneVector = VectorGroup<hn::ScalableTag<T>, 1>;
  if (channel_step == 1) {
    with_vector_group<T>(channels.count, [&](auto group) HWY_ATTR {
      pool_in_groups<decltype(group), false>(region, channels, 1);
    });
  } else if (channels.count >= OneVector::kWidth) {
    // Planes may share their cache sets, so few are read at a time.
    OneVector::cover(channels.count, [&](size_t first) HWY_ATTR {
      pool_in_groups<OneVector, true>(region,
                                      {channels.x + first * channel_step, channels.x_step, channels.y + first,
                                       channels.y_step, OneVector::kWidth},
                                      channel_step);
    });
  } else {
    pool_in_groups<VectorGroup<hn::CappedTag<T, 1>, 1>, false>(region, channels, channel_step);
  }
}

template <class T>
sampling::Microkernels<T> sampling_in() {
  return {locate<T>, sample_plane<T>, sample_channels<T>, pool_region<T>};
}

sampling::Microkernels<float> sampling_in_float() { return sampling_in<float>(); }
sampling::Microkernels<double> sampling_in_double() { return sampling_in<double>(); }

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(sampling_in_float);
HWY_EXPORT(sampling_in_double);

template <>
sampling::Microkernels<float> sampling::microkernels<float>() {
  return HWY_DYNAMIC_DISPATCH(sampling_in_float)();
}

template <>
sampling::Microkernels<double> sampling::microkernels<double>() {
  return HWY_DYNAMIC_DISPATCH(sampling_in_double)();
}

}  // namespace graphopt::cpu
#endif
