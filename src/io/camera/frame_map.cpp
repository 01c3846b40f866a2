#include "io/camera/frame_map.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace graphopt {
namespace {

using Colour = FrameMap::Colour;

struct Size {
  int64_t height = 0;
  int64_t width = 0;
};

int64_t whole_pixels(double length) {
  constexpr double kMaxLength = 0x1p48;
  if (length > kMaxLength)
    fail(ErrorCode::InvalidArgument, "an image cannot be resized to {} pixels a side", length);
  return std::max<int64_t>(static_cast<int64_t>(length), 1);
}

/// Rounds as Ultralytics does, so that a detector sees the pixels that it was evaluated on.
ImagePlacement letterbox(Size source, Size target) {
  const double ratio = std::min(static_cast<double>(target.height) / source.height,
                                static_cast<double>(target.width) / source.width);
  const int64_t height = whole_pixels(std::nearbyint(source.height * ratio));
  const int64_t width = whole_pixels(std::nearbyint(source.width * ratio));
  return {.top = (target.height - height) / 2,
          .left = (target.width - width) / 2,
          .height = height,
          .width = width};
}

/// Rounds as torchvision does, for the same reason.
ImagePlacement center_crop(Size source, Size target, double fraction) {
  if (!(fraction > 0 && fraction <= 1)) {
    fail(ErrorCode::InvalidArgument, "the crop fraction must be above 0 and at most 1, not {}", fraction);
  }
  // A fraction such as 224.0 / 232 must give 232 back.
  constexpr double kRoundingSlack = 1e-9;
  const double least_height = std::floor((target.height / fraction) + kRoundingSlack);
  const double least_width = std::floor((target.width / fraction) + kRoundingSlack);
  const int64_t height = whole_pixels(std::max(least_height, least_width * source.height / source.width));
  const int64_t width = whole_pixels(std::max(least_width, least_height * source.width / source.height));
  const auto margin = [](int64_t excess) { return static_cast<int64_t>(std::nearbyint(excess / 2.0)); };
  return {.top = -margin(height - target.height),
          .left = -margin(width - target.width),
          .height = height,
          .width = width};
}

/// A triangle filter around each pixel's centre, where `source` pixels become `resized` that start at
/// `offset` of the tensor's `target`.
FrameMap::Axis bilinear(int64_t source, int64_t resized, int64_t offset, int64_t target, bool antialias) {
  const double step = static_cast<double>(source) / resized;
  const double radius = antialias ? std::max(step, 1.0) : 1.0;
  const int64_t taps = resized == source ? 1 : std::min(static_cast<int64_t>(std::ceil(2 * radius)), source);
  FrameMap::Axis axis{static_cast<size_t>(std::clamp<int64_t>(offset, 0, target)),
                      static_cast<size_t>(std::clamp<int64_t>(offset + resized, 0, target)),
                      static_cast<size_t>(taps)};
  for (size_t i = axis.begin; i < axis.end; ++i) {
    const double centre = ((static_cast<int64_t>(i) - offset + 0.5) * step) - 0.5;
    const auto first =
        std::clamp<int64_t>(static_cast<int64_t>(std::floor(centre - radius)) + 1, 0, source - taps);
    const auto share = [&](int64_t tap) {
      return std::max(1 - (std::abs(first + tap - centre) / radius), 0.0);
    };
    double total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) total += share(tap);
    for (int64_t tap = 0; tap < taps; ++tap) axis.weights.push_back(share(tap) / total);
    axis.firsts.push_back(first);
  }
  return axis;
}

Colour colour_at(const FrameMap& map, const uint8_t* bytes, size_t row, size_t column) {
  if (!is_nv12(map.frame.pixels)) {
    Colour colour{};
    std::copy_n(bytes + row * map.pitch + column * map.colours, map.colours, colour.begin());
    return colour;
  }
  const YuvMatrix matrix = yuv_matrix(map.frame.pixels);
  const uint8_t* chroma = bytes + (map.frame.height + row / 2) * map.pitch + column / 2 * 2;
  const float y = matrix.gain * std::max(bytes[row * map.pitch + column] - matrix.black, 0.0F);
  const float u = chroma[0] - 128.0F;
  const float v = chroma[1] - 128.0F;
  Colour colour{y + matrix.red_v * v, y + matrix.green_u * u + matrix.green_v * v, y + matrix.blue_u * u};
  for (float& part : colour) part = std::clamp(part, 0.0F, 255.0F);
  return colour;
}

Colour colour_at(const FrameMap& map, const uint16_t* samples, size_t row, size_t column) {
  constexpr float kStepsPerLevel = 65535.0F / 255;
  const uint16_t* pixel = samples + row * map.pitch + column * map.colours;
  Colour colour{};
  for (size_t i = 0; i < map.colours; ++i) colour[i] = pixel[i] / kStepsPerLevel;
  return colour;
}

void add_to(Colour& sum, float weight, const Colour& colour) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += weight * colour[i];
}

// One row at a time, so that a large photo needs no large buffer.
template <class Sample>
void resample(const FrameMap& map, const Sample* samples, float* tensor) {
  const FrameMap::Axis& rows = map.rows;
  const FrameMap::Axis& columns = map.columns;
  std::vector<Colour> line(map.frame.width);
  for (size_t y = 0; y < map.height; ++y) {
    std::ranges::fill(line, Colour{});
    for (size_t tap = 0, row = y - rows.begin; rows.holds(y) && tap < rows.taps; ++tap) {
      for (size_t x = 0; x < line.size(); ++x)
        add_to(line[x], rows.weights[row * rows.taps + tap],
               colour_at(map, samples, rows.firsts[row] + tap, x));
    }
    for (size_t x = 0; x < map.width; ++x) {
      const bool is_inside = rows.holds(y) && columns.holds(x);
      Colour colour = is_inside ? Colour{} : map.border;
      for (size_t tap = 0, column = x - columns.begin; is_inside && tap < columns.taps; ++tap)
        add_to(colour, columns.weights[column * columns.taps + tap], line[columns.firsts[column] + tap]);
      const size_t pixel = y * map.width + x;
      for (size_t channel = 0; channel < map.channels; ++channel)
        tensor[map.is_planar ? channel * map.height * map.width + pixel : pixel * map.channels + channel] =
            map.channel_of(colour, channel);
    }
  }
}

}  // namespace

void check_image_options(const ImageOptions& options) {
  if (options.height < 1 || options.width < 1)
    fail(ErrorCode::InvalidArgument, "an image cannot be resized to {} x {}", options.width, options.height);
  if (options.channels != 1 && options.channels != 3)
    fail(ErrorCode::InvalidArgument, "an image tensor has 1 or 3 channels, not {}", options.channels);
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(options.mean, is_finite) || !std::ranges::all_of(options.scale, is_finite))
    fail(ErrorCode::InvalidArgument, "an image's mean and scale must be finite");
}

ImagePlacement place_frame(const FrameFormat& frame, const ImageOptions& options) {
  check_image_options(options);
  const Size source{frame.height, frame.width};
  const Size target{options.height, options.width};
  if (options.resize == ResizeMode::Letterbox) return letterbox(source, target);
  if (options.resize == ResizeMode::CenterCrop) return center_crop(source, target, options.crop_fraction);
  return {.height = target.height, .width = target.width};
}

FrameMap::FrameMap(const FrameFormat& format, const ImageOptions& options, const ImagePlacement& placement)
    : frame(format),
      pitch(pitch_of(format)),
      colours(colours_of(format.pixels)),
      height(options.height),
      width(options.width),
      channels(options.channels),
      is_planar(options.layout == ImageLayout::NCHW),
      mean(options.mean),
      scale(options.scale) {
  const bool antialias = options.antialias.value_or(options.resize != ResizeMode::Letterbox);
  rows = bilinear(frame.height, placement.height, placement.top, options.height, antialias);
  columns = bilinear(frame.width, placement.width, placement.left, options.width, antialias);
  border.fill(options.border);

  const bool is_bgr = frame.pixels == PixelFormat::Bgr;
  for (size_t channel = 0; channel < channels; ++channel)
    mix[channel][colours == 1 ? 0 : is_bgr != options.bgr ? 2 - channel : channel] = 1;
  if (channels == 1 && colours == 3)
    mix[0] = is_bgr ? Colour{0.114F, 0.587F, 0.299F} : Colour{0.299F, 0.587F, 0.114F};
}

float FrameMap::channel_of(const Colour& colour, size_t channel) const {
  const Colour& shares = mix[channel];
  return (shares[0] * colour[0] + shares[1] * colour[1] + shares[2] * colour[2] - mean[channel]) *
         scale[channel];
}

void FrameMap::apply(const uint8_t* bytes, float* tensor) const { resample(*this, bytes, tensor); }

void FrameMap::apply(const uint16_t* samples, float* tensor) const { resample(*this, samples, tensor); }

}  // namespace graphopt
