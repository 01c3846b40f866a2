#include <algorithm>
#include <cmath>
#include <span>

#include "gpu/codegen/attributes.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/scalars.h"
#include "gpu/codegen/writer.h"

// GridSample. A work-item locates its point on each axis, and then sums the taps around it.

namespace graphopt::gpu::codegen {
namespace {

/// Up to this size, a float32 holds every half of a pixel within two periods of a reflection.
constexpr int64_t kLongestSampledAxis = int64_t{1} << 20;

/// As in the reference kernel, a point lies no further out than this.
constexpr float kFarthestPoint = 0x1p50F;

std::string sampling_mode(const ir::Node& node) {
  return attribute_of<std::string>(node.op(), "mode", "linear");
}

/// One point on one spatial axis of the image.
class SampledAxis {
 public:
  SampledAxis(Writer& writer, const ir::Node& node, Walk pixels, const std::string& place)
      : writer_(writer),
        pixels_(std::move(pixels)),
        size_(pixels_.count()),
        span_(flag_of(node.op(), "align_corners") ? size_ - 1 : size_),
        reach_(sampling_mode(node) == "cubic" ? 2 : 1),
        is_nearest_(sampling_mode(node) == "nearest") {
    const auto padding = attribute_of<std::string>(node.op(), "padding_mode", "zeros");
    has_zeros_ = padding == "zeros";
    reflects_ = padding == "reflection" && span_.value() > 0;
    if (is_nearest_) {
      locate_nearest(place);
    } else {
      locate_between(place);
    }
  }

  /// Visits each pixel of the image that has a weight. The others may hold anything.
  void for_each_tap(const Position& at,
                    absl::FunctionRef<void(const Position&, const std::string&)> body) const {
    const auto visit = [&](const std::string& unfolded, const std::string& weight) {
      const Index pixel = Index(writer_.define("u32", "pixel", unfolded));
      writer_.when(all_of({weight + " != 0", has_zeros_ ? below(pixel, size_) : ""}),
                   [&] { body(at.with(pixel, pixels_), weight); });
    };
    if (is_nearest_) return visit(pixel_, "1.0f");
    writer_.line("#pragma unroll");
    writer_.loop(0, 2 * reach_, 1, [&](const Index& tap) {
      const std::string offset = writer_.define("i32", "offset", text("(i32){} - {}", tap, reach_ - 1));
      visit(fold(text("({} + {})", pixel_, offset)), weight_at(offset));
    });
  }

  /// The condition that a result is NaN on account of the point, given that for the earlier axes.
  std::string is_undefined(const std::string& before) const {
    const std::string reach = text("({} != 0 ? {} : 0)", fraction_, reach_);
    const std::string has_tap = text("{0} + {1} >= 0 && {0} - max({1} - 1, 0) < {2}", pixel_, reach, size_);
    return text("({0} != {0} || ({1}))", coordinate_, all_of({before, has_zeros_ ? has_tap : ""}));
  }

 private:
  static std::string real(double number) { return literal(static_cast<float>(number)); }
  static std::string half_of(const Extent& pixels) {
    return pixels.is_free() ? text("(0.5f * {})", as_real(pixels))
                            : real(0.5 * static_cast<double>(pixels.value()));
  }
  std::string half_span() const { return half_of(span_); }
  std::string period() const { return as_real(2 * span_); }

  /// Within limits past which nothing changes. NaN gives the lower one.
  std::string limited(const std::string& coordinate) const {
    return text("fmin(fmax({}, {}), {})", coordinate, real(reflects_ ? -kFarthestPoint : -4),
                reflects_ ? real(kFarthestPoint) : as_real(size_ + 4));
  }

  /// Brings a pixel on to the image, unless there are zeros around that.
  std::string fold(const std::string& pixel) const {
    if (has_zeros_) return pixel;
    if (!reflects_) return text("min(max({}, 0), {})", pixel, size_ - 1);
    const std::string turn = writer_.define("i32", "turn", text("({0} % {1} + {1}) % {1}", pixel, 2 * span_));
    return text("min({0}, {1} - {0})", turn, size_ + span_ - 1);
  }

  /// It rounds as the frameworks do, which decides between two pixels that are equally near.
  void locate_nearest(const std::string& place) {
    coordinate_ = writer_.define("float", "coordinate",
                                 text("rounded_product(({} + 1.0f) * 0.5f, {}) - {}", place, as_real(span_),
                                      real(span_ == size_ ? 0.5 : 0)));
    const std::string at = writer_.define(
        "float", "at",
        reflects_ ? text("fmod({}, {})", limited(coordinate_), period()) : limited(coordinate_));
    const std::string whole = writer_.define("i32", "whole", text("(i32)floor({})", at));
    const std::string low = writer_.define("i32", "low", fold(whole));
    const std::string high = writer_.define("i32", "high", fold(text("({} + 1)", whole)));
    const std::string middle = writer_.define("float", "middle", text("{} + 0.5f", whole));
    pixel_ =
        writer_.define("i32", "nearest",
                       text("{0} < {1} || ({0} == {1} && {2} % 2 == 0) ? {2} : {3}", at, middle, low, high));
    fraction_ = "0";
  }

  /// The fraction is computed from the place itself: a coordinate in the hundreds has lost its last digits.
  void locate_between(std::string place) {
    if (reflects_) {
      place = writer_.define(
          "float", "place",
          text("fabs({0}) * {1} < {2} ? fmod({0}, 4.0f) : {0}", place, half_span(), real(kFarthestPoint)));
    }
    const std::string centre = half_of(size_ - 1);
    coordinate_ = writer_.define("float", "coordinate", text("fma({}, {}, {})", place, half_span(), centre));
    const std::string at = writer_.define("float", "at", limited(coordinate_));
    const std::string whole = writer_.variable("float", "whole", text("floor({})", at));
    const std::string rest = text("fma({}, {}, {} - {})", place, half_span(), centre, whole);
    fraction_ = writer_.variable("float", "fraction", "0");
    writer_.when(text("{0} == {1} && fabs({0}) < {2}", at, coordinate_, real(kFarthestPoint)), [&] {
      writer_.line("if ({} < 0) {} -= 1.0f;", rest, whole);
      writer_.line("{} = {};", fraction_, rest);
    });
    pixel_ = writer_.define("i32", "whole",
                            reflects_ ? text("(i32)fmod({}, {})", whole, period()) : "(i32)" + whole);
  }

  /// Of the pixel this far after the one that the point lies in. The cubic coefficient is -0.75.
  std::string weight_at(const std::string& offset) const {
    // Each is the fraction or its complement, whose small values must not be rounded away.
    std::string near = writer_.define("float", "near", text("{0} > 0 ? {1} : 1.0f - {1}", offset, fraction_));
    if (reach_ == 1) return near;
    const std::string far =
        writer_.define("float", "far", text("{0} > 0 ? 1.0f - {1} : {1}", offset, fraction_));
    return writer_.define(
        "float", "weight",
        text("{0} == 0 || {0} == 1 ? {1} * (1.0f + {2} - 1.25f * {2} * {2}) : -0.75f * {2} * {1} * {1}",
             offset, near, far));
  }

  Writer& writer_;
  Walk pixels_;
  Extent size_;
  Extent span_;  // The pixels from the place -1 to the place 1.
  int64_t reach_;
  bool is_nearest_;
  bool has_zeros_;
  bool reflects_;

  std::string coordinate_;
  std::string pixel_;  // The nearest, or else the one before the point.
  std::string fraction_;
};

Values sum_taps(Writer& writer, const TensorView& image, std::span<const SampledAxis> axes,
                const Position& at) {
  if (axes.empty()) return writer.load(image, at);
  const Values sums = writer.floats("sum", at.lanes(), "0");
  axes.front().for_each_tap(at, [&](const Position& tap, const std::string& weight) {
    const Values values = sum_taps(writer, image, axes.subspan(1), tap);
    for (size_t lane = 0; lane < sums.size(); ++lane)
      writer.line("{} += {} * {};", sums[lane], weight, values[lane]);
  });
  return sums;
}

LaunchSequence make_grid_sample(const ir::Node& node) {
  const TensorView output = output_view(node);
  const size_t rank = output.shape.size();
  TensorView image = input_view(node, 0);
  for (size_t axis = 2; axis < rank; ++axis) detach_axis(image, axis);
  TensorView grid = input_view(node, 1);
  const Extent coordinate_stride = grid.strides.back();
  grid.shape = output.shape;
  grid.strides.pop_back();
  grid.strides.insert(grid.strides.begin() + 1, 0);

  Writer writer("grid_sample");
  const Walk walk(output);
  const bool takes_four = walk.moves_as_float4(image) && walk.moves_as_float4(output) &&
                          walk.resting_steps(grid.strides) % kFloat4Lanes == 0;
  const Position at = writer.spread(walk, takes_four ? kFloat4Lanes : 1);
  std::vector<SampledAxis> axes;
  std::string is_undefined = "false";
  for (size_t axis = 2; axis < rank; ++axis) {
    // A point has the last axis's coordinate first.
    TensorView places = grid;
    places.origin += static_cast<int64_t>(rank - 1 - axis) * coordinate_stride;
    axes.emplace_back(writer, node, Walk(image.shape, {rank + axis - 2}), writer.load_one(places, at));
    is_undefined = axes.back().is_undefined(is_undefined);
  }
  Values results = sum_taps(writer, image, axes, at);
  for (std::string& result : results) result = text("{} ? {} : {}", is_undefined, literal(NAN), result);
  writer.store(output, at, results);
  return {{writer.finish()}};
}

std::string grid_sample_refusal(const ir::Node& node) {
  const Shape shape = node.input(0)->type().shape();
  if (*std::max_element(shape.begin() + 2, shape.end()) > kLongestSampledAxis)
    return "its float32 coordinates do not reach past 2^20 pixels";
  if (node.exactness == ir::Exactness::Full && sampling_mode(node) != "nearest")
    return "its exact result decides, which takes sums in float64";
  return type_refusal(node, is_real);
}

}  // namespace

const Family kGridSample{
    [](const ir::Op& op) { return op.name() == "GridSample"; }, grid_sample_refusal,
    [](const ir::Node& node) { return sole_candidate("grid_sample", node, make_grid_sample); }};

}  // namespace graphopt::gpu::codegen
