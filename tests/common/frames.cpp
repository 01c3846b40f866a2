#include "common/frames.h"

#include <algorithm>

#include "ops/image/read_frame.h"

namespace graphopt::test {

FrameInput random_frame_input(Random& random) {
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  FrameFormat format{static_cast<PixelFormat>(below(6)), 1 + below(40), 1 + below(70)};
  if (is_nv12(format.pixels)) {
    format.height += format.height % 2;
    format.width += format.width % 2;
  }
  if (below(2) == 0) format.pitch = static_cast<int64_t>(pitch_of(format)) + below(9);
  const bool keeps_size = below(5) == 0;
  return {format,
          {.height = keeps_size ? format.height : 1 + below(40),
           .width = keeps_size ? format.width : 1 + below(70),
           .channels = below(4) == 0 ? 1 : 3,
           .bgr = below(2) == 0,
           .layout = static_cast<ImageLayout>(below(2)),
           .mean = {100, 120, 90},
           .scale = {0.01F, 0.02F, -0.03F},
           .resize = static_cast<ResizeMode>(below(3)),
           .crop_fraction = 0.8,
           .antialias = below(2) == 0}};
}

Tensor random_frame(const FrameFormat& format, Random& random) {
  Tensor frame = Tensor::uninitialized(ElementType::UInt8, format.shape());
  std::generate_n(frame.data<uint8_t>(), frame.size(), [&] { return static_cast<uint8_t>(random()); });
  return frame;
}

ir::Graph frame_graph(const FrameInput& frame) {
  ir::Graph graph;
  ir::Value* bytes = graph.add_input("x", {ElementType::UInt8, ir::to_dims(frame.format.shape())});
  graph.add_output(
      "y", graph.add_node({ir::share(ops::ReadFrame::of(frame.format, frame.image)), {bytes}}).output());
  return graph;
}

}  // namespace graphopt::test
