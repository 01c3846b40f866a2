#pragma once

#include "io/camera/frame_map.h"
#include "ops/definition.h"

namespace graphopt::ops {

/// Decodes, resizes and scales a camera's bytes into a batch of one image, in one pass.
struct ReadFrame : Definition<ReadFrame> {
  static constexpr std::string_view kName = "ReadFrame";
  static constexpr bool kIsStandard = false;

  std::string pixels = "rgb";
  Ints frame;      ///< Height, width and pitch.
  Ints size;       ///< The result's height and width.
  Ints placement;  ///< As ImagePlacement.
  int64_t channels = 3;
  bool bgr = false;
  bool channels_last = false;
  bool antialias = false;
  int64_t border = 0;
  ir::Floats mean{0, 0, 0};
  ir::Floats scale{1, 1, 1};

  /// The options' size must be set.
  static ReadFrame of(const FrameFormat& format, const ImageOptions& options);

  Fields fields() {
    return {{"pixels", pixels},
            {"frame", frame},
            {"size", size},
            {"placement", placement},
            {"channels", channels},
            {"bgr", bgr},
            {"channels_last", channels_last},
            {"antialias", antialias},
            {"border", border},
            {"mean", mean},
            {"scale", scale}};
  }

  static Signature describe() { return {.inputs = {kIntegers}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Float32;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  FrameInfo info() const;
  FrameMap map() const { return {info().format, image_options(), info().placement}; }

 private:
  ImageOptions image_options() const;
};

}  // namespace graphopt::ops
