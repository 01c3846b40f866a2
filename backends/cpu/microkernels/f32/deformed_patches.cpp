#include "cpu/microkernels/f32/deformed_patches.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/deformed_patches.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<hn::ScalableTag<float>> kPixelNumbers;
using PixelNumbers = hn::Vec<hn::RebindToSigned<hn::ScalableTag<float>>>;

/// For a vector of points, the corners of the cell that each falls in. One that is not read is negative.
template <size_t kAxes>
struct CellCorners {
  static constexpr size_t kCount = size_t{1} << kAxes;

  alignas(Vector) int32_t pixels[kCount][kLanes];
  alignas(Vector) float weights[kCount][kLanes];

  explicit CellCorners(Vector mask) {
    hn::Store(hn::Zero(kPixelNumbers), kPixelNumbers, pixels[0]);
    hn::Store(mask, kFloats, weights[0]);
  }

  /// Doubles the corners of the axes before. An offset is split by itself, as a sum with `usual` would round.
  HWY_INLINE void refine(size_t axis, PixelNumbers usual, Vector offset, int32_t size) {
    constexpr float kFarthest = 0x1p30F;
    const PixelNumbers none = hn::Set(kPixelNumbers, -1);
    const auto is_nan = hn::IsNaN(offset);
    const Vector moved = clamp(hn::IfThenZeroElse(is_nan, offset), splat(-kFarthest), splat(kFarthest));
    const Vector whole = hn::Floor(moved);
    const Vector shares[] = {hn::Sub(hn::Add(whole, splat(1)), moved), hn::Sub(moved, whole)};
    const size_t before = size_t{1} << axis;
    for (size_t corner = 2 * before; corner-- > 0;) {
      const Vector share = shares[corner / before];
      const PixelNumbers outer = hn::Load(kPixelNumbers, pixels[corner % before]);
      const PixelNumbers place = hn::Add(hn::Add(usual, hn::ConvertTo(kPixelNumbers, whole)),
                                         hn::Set(kPixelNumbers, static_cast<int32_t>(corner / before)));
      const auto is_read = hn::And(hn::And(hn::Gt(outer, none), hn::Gt(place, none)),
                                   hn::And(hn::Lt(place, hn::Set(kPixelNumbers, size)),
                                           hn::RebindMask(kPixelNumbers, hn::Gt(share, splat(0)))));
      const PixelNumbers pixel =
          hn::IfThenElse(is_read, hn::Add(hn::Mul(outer, hn::Set(kPixelNumbers, size)), place), none);
      const Vector weight = hn::IfThenElseZero(hn::RebindMask(kFloats, is_read),
                                               hn::Mul(hn::Load(kFloats, weights[corner % before]), share));
      hn::Store(hn::IfThenZeroElse(hn::RebindMask(kPixelNumbers, is_nan), pixel), kPixelNumbers,
                pixels[corner]);
      hn::Store(hn::IfThenElse(is_nan, offset, weight), kFloats, weights[corner]);
    }
  }

  /// Interpolates the channels of one point.
  HWY_INLINE void blend(size_t lane, const DeformedPatches& job, uint32_t zero_pixel, float* to) const {
    const float* sources[kCount];
    Register factors[kCount];
    unrolled<kCount>([&](size_t i) HWY_ATTR {
      sources[i] = job.image + std::min(static_cast<uint32_t>(pixels[i][lane]), zero_pixel) * job.pixel_step;
      factors[i] = bare(splat(weights[i][lane]));
    });
    for (size_t channel = 0; channel < job.channels; channel += kLanes) {
      Vector sum = splat(0);
      unrolled<kCount>([&](size_t i) HWY_ATTR {
        sum = hn::MulAdd(hn::LoadU(kFloats, sources[i] + channel), Vector{factors[i]}, sum);
      });
      hn::StoreU(sum, kFloats, to + channel);
    }
  }
};

template <size_t kAxes>
HWY_FLATTEN void sample_points(const DeformedPatches job) {
  uint32_t zero_pixel = 1;
  size_t taps = 1;
  for (const DeformedAxis& axis : job.axes) {
    zero_pixel *= axis.input;
    taps *= axis.slide.kernel;
  }
  for (size_t done = 0; done < job.points; done += kLanes) {
    const size_t first = job.first_point + done;
    const size_t count = std::min(kLanes, job.points - done);
    alignas(Vector) int32_t starts[kAxes][kLanes] = {};
    for (size_t lane = 0; lane < count; ++lane) {
      for (size_t a = kAxes, rest = first + lane; a-- > 0; rest /= job.axes[a].output)
        starts[a][lane] = static_cast<int32_t>(job.axes[a].slide.start(rest % job.axes[a].output));
    }
    std::array<size_t, kAxes> index{};
    for (size_t tap = 0; tap < taps; ++tap) {
      CellCorners<kAxes> corners(job.mask != nullptr ? load(job.mask + tap * job.all_points + first, count)
                                                     : splat(1));
      unrolled<kAxes>([&](size_t a) HWY_ATTR {
        const auto shift = static_cast<int32_t>(index[a] * job.axes[a].slide.dilation);
        corners.refine(a, hn::Add(hn::Load(kPixelNumbers, starts[a]), hn::Set(kPixelNumbers, shift)),
                       load(job.offsets + (tap * kAxes + a) * job.all_points + first, count),
                       static_cast<int32_t>(job.axes[a].input));
      });
      for (size_t lane = 0; lane < count; ++lane)
        corners.blend(lane, job, zero_pixel,
                      job.patches + (done + lane) * job.point_step + tap * job.tap_step);
      for (size_t a = kAxes; a-- > 0;) {
        if (++index[a] < job.axes[a].slide.kernel) break;
        index[a] = 0;
      }
    }
  }
}

void sample_deformed(const DeformedPatches& job) {
  with_constant<1, kMostDeformedAxes>(job.axes.size(), [&](auto axes) HWY_ATTR { sample_points<axes>(job); });
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(sample_deformed);

void fill_patches(const DeformedPatches& job) { HWY_DYNAMIC_DISPATCH(sample_deformed)(job); }

}  // namespace graphopt::cpu
#endif
