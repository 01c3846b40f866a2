#include "cpu/microkernels/image/read_frame.h"

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/image/read_frame.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/int8/quantize-inl.h"

// Each output row is resized vertically into one buffer, horizontally into a second, and normalized from
// there into the tensor. Both buffers keep a pixel's colours together, so no step needs a gather, and both
// have room for whole vectors past their ends.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector widen(const uint8_t* from, size_t count) {
  return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, load_some(kFewBytes, from, count)));
}

// In these, kTaps is 0 where the number is known only at run time.

template <size_t kTaps>
void blend_rows(const FrameMap& map, const uint8_t* first, const float* weights, float* HWY_RESTRICT line) {
  const size_t taps = kTaps > 0 ? kTaps : map.rows.taps;
  const size_t pitch = map.pitch;
  for_each_vector(map.frame.width * map.colours, [=](size_t i, size_t count) HWY_ATTR {
    Vector sum = hn::Mul(splat(weights[0]), widen(first + i, count));
    for (size_t tap = 1; tap < taps; ++tap)
      sum = hn::MulAdd(splat(weights[tap]), widen(first + tap * pitch + i, count), sum);
    hn::StoreU(sum, kFloats, line + i);
  });
}

void blend_nv12_rows(const FrameMap& map, const uint8_t* bytes, size_t first, const float* weights,
                     float* HWY_RESTRICT line) {
  const YuvMatrix matrix = yuv_matrix(map.frame.pixels);
  for_each_vector(map.frame.width, [&](size_t x, size_t count) HWY_ATTR {
    Vector red = splat(0);
    Vector green = red;
    Vector blue = red;
    for (size_t tap = 0; tap < map.rows.taps; ++tap) {
      const size_t row = first + tap;
      const Vector luma = hn::Sub(widen(bytes + row * map.pitch + x, count), splat(matrix.black));
      const Vector y = hn::Mul(splat(matrix.gain), hn::Max(luma, splat(0)));
      const Vector chroma =
          hn::Sub(widen(bytes + (map.frame.height + row / 2) * map.pitch + x, count), splat(128));
      const Vector u = hn::DupEven(chroma);
      const Vector v = hn::DupOdd(chroma);
      const auto add = [&](Vector colour, Vector& sum) HWY_ATTR {
        sum = hn::MulAdd(splat(weights[tap]), hn::Clamp(colour, splat(0), splat(255)), sum);
      };
      add(hn::MulAdd(splat(matrix.red_v), v, y), red);
      add(hn::MulAdd(splat(matrix.green_v), v, hn::MulAdd(splat(matrix.green_u), u, y)), green);
      add(hn::MulAdd(splat(matrix.blue_u), u, y), blue);
    }
    hn::StoreInterleaved3(red, green, blue, kFloats, line + 3 * x);
  });
}

/// Four floats move for each pixel, and the next pixel overwrites those that are too many.
template <size_t kTaps>
void blend_columns(const FrameMap& map, const float* from, float* HWY_RESTRICT to) {
  constexpr hn::FixedTag<float, 4> kPixel;
  const size_t taps = kTaps > 0 ? kTaps : map.columns.taps;
  const size_t colours = map.colours;
  const float* weights = map.columns.weights.data();
  for (const size_t first : map.columns.firsts) {
    const float* pixel = from + first * colours;
    auto sum = hn::Mul(hn::Set(kPixel, weights[0]), hn::LoadU(kPixel, pixel));
    for (size_t tap = 1; tap < taps; ++tap)
      sum = hn::MulAdd(hn::Set(kPixel, weights[tap]), hn::LoadU(kPixel, pixel + tap * colours), sum);
    hn::StoreU(sum, kPixel, to);
    to += colours;
    weights += taps;
  }
}

/// `to` is the first pixel's first channel.
void write_pixels(const FrameMap& map, const float* line, float* HWY_RESTRICT to) {
  const auto mix = map.mix;
  const auto mean = map.mean;
  const auto scale = map.scale;
  const size_t plane = map.height * map.width;
  const bool is_grey = map.colours == 1;
  const bool has_one_channel = map.channels == 1;
  const bool is_planar = map.is_planar;
  for_each_vector(map.columns.size(), [&](size_t x, size_t count) HWY_ATTR {
    Vector first = hn::LoadU(kFloats, line + x);
    Vector second = splat(0);
    Vector third = splat(0);
    if (!is_grey) hn::LoadInterleaved3(kFloats, line + 3 * x, first, second, third);
    const auto channel = [&](size_t c) HWY_ATTR {
      const Vector mixed = hn::MulAdd(splat(mix[c][2]), third,
                                      hn::MulAdd(splat(mix[c][1]), second, hn::Mul(splat(mix[c][0]), first)));
      return hn::Mul(hn::Sub(mixed, splat(mean[c])), splat(scale[c]));
    };
    if (has_one_channel) return store(channel(0), to + x, count);
    if (is_planar) {
      for (size_t c = 0; c < 3; ++c) store(channel(c), to + c * plane + x, count);
      return;
    }
    float pixels[3 * kLanes];
    hn::StoreInterleaved3(channel(0), channel(1), channel(2), kFloats, pixels);
    std::copy_n(pixels, 3 * count, to + 3 * x);
  });
}

/// From pixel `begin` of the tensor to `end`.
void write_border(const FrameMap& map, size_t begin, size_t end, float* tensor) {
  for (size_t channel = 0; channel < map.channels; ++channel) {
    const float value = map.channel_of(map.border, channel);
    if (map.is_planar) {
      std::fill_n(tensor + channel * map.height * map.width + begin, end - begin, value);
    } else {
      for (size_t pixel = begin; pixel < end; ++pixel) tensor[pixel * map.channels + channel] = value;
    }
  }
}

void read_row(const FrameMap& map, const uint8_t* bytes, size_t y, float* tall, float* resized,
              float* tensor) {
  const size_t start = y * map.width;
  if (!map.rows.holds(y)) return write_border(map, start, start + map.width, tensor);
  write_border(map, start, start + map.columns.begin, tensor);
  write_border(map, start + map.columns.end, start + map.width, tensor);

  const size_t first = map.rows.firsts[y - map.rows.begin];
  const float* weights = &map.rows.weights[(y - map.rows.begin) * map.rows.taps];
  if (is_nv12(map.frame.pixels)) {
    blend_nv12_rows(map, bytes, first, weights, tall);
  } else {
    (map.rows.taps == 2 ? blend_rows<2> : blend_rows<0>)(map, bytes + first * map.pitch, weights, tall);
  }
  (map.columns.taps == 2 ? blend_columns<2> : blend_columns<0>)(map, tall, resized);
  write_pixels(map, resized, tensor + (start + map.columns.begin) * (map.is_planar ? 1 : map.channels));
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {
namespace {

size_t line_floats(const FrameMap& map, size_t pixels) {
  return (round_up(pixels, kLineFloats) + kLineFloats) * map.colours;
}

}  // namespace

HWY_EXPORT(read_row);

size_t frame_scratch_floats(const FrameMap& map) {
  return line_floats(map, map.frame.width) + line_floats(map, map.columns.size());
}

void read_frame_row(const FrameMap& map, const uint8_t* bytes, size_t y, float* scratch, float* tensor) {
  HWY_DYNAMIC_DISPATCH(read_row)(map, bytes, y, scratch, scratch + line_floats(map, map.frame.width), tensor);
}

}  // namespace graphopt::cpu
#endif
