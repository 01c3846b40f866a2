#include "ops/generator/ziggurat.h"

#include <array>
#include <cmath>

namespace graphopt::ops {
namespace {

/// Layers of equal area that cover the bell curve. The lowest also stands for the tail.
class Ziggurat {
 public:
  Ziggurat() {
    constexpr double kLayerArea = 0.00492867323399;
    widths_[0] = kLayerArea / bell(kTailStart);
    widths_[1] = kTailStart;
    heights_[1] = bell(kTailStart);
    for (size_t layer = 2; layer < kLayers; ++layer) {
      heights_[layer] = heights_[layer - 1] + kLayerArea / widths_[layer - 1];
      widths_[layer] = std::sqrt(-2 * std::log(heights_[layer]));
    }
    heights_[kLayers] = 1;
  }

  double draw(const Draws& draws, size_t i) const {
    const uint32_t* words = draws.words + i * draws.words_each;
    const Point point = point_from(words[0], draws.words_each > 1 ? open_fraction(words[1]) : 0.5);
    if (is_covered(point)) [[likely]]
      return point.x;
    return settle(point, draws.stream, draws.first + i);
  }

 private:
  static constexpr size_t kLayers = 256;
  static constexpr double kTailStart = 3.6541528853610088;

  struct Point {
    size_t layer;
    double x;
  };

  static double bell(double x) { return std::exp(-x * x / 2); }
  static double open_fraction(uint32_t word) { return (word + 0.5) * 0x1p-32; }

  Point point_from(uint32_t word, double fraction) const {
    const size_t layer = word % kLayers;
    return {layer, ((static_cast<int32_t>(word) >> 8) + fraction) * 0x1p-23 * widths_[layer]};
  }

  /// Whether the next layer lies above it, so that it is under the curve at any height.
  bool is_covered(Point point) const { return std::abs(point.x) < widths_[point.layer + 1]; }

  /// For the one point in 70 that is not, with a new block for each attempt.
  double settle(Point point, const RandomStream& stream, size_t element) const {
    for (uint64_t attempt = 1; !is_covered(point); ++attempt) {
      const RandomStream::Block words = stream.block(element, attempt);
      const double fraction = open_fraction(words[0]);
      if (point.layer == 0) {
        const double beyond = -std::log(fraction) / kTailStart;
        if (open_fraction(words[1]) < bell(beyond)) return std::copysign(kTailStart + beyond, point.x);
      } else if (std::lerp(heights_[point.layer], heights_[point.layer + 1], fraction) < bell(point.x)) {
        break;
      } else {
        point = point_from(words[2], open_fraction(words[3]));
      }
    }
    return point.x;
  }

  std::array<double, kLayers + 1> widths_{};
  std::array<double, kLayers + 1> heights_{};  // Of each layer's floor.
};

}  // namespace

void draw_normal(const Draws& draws, std::span<double> values) {
  static const Ziggurat kZiggurat;
  for (size_t i = 0; i < values.size(); ++i) values[i] = kZiggurat.draw(draws, i);
}

}  // namespace graphopt::ops
