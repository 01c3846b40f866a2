#include "ops/image/read_frame.h"

#include <algorithm>

#include "ops/registry.h"

namespace graphopt::ops {

ReadFrame ReadFrame::of(const FrameFormat& format, const ImageOptions& options) {
  ReadFrame op;
  op.pixels = to_string(format.pixels);
  op.frame = {format.height, format.width, static_cast<int64_t>(pitch_of(format))};
  op.size = {options.height, options.width};
  const auto [top, left, height, width] = place_frame(format, options);
  op.placement = {top, left, height, width};
  op.channels = options.channels;
  op.bgr = options.bgr;
  op.channels_last = options.layout == ImageLayout::NHWC;
  op.antialias = options.antialias.value_or(options.resize != ResizeMode::Letterbox);
  op.border = options.border;
  if (options.type == ElementType::UInt8) return op;
  op.mean.assign(options.mean.begin(), options.mean.end());
  op.scale.assign(options.scale.begin(), options.scale.end());
  return op;
}

FrameInfo ReadFrame::info() const {
  return {{pixel_format_named(pixels), frame[0], frame[1], frame[2]},
          {placement[0], placement[1], placement[2], placement[3]}};
}

ImageOptions ReadFrame::image_options() const {
  return {.height = size[0],
          .width = size[1],
          .channels = static_cast<int>(std::clamp<int64_t>(channels, 0, 4)),
          .bgr = bgr,
          .layout = channels_last ? ImageLayout::NHWC : ImageLayout::NCHW,
          .mean = {mean[0], mean[1], mean[2]},
          .scale = {scale[0], scale[1], scale[2]},
          .border = static_cast<uint8_t>(border),
          .antialias = antialias};
}

void ReadFrame::infer(Inference& inference) const {
  if (frame.size() != 3 || size.size() != 2 || placement.size() != 4 || mean.size() != 3 || scale.size() != 3)
    inference.reject("a list among its attributes has the wrong length");
  const auto is_far = [](int64_t place) { return place < -(int64_t{1} << 48) || place > int64_t{1} << 48; };
  if (placement[2] < 1 || placement[3] < 1 || std::ranges::any_of(placement, is_far))
    inference.reject("the frame cannot be placed there");
  if (inference.element(0) != ElementType::UInt8) inference.reject("a frame is uint8");
  check_image_options(image_options());
  inference.require_dims(0, ir::to_dims(info().format.shape()));
  inference.set_dims(channels_last ? Dims{1, size[0], size[1], channels}
                                   : Dims{1, channels, size[0], size[1]});
}

void ReadFrame::compute(Inputs inputs, Outputs outputs) const {
  map().apply(inputs[0].data<uint8_t>(), outputs[0].data<float>());
}

void add_read_frame_ops(Registry& registry) { registry.add<ReadFrame>(); }

}  // namespace graphopt::ops
