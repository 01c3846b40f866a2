#include <algorithm>
#include <array>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

// Ops on boxes and regions of images.

namespace graphopt::ops {
namespace {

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

  void infer(Inference& inference) const override {
    inference.require_dims(0, {Dim::unknown(), Dim::unknown(), 4});
    inference.require_dims(1, {inference.dims(0)[0], Dim::unknown(), inference.dims(0)[1]});
    for (const size_t scalar : {2, 3, 4}) inference.require_scalar(scalar);
    inference.set_dims({Dim::unknown(), 3});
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

  static Tensor as_floats(const Tensor& x) {
    return x.type() == ElementType::Float32
               ? x
               : make_tensor(ElementType::Float32, x.shape(), read_elements<double>(x));
  }

  std::vector<Tensor> produce(Inputs inputs, size_t /*output_count*/) const override {
    const Tensor boxes = as_floats(inputs[0]);
    const Tensor all_scores = as_floats(inputs[1]);
    const auto [batch, classes, count] = split_at(all_scores.shape(), 1);
    const int64_t most = inputs[2] ? read_scalar<int64_t>(inputs[2]) : 0;
    const double most_overlap = inputs[3] ? read_scalar<double>(inputs[3]) : 0;
    const auto least_score = static_cast<float>(inputs[4] ? read_scalar<double>(inputs[4]) : -INFINITY);

    constexpr size_t kBoxesPerCheck = 64;
    Ints rows;
    Ints waiting;
    std::vector<Box> kept;
    for (int64_t line = 0; count > 0 && line < batch * classes; ++line) {
      check_interruption();
      const float* scores = all_scores.data<float>() + line * count;
      waiting.clear();
      kept.clear();
      for (int64_t i = 0; i < count; ++i) {
        if (scores[i] > least_score) waiting.push_back(i);
      }
      const auto is_worse = [=](int64_t a, int64_t b) {
        return scores[a] != scores[b] ? scores[a] < scores[b] : a > b;
      };
      std::ranges::make_heap(waiting, is_worse);
      for (; !waiting.empty() && std::ssize(kept) < most; waiting.pop_back()) {
        if (waiting.size() % kBoxesPerCheck == 0) check_interruption();
        std::ranges::pop_heap(waiting, is_worse);
        const Box box = box_at(boxes.data<float>() + (line / classes * count + waiting.back()) * 4);
        if (std::ranges::any_of(kept, [&](const Box& better) { return box.overlap(better) > most_overlap; }))
          continue;
        kept.push_back(box);
        rows.insert(rows.end(), {line / classes, line % classes, waiting.back()});
      }
    }
    return {make_tensor(ElementType::Int64, {std::ssize(rows) / 3, 3}, rows)};
  }
};

/// Refuses a coordinate that would take for ever to sample.
template <class Real>
Real checked_coordinate(Real value) {
  constexpr Real kFarthest = 1 << 20;
  if (!(std::abs(value) <= kFarthest)) fail(ErrorCode::InvalidInput, "a region reaches to {}", value);
  return value;
}

double max_or_nan(double a, double b) { return a > b || std::isnan(a) ? a : b; }

void check_images(const Inference& inference) {
  inference.require_rank(0, 4);
  if (inference.dims(0)[2] == 0 || inference.dims(0)[3] == 0) inference.reject("its images are empty");
}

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

  void infer(Inference& inference) const override {
    check_images(inference);
    inference.require_rank(2, 1);
    inference.require_dims(1, {inference.dims(2)[0], 4});
    constexpr int64_t kMostSamples = 256;
    if (sampling_ratio > kMostSamples) inference.reject("its sampling_ratio is above {}", kMostSamples);
    inference.set_dims({inference.dims(1)[0], inference.dims(0)[1], output_height, output_width});
  }

  /// A bin along one axis: the pixels that its samples read, two for each that lies on the image.
  struct Bin {
    std::vector<std::pair<int64_t, double>> taps;
    int64_t samples;
  };

  /// In the data's precision, as in torchvision and ONNX Runtime: 70 * 0.1f is 7 in float32, and the little
  /// more that it is in double would add a sample.
  template <class Real>
  std::vector<Bin> bins(double from, double to, int64_t count, int64_t size) const {
    const Real shift = coordinates == Coordinates::HalfPixel ? 0.5 : 0;
    const Real start = checked_coordinate(static_cast<Real>(from * spatial_scale) - shift);
    const Real length = checked_coordinate(static_cast<Real>(to * spatial_scale) - shift) - start;
    const Real width = (shift > 0 ? length : std::max<Real>(length, 1)) / static_cast<Real>(count);
    const int64_t samples =
        sampling_ratio > 0 ? sampling_ratio : std::max<int64_t>(std::llround(std::ceil(width)), 0);
    std::vector<Bin> all(count, {{}, samples});
    for (int64_t i = 0; i < count * samples; ++i) {
      const int64_t bin = i / samples;
      const double at = start + static_cast<Real>(bin) * width +
                        (static_cast<Real>(i % samples) + Real{0.5}) * width / static_cast<Real>(samples);
      if (at < -1 || at > static_cast<double>(size)) continue;
      const double inside = std::clamp(at, 0.0, static_cast<double>(size - 1));
      const auto low = static_cast<int64_t>(inside);
      const double past = inside - static_cast<double>(low);
      all[bin].taps.emplace_back(low, 1 - past);
      all[bin].taps.emplace_back(std::min(low + 1, size - 1), past);
    }
    return all;
  }

  /// The maximum is that of the weighted pixels, not of the interpolated samples, as ONNX's tests have it.
  double pool(const double* plane, int64_t width, const Bin& down, const Bin& across) const {
    const int64_t samples = down.samples * across.samples;
    const bool all_inside = samples > 0 && std::ssize(down.taps) * std::ssize(across.taps) == 4 * samples;
    double sum = 0;
    double peak = all_inside ? -INFINITY : 0;
    for (const auto& [y, y_weight] : down.taps) {
      for (const auto& [x, x_weight] : across.taps) {
        const double term = y_weight * x_weight * plane[y * width + x];
        sum += term;
        peak = max_or_nan(peak, term);
      }
    }
    return mode == Mode::Max ? peak : sum / static_cast<double>(std::max<int64_t>(samples, 1));
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    const Shape& shape = inputs[0].shape();
    const auto x = read_elements<double>(inputs[0]);
    const auto corners = read_elements<double>(inputs[1]);
    const auto bins_of =
        inputs[0].type() == ElementType::Float64 ? &RoiAlign::bins<double> : &RoiAlign::bins<float>;
    std::vector<double> y;
    for (const double* region = corners.data(); const int64_t image : read_elements<int64_t>(inputs[2])) {
      const std::vector<Bin> columns = (this->*bins_of)(region[0], region[2], output_width, shape[3]);
      const std::vector<Bin> rows = (this->*bins_of)(region[1], region[3], output_height, shape[2]);
      for (int64_t channel = 0; channel < shape[1]; ++channel) {
        const double* plane = &x[(resolve_index(image, shape[0]) * shape[1] + channel) * shape[2] * shape[3]];
        for (const Bin& row : rows) {
          check_interruption();
          for (const Bin& column : columns) y.push_back(pool(plane, shape[3], row, column));
        }
      }
      region += 4;
    }
    write_elements(outputs[0], y);
  }
};

/// Each region is its image's number, then x1, y1, x2, y2, both ends included. An empty bin gives zero.
struct MaxRoiPool : Definition<MaxRoiPool> {
  static constexpr std::string_view kName = "MaxRoiPool";
  Ints pooled_shape;
  float spatial_scale = 1;

  Fields fields() { return {{"pooled_shape", pooled_shape}, {"spatial_scale", spatial_scale}}; }
  static Signature describe() { return {.inputs = {kReals, kReals.decisive()}}; }

  void infer(Inference& inference) const override {
    check_images(inference);
    inference.require_dims(1, {Dim::unknown(), 5});
    if (pooled_shape.size() != 2) inference.reject("pooled_shape must hold a height and a width");
    inference.set_dims({inference.dims(1)[0], inference.dims(0)[1], pooled_shape[0], pooled_shape[1]});
  }

  /// In float32, which decides the edges as in torchvision and ONNX Runtime.
  std::pair<int64_t, int64_t> bin(double from, double to, int64_t index, int64_t count, int64_t size) const {
    const auto pixel = [&](double at) {
      return std::llround(checked_coordinate(static_cast<float>(at * spatial_scale)));
    };
    const int64_t start = pixel(from);
    const float width =
        static_cast<float>(std::max<int64_t>(pixel(to) - start + 1, 1)) / static_cast<float>(count);
    const auto edge = [&](float offset) {
      return std::clamp<int64_t>(start + std::llround(offset), 0, size);
    };
    return {edge(std::floor(static_cast<float>(index) * width)),
            edge(std::ceil(static_cast<float>(index + 1) * width))};
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    const Shape& shape = inputs[0].shape();
    const auto x = read_elements<double>(inputs[0]);
    const auto regions = read_elements<double>(inputs[1]);
    std::vector<double> y;
    for_each_index(outputs[0].shape(), [&](const Ints& index) {
      const double* region = &regions[index[0] * 5];
      const int64_t image = resolve_index(std::llround(checked_coordinate(region[0])), shape[0]);
      const auto [top, bottom] = bin(region[2], region[4], index[2], pooled_shape[0], shape[2]);
      const auto [left, right] = bin(region[1], region[3], index[3], pooled_shape[1], shape[3]);
      double peak = top < bottom && left < right ? -INFINITY : 0;
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column)
          peak = max_or_nan(peak, x[((image * shape[1] + index[1]) * shape[2] + row) * shape[3] + column]);
      }
      y.push_back(peak);
    });
    write_elements(outputs[0], y);
  }
};

}  // namespace

void add_detection_ops(Registry& registry) { registry.add<NonMaxSuppression, RoiAlign, MaxRoiPool>(); }

}  // namespace graphopt::ops
