#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ops/data_movement/index_map.h"
#include "ops/definition.h"

namespace graphopt::ops {

/// A pixel's share in a point at this distance: linear, or cubic with the given coefficient.
double interpolation_weight(double distance, std::optional<double> cubic_coefficient);

/// Inputs: x, a region of interest that only Coordinates::Crop reads, and either scales or sizes.
struct Resize : Definition<Resize, DataMovementOp> {
  static constexpr std::string_view kName = "Resize";

  enum class Mode : uint8_t { Nearest, Linear, Cubic };
  static constexpr std::array<std::string_view, 3> kModes{"nearest", "linear", "cubic"};

  enum class Coordinates : uint8_t {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    TfNearest,
    Crop
  };
  static constexpr std::array<std::string_view, 7> kCoordinates{
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};

  /// Legacy, which only the importer asks for, rounds down when enlarging, up when shrinking.
  enum class Rounding : uint8_t { HalfDown, HalfUp, Down, Up, Legacy };
  static constexpr std::array<std::string_view, 5> kRoundings{"round_prefer_floor", "round_prefer_ceil",
                                                              "floor", "ceil", "legacy"};

  enum class Fit : uint8_t { Stretch, NotLarger, NotSmaller };
  static constexpr std::array<std::string_view, 3> kFits{"stretch", "not_larger", "not_smaller"};

  Mode mode = Mode::Nearest;
  Coordinates coordinates = Coordinates::HalfPixel;
  Rounding rounding = Rounding::HalfDown;
  Fit fit = Fit::Stretch;
  Ints axes;
  bool antialias = false;
  bool exclude_outside = false;
  float cubic_coefficient = -0.75F;
  float extrapolation_value = 0;

  Fields fields() {
    return {{"mode", mode, kModes},
            {"coordinate_transformation_mode", coordinates, kCoordinates},
            {"nearest_mode", rounding, kRoundings},
            {"keep_aspect_ratio_policy", fit, kFits},
            {"axes", axes},
            {"antialias", antialias},
            {"exclude_outside", exclude_outside},
            {"cubic_coeff_a", cubic_coefficient},
            {"extrapolation_value", extrapolation_value}};
  }

  static Signature describe() {
    return {
        .inputs = {kData, kParameter.optional(), kParameter.deciding_shape().optional(), kSizes.optional()},
        .traits = {.layout_sensitive = true, .exactness = ExactnessRule::Resampling}};
  }

  /// Kept in two parts, so that a position takes one division, which is exact where it ends on a tie.
  struct Fraction {
    double numerator;
    double denominator = 1;

    double value() const { return numerator / denominator; }
  };

  struct Axis {
    size_t index;
    int64_t input;
    int64_t output;
    Fraction scale;
    bool divides_in_float32 = false;
    Fraction crop_start{0};
    Fraction crop_end{1};

    /// Sets the region of interest, or refuses it.
    void crop(double start, double end);
  };

  /// An input position, and its share in an interpolated one.
  struct Tap {
    int64_t source;
    double weight;
  };

  /// The axes that the scales or sizes speak of.
  std::vector<size_t> resized_axes(size_t rank) const;

  /// Those axes, each with its scale and not yet cropped.
  std::vector<Axis> scaled_axes(const Shape& input, Inputs parameters, const Shape& result) const;

  /// The axes on which something changes.
  std::vector<Axis> changed_axes(const Shape& input, Inputs parameters, const Shape& result) const;

  /// Where an output position lies in the input.
  double locate(int64_t position, const Axis& axis) const;

  /// Whether an output position gets the extrapolation value, as it may with Coordinates::Crop.
  bool extrapolates(int64_t position, const Axis& axis) const;

  /// What an output position is made of.
  std::vector<Tap> taps(int64_t position, const Axis& axis) const;

  /// The same without allocating: `room` holds most_taps(). Returns how many there are.
  size_t write_taps(int64_t position, const Axis& axis, Tap* room) const;
  size_t most_taps(const Axis& axis) const;

  /// The input position that the nearest mode picks.
  int64_t nearest(int64_t position, const Axis& axis) const;

  /// Whether it does no more than pick elements, and whether no more than mix them by taps().
  bool only_picks() const { return mode == Mode::Nearest && coordinates != Coordinates::Crop; }
  bool only_mixes() const { return mode != Mode::Nearest && coordinates != Coordinates::Crop; }

  void infer(Inference& inference) const override;
  std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                    const Shape& result) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

 private:
  std::vector<Fraction> scales_for(const Shape& input, const Ints& sizes) const;
  double squeeze_of(const Axis& axis) const;
  std::vector<double> interpolate(const std::vector<double>& x, const Shape& shape, const Axis& axis) const;
  void extrapolate(std::vector<double>& y, const Shape& shape, const Axis& axis) const;
};

}  // namespace graphopt::ops
