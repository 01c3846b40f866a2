#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ops/definition.h"

// Ops on boxes and regions of images.

namespace graphopt::ops {

/// Inputs: boxes [batch, n, 4], scores [batch, classes, n], the most boxes for a class, and the thresholds
/// for overlap and score. Each row of the result is a batch entry, a class and a box.
struct NonMaxSuppression : Definition<NonMaxSuppression, ir::SelfSizingOp> {
  static constexpr std::string_view kName = "NonMaxSuppression";
  bool center_point_box = false;

  Fields fields() { return {{"center_point_box", center_point_box}}; }
  static Signature describe() {
    return {.inputs = {kReals, kReals, kIndices.optional(), kParameter.optional(), kParameter.optional()}};
  }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Int64;
  }

  /// In float32, because that decides an overlap at the threshold as other runtimes do.
  struct Box {
    std::array<float, 2> low;
    std::array<float, 2> high;

    float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

    float overlap(const Box& other) const {
      float shared = 1;
      for (const size_t a : {0, 1})
        shared *= std::max(std::min(high[a], other.high[a]) - std::max(low[a], other.low[a]), 0.0F);
      return shared > 0 ? shared / (area() + other.area() - shared) : 0;
    }
  };

  Box box_at(const float* numbers) const {
    Box box{};
    for (const size_t a : {0, 1}) {
      const float first = center_point_box ? numbers[a] - numbers[a + 2] / 2 : numbers[a];
      const float second = center_point_box ? numbers[a] + numbers[a + 2] / 2 : numbers[a + 2];
      box.low[a] = std::min(first, second);
      box.high[a] = std::max(first, second);
    }
    return box;
  }

  /// The optional inputs, or their defaults.
  struct Limits {
    explicit Limits(Inputs inputs);

    int64_t most;
    double most_overlap;
    float least_score;
  };

  void infer(Inference& inference) const override;
  std::vector<Tensor> produce(Inputs inputs, size_t output_count) const override;
};

/// Inputs: images, regions as x1, y1, x2, y2, and each region's image.
struct RoiAlign : Definition<RoiAlign> {
  static constexpr std::string_view kName = "RoiAlign";
  enum class Mode : uint8_t { Average, Max };
  static constexpr std::array<std::string_view, 2> kModes{"avg", "max"};
  enum class Coordinates : uint8_t { HalfPixel, OutputHalfPixel };
  static constexpr std::array<std::string_view, 2> kCoordinates{"half_pixel", "output_half_pixel"};

  Mode mode = Mode::Average;
  Coordinates coordinates = Coordinates::HalfPixel;
  int64_t output_height = 1;
  int64_t output_width = 1;
  int64_t sampling_ratio = 0;
  float spatial_scale = 1;

  Fields fields() {
    return {{"mode", mode, kModes},
            {"coordinate_transformation_mode", coordinates, kCoordinates},
            {"output_height", output_height},
            {"output_width", output_width},
            {"sampling_ratio", sampling_ratio},
            {"spatial_scale", spatial_scale}};
  }
  static Signature describe() { return {.inputs = {kReals, kReals.decisive(), kIndices}}; }

  /// Where a region is sampled along one axis. In the data's precision, as in torchvision and ONNX Runtime:
  /// 70 * 0.1f is 7 in float32, and the little more that it is in double would add a sample.
  template <class Real>
  struct Samples {
    /// Refuses a region that would take for ever to sample.
    Samples(const RoiAlign& op, double from, double to, int64_t bins);

    /// The two pixels that a sample reads, with their weights. Nothing if it lies off the image.
    std::optional<std::array<std::pair<int64_t, double>, 2>> taps(int64_t bin, int64_t sample,
                                                                  int64_t size) const {
      const double at = start + static_cast<Real>(bin) * width +
                        (static_cast<Real>(sample) + Real{0.5}) * width / static_cast<Real>(per_bin);
      if (at < -1 || at > static_cast<double>(size)) return std::nullopt;
      const double inside = std::clamp(at, 0.0, static_cast<double>(size - 1));
      const auto low = static_cast<int64_t>(inside);
      const double past = inside - static_cast<double>(low);
      return std::array{std::pair(low, 1 - past), std::pair(std::min(low + 1, size - 1), past)};
    }

    Real start;
    Real width;  ///< Of a bin.
    int64_t per_bin;
  };

  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Each region is its image's number, then x1, y1, x2, y2, both ends included. An empty bin gives zero.
struct MaxRoiPool : Definition<MaxRoiPool> {
  static constexpr std::string_view kName = "MaxRoiPool";
  Ints pooled_shape;
  float spatial_scale = 1;

  Fields fields() { return {{"pooled_shape", pooled_shape}, {"spatial_scale", spatial_scale}}; }
  static Signature describe() { return {.inputs = {kReals, kReals.decisive()}}; }

  static int64_t image_of(double number, int64_t images);

  /// A bin's pixels along one axis. In float32, which decides the edges as in torchvision and ONNX Runtime.
  std::pair<int64_t, int64_t> bin(double from, double to, int64_t index, int64_t count, int64_t size) const;

  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
