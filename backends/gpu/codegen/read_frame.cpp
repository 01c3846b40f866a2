#include "ops/image/read_frame.h"

#include "gpu/codegen/family.h"
#include "gpu/codegen/scalars.h"
#include "gpu/codegen/writer.h"

// A work-item makes all channels of one pixel.

namespace graphopt::gpu::codegen {
namespace {

std::string element_of(Writer& writer, const TensorView& view, const Index& offset) {
  return writer.load_one(view, Position().with(offset, Walk(view)));
}

/// Calls body(source position, weight) for each tap of the pixel `inside` the axis's range.
void for_each_tap(Writer& writer, const FrameMap::Axis& axis, const Index& inside,
                  absl::FunctionRef<void(const Index&, const std::string&)> body) {
  const TensorView firsts = table_view(Tensor::copy_of(axis.firsts, {std::ssize(axis.firsts)}));
  const TensorView weights = table_view(Tensor::copy_of(axis.weights, {std::ssize(axis.weights)}));
  const auto taps = static_cast<int64_t>(axis.taps);
  const Index first(element_of(writer, firsts, inside));
  writer.loop(0, taps, 1, [&](const Index& tap) {
    body(writer.let("source", first + tap), element_of(writer, weights, inside * taps + tap));
  });
}

Values colour_at(Writer& writer, const FrameMap& map, const TensorView& bytes, const Index& row,
                 const Index& column) {
  const auto pitch = static_cast<int64_t>(map.pitch);
  const auto byte = [&](const Index& offset) { return text("(float){}", element_of(writer, bytes, offset)); };
  Values colour;
  if (!is_nv12(map.frame.pixels)) {
    const auto colours = static_cast<int64_t>(map.colours);
    for (int64_t i = 0; i < colours; ++i) colour.push_back(byte(row * pitch + column * colours + i));
    return colour;
  }
  const YuvMatrix matrix = yuv_matrix(map.frame.pixels);
  const Index chroma = writer.let("chroma", (row / 2 + map.frame.height) * pitch + column / 2 * 2);
  const std::string luma = byte(row * pitch + column);
  const std::string y = writer.define(
      "float", "y", text("{} * fmax({} - {}, 0.0f)", literal(matrix.gain), luma, literal(matrix.black)));
  const std::string u = writer.define("float", "u", byte(chroma) + " - 128.0f");
  const std::string v = writer.define("float", "v", byte(chroma + 1) + " - 128.0f");
  for (const auto& [of_u, of_v] :
       {std::pair(0.0F, matrix.red_v), {matrix.green_u, matrix.green_v}, {matrix.blue_u, 0.0F}})
    colour.push_back(
        text("fmin(fmax({} + {} * {} + {} * {}, 0.0f), 255.0f)", y, literal(of_u), u, literal(of_v), v));
  return colour;
}

LaunchSequence make_read_frame(const ir::Node& node) {
  const FrameMap map = node.op().as<ops::ReadFrame>()->map();
  const TensorView bytes = input_view(node, 0);
  const TensorView output = output_view(node);
  const size_t down = map.is_planar ? 2 : 1;

  Writer writer("read_frame");
  const Position at = writer.spread(Walk(output.shape, {down, down + 1}));
  const Index y = writer.let("row", at.coordinate(down) - static_cast<int64_t>(map.rows.begin));
  const Index x = writer.let("column", at.coordinate(down + 1) - static_cast<int64_t>(map.columns.begin));
  const Values sums = writer.floats("sum", static_cast<int64_t>(map.colours), literal(map.border[0]));
  writer.when(all_of({below(y, std::ssize(map.rows.firsts)), below(x, std::ssize(map.columns.firsts))}), [&] {
    for (const std::string& sum : sums) writer.line("{} = 0.0f;", sum);
    for_each_tap(writer, map.rows, y, [&](const Index& row, const std::string& row_weight) {
      for_each_tap(writer, map.columns, x, [&](const Index& column, const std::string& weight) {
        const Values colour = colour_at(writer, map, bytes, row, column);
        for (size_t i = 0; i < sums.size(); ++i)
          writer.line("{} += {} * {} * {};", sums[i], row_weight, weight, colour[i]);
      });
    });
  });
  for (size_t channel = 0; channel < map.channels; ++channel) {
    Values terms;
    for (size_t i = 0; i < sums.size(); ++i) {
      if (map.mix[channel][i] != 0) terms.push_back(text("{} * {}", literal(map.mix[channel][i]), sums[i]));
    }
    writer.store(output,
                 at.with(static_cast<int64_t>(channel), Walk(output.shape, {map.is_planar ? size_t{1} : 3})),
                 {text("({} - {}) * {}", join(terms, " + "), literal(map.mean[channel]),
                       literal(map.scale[channel]))});
  }
  return {{writer.finish()}};
}

}  // namespace

const Family kReadFrame{is_one_of<ops::ReadFrame>, no_refusal, [](const ir::Node& node) {
                          return sole_candidate("read_frame", node, make_read_frame);
                        }};

}  // namespace graphopt::gpu::codegen
