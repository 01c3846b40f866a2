#include "ops/image/detection.h"

#include <cmath>

#include "ops/common/axes.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

Tensor as_floats(const Tensor& x) {
  return x.type() == ElementType::Float32
             ? x
             : make_tensor(ElementType::Float32, x.shape(), read_elements<double>(x));
}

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

/// A bin along one axis: the pixels that its samples read, two for each that lies on the image.
struct RoiBin {
  std::vector<std::pair<int64_t, double>> taps;
  int64_t samples;
};

template <class Real>
std::vector<RoiBin> bins_along(const RoiAlign& op, double from, double to, int64_t count, int64_t size) {
  const RoiAlign::Samples<Real> samples(op, from, to, count);
  std::vector<RoiBin> all(count, {{}, samples.per_bin});
  for (int64_t i = 0; i < count * samples.per_bin; ++i) {
    const int64_t bin = i / samples.per_bin;
    if (const auto taps = samples.taps(bin, i % samples.per_bin, size))
      all[bin].taps.insert(all[bin].taps.end(), taps->begin(), taps->end());
  }
  return all;
}

/// The maximum is that of the weighted pixels, not of the interpolated samples, as ONNX's tests have it.
double pool_bin(RoiAlign::Mode mode, const double* plane, int64_t width, const RoiBin& down,
                const RoiBin& across) {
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
  return mode == RoiAlign::Mode::Max ? peak : sum / static_cast<double>(std::max<int64_t>(samples, 1));
}

}  // namespace

NonMaxSuppression::Limits::Limits(Inputs inputs)
    : most(inputs[2] ? read_scalar<int64_t>(inputs[2]) : 0),
      most_overlap(inputs[3] ? read_scalar<double>(inputs[3]) : 0),
      least_score(static_cast<float>(inputs[4] ? read_scalar<double>(inputs[4]) : -INFINITY)) {}

void NonMaxSuppression::infer(Inference& inference) const {
  inference.require_dims(0, {Dim::unknown(), Dim::unknown(), 4});
  inference.require_dims(1, {inference.dims(0)[0], Dim::unknown(), inference.dims(0)[1]});
  for (const size_t scalar : {2, 3, 4}) inference.require_scalar(scalar);
  inference.set_dims({Dim::unknown(), 3});
}

std::vector<Tensor> NonMaxSuppression::produce(Inputs inputs, size_t /*output_count*/) const {
  const Tensor boxes = as_floats(inputs[0]);
  const Tensor all_scores = as_floats(inputs[1]);
  const auto [batch, classes, count] = split_at(all_scores.shape(), 1);
  const Limits limits(inputs);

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
      if (scores[i] > limits.least_score) waiting.push_back(i);
    }
    const auto is_worse = [=](int64_t a, int64_t b) {
      return scores[a] != scores[b] ? scores[a] < scores[b] : a > b;
    };
    std::ranges::make_heap(waiting, is_worse);
    for (; !waiting.empty() && std::ssize(kept) < limits.most; waiting.pop_back()) {
      if (waiting.size() % kBoxesPerCheck == 0) check_interruption();
      std::ranges::pop_heap(waiting, is_worse);
      const Box box = box_at(boxes.data<float>() + (line / classes * count + waiting.back()) * 4);
      if (std::ranges::any_of(kept,
                              [&](const Box& better) { return box.overlap(better) > limits.most_overlap; }))
        continue;
      kept.push_back(box);
      rows.insert(rows.end(), {line / classes, line % classes, waiting.back()});
    }
  }
  return {make_tensor(ElementType::Int64, {std::ssize(rows) / 3, 3}, rows)};
}

template <class Real>
RoiAlign::Samples<Real>::Samples(const RoiAlign& op, double from, double to, int64_t bins) {
  const Real shift = op.coordinates == Coordinates::HalfPixel ? 0.5 : 0;
  start = checked_coordinate(static_cast<Real>(from * op.spatial_scale) - shift);
  const Real length = checked_coordinate(static_cast<Real>(to * op.spatial_scale) - shift) - start;
  width = (shift > 0 ? length : std::max<Real>(length, 1)) / static_cast<Real>(bins);
  per_bin = op.sampling_ratio > 0 ? op.sampling_ratio : std::max<int64_t>(std::llround(std::ceil(width)), 0);
}

template struct RoiAlign::Samples<float>;

void RoiAlign::infer(Inference& inference) const {
  check_images(inference);
  inference.require_rank(2, 1);
  inference.require_dims(1, {inference.dims(2)[0], 4});
  constexpr int64_t kMostSamples = 256;
  if (sampling_ratio > kMostSamples) inference.reject("its sampling_ratio is above {}", kMostSamples);
  inference.set_dims({inference.dims(1)[0], inference.dims(0)[1], output_height, output_width});
}

void RoiAlign::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const auto x = read_elements<double>(inputs[0]);
  const auto corners = read_elements<double>(inputs[1]);
  const auto bins_of = inputs[0].type() == ElementType::Float64 ? bins_along<double> : bins_along<float>;
  std::vector<double> y;
  for (const double* region = corners.data(); const int64_t image : read_elements<int64_t>(inputs[2])) {
    const std::vector<RoiBin> columns = bins_of(*this, region[0], region[2], output_width, shape[3]);
    const std::vector<RoiBin> rows = bins_of(*this, region[1], region[3], output_height, shape[2]);
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const double* plane = &x[(resolve_index(image, shape[0]) * shape[1] + channel) * shape[2] * shape[3]];
      for (const RoiBin& row : rows) {
        check_interruption();
        for (const RoiBin& column : columns) y.push_back(pool_bin(mode, plane, shape[3], row, column));
      }
    }
    region += 4;
  }
  write_elements(outputs[0], y);
}

void MaxRoiPool::infer(Inference& inference) const {
  check_images(inference);
  inference.require_dims(1, {Dim::unknown(), 5});
  if (pooled_shape.size() != 2) inference.reject("pooled_shape must hold a height and a width");
  inference.set_dims({inference.dims(1)[0], inference.dims(0)[1], pooled_shape[0], pooled_shape[1]});
}

int64_t MaxRoiPool::image_of(double number, int64_t images) {
  return resolve_index(std::llround(checked_coordinate(number)), images);
}

std::pair<int64_t, int64_t> MaxRoiPool::bin(double from, double to, int64_t index, int64_t count,
                                            int64_t size) const {
  const auto pixel = [&](double at) {
    return std::llround(checked_coordinate(static_cast<float>(at * spatial_scale)));
  };
  const int64_t start = pixel(from);
  const float width =
      static_cast<float>(std::max<int64_t>(pixel(to) - start + 1, 1)) / static_cast<float>(count);
  const auto edge = [&](float offset) { return std::clamp<int64_t>(start + std::llround(offset), 0, size); };
  return {edge(std::floor(static_cast<float>(index) * width)),
          edge(std::ceil(static_cast<float>(index + 1) * width))};
}

void MaxRoiPool::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const auto x = read_elements<double>(inputs[0]);
  const auto regions = read_elements<double>(inputs[1]);
  std::vector<double> y;
  for_each_index(outputs[0].shape(), [&](const Ints& index) {
    const double* region = &regions[index[0] * 5];
    const int64_t image = image_of(region[0], shape[0]);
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

void add_detection_ops(Registry& registry) { registry.add<NonMaxSuppression, RoiAlign, MaxRoiPool>(); }

}  // namespace graphopt::ops
