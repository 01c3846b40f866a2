#include "cpu/microkernels/int8/pooling_winograd.h"

#include <array>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/int8/pooling_winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/int8/quantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using int8::Patch;
using int8::TileRow;

template <class Visit>
HWY_INLINE void for_each_tap(const Patch& patch, size_t channel, const Visit& visit) {
  for (size_t row = 0; row < patch.rows; ++row) {
    for (size_t column = 0; column < patch.columns; ++column)
      visit(patch.first + row * patch.row_step + column * patch.column_step + channel);
  }
}

void find_greatest(const Patch& patch, uint8_t* to, size_t channels, uint8_t flip) {
  const auto sign = hn::Set(kBytes, flip);
  for_each_part<kByteLanes>(channels, [&](size_t channel, size_t count) HWY_ATTR {
    auto greatest = hn::Zero(kBytes);
    for_each_tap(patch, channel, [&](const uint8_t* tap) HWY_ATTR {
      greatest = hn::Max(greatest, hn::Xor(load_some(kBytes, tap, count), sign));
    });
    store_some(hn::Xor(greatest, sign), kBytes, to + channel, count);
  });
}

void find_mean(const Patch& patch, uint8_t* to, size_t channels, int8::U8QuantParams from,
               int8::U8QuantParams params, size_t divisor) {
  const Decoder decoder(from);
  const Encoder encoder(params);
  const Vector factor = splat(from.scale / params.scale / static_cast<float>(divisor));
  for_each_vector(channels, [&](size_t channel, size_t count) HWY_ATTR {
    auto sum = hn::Zero(kInts);
    for_each_tap(patch, channel,
                 [&](const uint8_t* tap) HWY_ATTR { sum = hn::Add(sum, decoder.whole_steps(tap, count)); });
    encoder.store(hn::Mul(hn::ConvertTo(kFloats, sum), factor), to + channel, count);
  });
}

HWY_INLINE int64_t sum_of_bytes(const uint8_t* bytes, size_t length, uint8_t flip) {
  constexpr hn::ScalableTag<uint64_t> kSums;
  const auto sign = hn::Set(kBytes, flip);
  auto sums = hn::Zero(kSums);
  size_t i = 0;
  for (; i + kByteLanes <= length; i += kByteLanes)
    sums = hn::Add(sums, hn::SumsOf8(hn::Xor(hn::LoadU(kBytes, bytes + i), sign)));
  // The last whole vector, less the lanes that are summed already.
  const auto rest = i > 0 ? hn::IfThenElse(hn::FirstN(kBytes, i + kByteLanes - length), sign,
                                           hn::LoadU(kBytes, bytes + length - kByteLanes))
                          : hn::LoadNOr(sign, kBytes, bytes, length);
  return static_cast<int64_t>(hn::ReduceSum(kSums, hn::Add(sums, hn::SumsOf8(hn::Xor(rest, sign)))));
}

void find_plane_means(const uint8_t* image, uint8_t* to, size_t planes, size_t pixels,
                      int8::U8QuantParams from, int8::U8QuantParams params) {
  const Encoder encoder(params);
  const Vector factor = splat(from.scale / params.scale / static_cast<float>(pixels));
  const int64_t zeros = static_cast<int64_t>(pixels) * from.zero;
  for_each_vector(planes, [&](size_t first, size_t count) HWY_ATTR {
    std::array<float, kLanes> sums{};
    for (size_t i = 0; i < count; ++i)
      sums[i] = static_cast<float>(sum_of_bytes(image + (first + i) * pixels, pixels, from.flip) - zeros);
    encoder.store(hn::Mul(hn::LoadU(kFloats, sums.data()), factor), to + first, count);
  });
}

template <class V>
HWY_INLINE std::array<V, 4> transformed(V a, V b, V c, V d) {
  return {hn::Sub(a, c), hn::Add(b, c), hn::Sub(c, b), hn::Sub(b, d)};
}

template <class V>
HWY_INLINE std::array<V, 2> restored(V a, V b, V c, V d) {
  return {hn::Add(a, hn::Add(b, c)), hn::Sub(hn::Sub(b, c), d)};
}

HWY_FLATTEN void transform_row(const int16_t* image, int16_t* points, const TileRow& tiles) {
  constexpr hn::ScalableTag<int16_t> kHalves;
  const auto [count, channels, row_step, point_step] = tiles;
  for (size_t tile = 0; tile < count; ++tile, image += 2 * channels, points += channels) {
    for (size_t channel = 0; channel < channels; channel += hn::MaxLanes(kHalves)) {
      const auto column = [&](size_t x) HWY_ATTR {
        const auto at = [&](size_t y) HWY_ATTR {
          return hn::LoadU(kHalves, image + y * row_step + x * channels + channel);
        };
        return transformed(at(0), at(1), at(2), at(3));
      };
      const std::array columns{column(0), column(1), column(2), column(3)};
      HWY_UNROLL(4)
      for (size_t y = 0; y < 4; ++y) {
        const auto row = transformed(columns[0][y], columns[1][y], columns[2][y], columns[3][y]);
        HWY_UNROLL(4)
        for (size_t x = 0; x < 4; ++x)
          hn::StoreU(row[x], kHalves, points + (4 * y + x) * point_step + channel);
      }
    }
  }
}

// The sums may have wrapped around on the way; the result has not.
HWY_FLATTEN void restore_row(const int32_t* points, int32_t* image, const TileRow& tiles) {
  const auto [count, channels, row_step, point_step] = tiles;
  for (size_t tile = 0; tile < count; ++tile, image += 2 * channels, points += channels) {
    for (size_t channel = 0; channel < channels; channel += kLanes) {
      const auto column = [&](size_t x) HWY_ATTR {
        const auto at = [&](size_t y) HWY_ATTR {
          return hn::LoadU(kInts, points + (4 * y + x) * point_step + channel);
        };
        return restored(at(0), at(1), at(2), at(3));
      };
      const std::array columns{column(0), column(1), column(2), column(3)};
      HWY_UNROLL(2)
      for (size_t y = 0; y < 2; ++y) {
        const auto row = restored(columns[0][y], columns[1][y], columns[2][y], columns[3][y]);
        HWY_UNROLL(2)
        for (size_t x = 0; x < 2; ++x)
          hn::StoreU(hn::ShiftRight<2>(row[x]), kInts, image + y * row_step + x * channels + channel);
      }
    }
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(find_greatest);
HWY_EXPORT(find_mean);
HWY_EXPORT(find_plane_means);
HWY_EXPORT(transform_row);
HWY_EXPORT(restore_row);

void int8::max_pool(const Patch& patch, uint8_t* to, size_t channels, uint8_t flip) {
  HWY_DYNAMIC_DISPATCH(find_greatest)(patch, to, channels, flip);
}

void int8::average_pool(const Patch& patch, uint8_t* to, size_t channels, U8QuantParams from,
                        U8QuantParams params, size_t divisor) {
  HWY_DYNAMIC_DISPATCH(find_mean)(patch, to, channels, from, params, divisor);
}

void int8::average_planes(const uint8_t* image, uint8_t* to, size_t planes, size_t pixels, U8QuantParams from,
                          U8QuantParams params) {
  HWY_DYNAMIC_DISPATCH(find_plane_means)(image, to, planes, pixels, from, params);
}

void int8::transform_tiles(const int16_t* image, int16_t* points, const TileRow& tiles) {
  HWY_DYNAMIC_DISPATCH(transform_row)(image, points, tiles);
}

void int8::restore_tiles(const int32_t* points, int32_t* image, const TileRow& tiles) {
  HWY_DYNAMIC_DISPATCH(restore_row)(points, image, tiles);
}

}  // namespace graphopt::cpu
#endif
