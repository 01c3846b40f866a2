#include "ops/image/resize.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "ir/assumptions.h"
#include "ops/common/axes.h"
#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

using Fraction = Resize::Fraction;

Dim to_size(double length) {
  if (!(length >= 0 && length < 0x1p62)) fail(ErrorCode::InvalidModel, "it would resize to {}", length);
  return static_cast<int64_t>(length);
}

/// An element that inference could not follow has either sign, but here it is a size.
Dim as_size(const Dim& element) {
  return element.mentions_unknown() && !element.at_least(0) ? Dim::unknown() : element;
}

Dim scaled(const Dim& size, double scale) {
  if (!(scale > 0)) fail(ErrorCode::InvalidModel, "a scale is {}", scale);
  if (scale == std::floor(scale)) return size * to_size(scale);
  // In float32, as ONNX's shape inference has it: 10 * 0.7f is 7 there, and 6.99... in double.
  if (size.is_static()) return to_size(static_cast<float>(size.value()) * static_cast<float>(scale));
  constexpr int64_t kExactInFloat = int64_t{1} << 24;
  int exponent = 0;
  const bool halves = std::frexp(scale, &exponent) == 0.5 && scale * kExactInFloat >= 1;
  return halves && ir::assume_within(size, 0, kExactInFloat) ? size.floor_divide(std::lround(1 / scale))
                                                             : Dim::unknown();
}

/// What a float32 was rounded from, such as 3/10 for 0.3f: the first convergent of its continued fraction
/// that rounds to it.
Fraction as_fraction(double number) {
  constexpr double kLargestDenominator = 0x1p24;
  Fraction before{1, 0};
  Fraction best{std::floor(number), 1};
  for (double rest = number - best.numerator; best.denominator <= kLargestDenominator;) {
    if (static_cast<float>(best.value()) == number) return best;
    const double term = std::floor(1 / rest);
    rest = 1 / rest - term;
    before = std::exchange(
        best, {term * best.numerator + before.numerator, term * best.denominator + before.denominator});
  }
  return {number};
}

std::vector<Fraction> read_fractions(const Tensor& tensor) {
  std::vector<Fraction> fractions;
  std::ranges::transform(read_elements<double>(tensor), std::back_inserter(fractions), as_fraction);
  return fractions;
}

/// The input position at this share of the way through the region of interest.
double within_crop(const Resize::Axis& axis, const Fraction& share) {
  const Fraction& start = axis.crop_start;
  const Fraction& end = axis.crop_end;
  const double sum = start.numerator * end.denominator * (share.denominator - share.numerator) +
                     end.numerator * start.denominator * share.numerator;
  return sum * static_cast<double>(axis.input - 1) /
         (start.denominator * end.denominator * share.denominator);
}

}  // namespace

std::vector<size_t> Resize::resized_axes(size_t rank) const {
  return resolve_axes(axes.empty() ? first_integers(static_cast<int64_t>(rank)) : axes, rank);
}

/// The factor for each resized axis that gives these sizes.
std::vector<Fraction> Resize::scales_for(const Shape& input, const Ints& sizes) const {
  std::vector<Fraction> scales;
  for (const size_t axis : resized_axes(input.size())) {
    scales.push_back(
        {static_cast<double>(sizes[scales.size()]), static_cast<double>(std::max<int64_t>(input[axis], 1))});
  }
  if (fit != Fit::Stretch && !scales.empty()) {
    const auto [least, greatest] = std::ranges::minmax(scales, {}, &Fraction::value);
    scales.assign(scales.size(), fit == Fit::NotLarger ? least : greatest);
  }
  return scales;
}

void Resize::infer(Inference& inference) const {
  const auto is_given = [&](size_t input) {
    return inference.has(input) && product(inference.dims(input)) != 0;
  };
  Dims dims = inference.dims(0);
  if (is_given(2) == is_given(3)) inference.reject("it needs either scales or sizes");
  const std::vector<size_t> resized = resized_axes(dims.size());
  if (inference.list_length(is_given(2) ? 2 : 3).value_or(resized.size()) != resized.size()) {
    inference.reject("it needs one scale or size for each of {} axes", resized.size());
  }
  if (coordinates == Coordinates::Crop) {
    if (!inference.has(1)) inference.reject("it needs a region of interest");
    inference.require_dims(1, {2 * std::ssize(resized)});
  }

  const Tensor scales = is_given(2) ? inference.known_tensor(2) : Tensor();
  const auto sizes = is_given(3) ? inference.contents(3) : std::nullopt;
  const auto input = ir::static_values(dims);
  const auto static_sizes = sizes ? ir::static_values(*sizes) : std::nullopt;
  for (size_t i = 0; i < resized.size(); ++i) {
    Dim& dim = dims[resized[i]];
    const bool was_empty = dim == 0;
    if (scales) {
      dim = scaled(dim, read_elements<double>(scales)[i]);
    } else if (sizes && fit == Fit::Stretch) {
      dim = as_size((*sizes)[i]);
    } else if (static_sizes && input) {
      const auto [numerator, denominator] = scales_for(*input, *static_sizes)[i];
      dim = to_size(static_cast<double>(dim.value()) * numerator / denominator + 0.5);
    } else {
      dim = Dim::unknown();
    }
    if (was_empty && dim.at_least(1)) inference.reject("an empty axis cannot be enlarged");
  }
  inference.set_dims(std::move(dims));
}

std::vector<Resize::Axis> Resize::scaled_axes(const Shape& input, Inputs parameters,
                                              const Shape& result) const {
  const std::vector<Fraction> scales = parameters[2].size() > 0
                                           ? read_fractions(parameters[2])
                                           : scales_for(input, read_elements<int64_t>(parameters[3]));
  const std::vector<size_t> resized = resized_axes(input.size());
  std::vector<Axis> all;
  for (size_t i = 0; i < resized.size(); ++i) {
    Axis axis{resized[i], input[resized[i]], result[resized[i]], scales[i]};
    // Rounding down or up takes an inexact scale at its word: 6 / 1.2f is under 5 in any precision.
    axis.divides_in_float32 = mode == Mode::Nearest && rounding != Rounding::HalfDown &&
                              rounding != Rounding::HalfUp && parameters[2].size() > 0 &&
                              static_cast<float>(scales[i].value()) != scales[i].value();
    all.push_back(axis);
  }
  return all;
}

void Resize::Axis::crop(double start, double end) {
  constexpr double kFarthest = 0x1p20;
  if (!(std::abs(start) < kFarthest && std::abs(end) < kFarthest))
    fail(ErrorCode::InvalidInput, "the region of interest lies far outside the image");
  crop_start = as_fraction(start);
  crop_end = as_fraction(end);
}

std::vector<Resize::Axis> Resize::changed_axes(const Shape& input, Inputs parameters,
                                               const Shape& result) const {
  std::vector<Axis> all = scaled_axes(input, parameters, result);
  if (coordinates == Coordinates::Crop) {
    const auto region = read_elements<double>(parameters[1]);
    for (size_t i = 0; i < all.size(); ++i) all[i].crop(region[i], region[all.size() + i]);
  }
  std::erase_if(all, [](const Axis& axis) {
    return axis.scale.value() == 1 && axis.crop_start.value() == 0 && axis.crop_end.value() == 1;
  });
  return all;
}

double Resize::locate(int64_t position, const Axis& axis) const {
  const auto x = static_cast<double>(position);
  const auto last_input = static_cast<double>(axis.input - 1);
  const auto last_output = static_cast<double>(axis.output - 1);
  const auto unscaled = [&](double length) {
    return axis.divides_in_float32 ? static_cast<float>(length) / static_cast<float>(axis.scale.value())
                                   : length * axis.scale.denominator / axis.scale.numerator;
  };
  switch (coordinates) {
    case Coordinates::HalfPixelSymmetric:
      return last_input / 2 + unscaled(x - last_output / 2);
    case Coordinates::PytorchHalfPixel:
      return axis.output > 1 ? unscaled(x + 0.5) - 0.5 : 0;
    case Coordinates::AlignCorners:
      return axis.output > 1 ? x * last_input / last_output : 0;
    case Coordinates::Asymmetric:
      return unscaled(x);
    case Coordinates::TfNearest:
      return unscaled(x + 0.5);
    case Coordinates::Crop:
      return within_crop(axis, axis.output > 1 ? Fraction{x, last_output} : Fraction{1, 2});
    case Coordinates::HalfPixel:
      break;
  }
  return unscaled(x + 0.5) - 0.5;
}

int64_t Resize::nearest(int64_t position, const Axis& axis) const {
  const double x = locate(position, axis);
  const bool up = rounding == Rounding::Up || (rounding == Rounding::Legacy && axis.scale.value() < 1);
  double rounded = up ? std::ceil(x) : std::floor(x);
  if (rounding == Rounding::HalfDown) rounded = std::ceil(x - 0.5);
  if (rounding == Rounding::HalfUp) rounded = std::floor(x + 0.5);
  return std::clamp<int64_t>(static_cast<int64_t>(rounded), 0, axis.input - 1);
}

std::optional<IndexMap> Resize::index_map(const Shape& input, Inputs parameters, size_t /*output*/,
                                          const Shape& result) const {
  if (!only_picks()) return std::nullopt;
  IndexMap map = identity_map(result);
  for (const Axis& axis : changed_axes(input, parameters, result)) {
    for (int64_t& position : map[axis.index].positions) position = nearest(position, axis);
  }
  return map;
}

double interpolation_weight(double distance, std::optional<double> cubic_coefficient) {
  const double d = std::abs(distance);
  if (!cubic_coefficient) return std::max(1 - d, 0.0);
  const double a = *cubic_coefficient;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
}

/// Antialiasing widens the filter by the inverse of this.
double Resize::squeeze_of(const Axis& axis) const {
  return antialias ? std::min(axis.scale.value(), 1.0) : 1;
}

size_t Resize::most_taps(const Axis& axis) const {
  if (mode == Mode::Nearest) return 1;
  // One for the far end of the filter, and one for rounding.
  return static_cast<size_t>((mode == Mode::Linear ? 2 : 4) / squeeze_of(axis)) + 2;
}

size_t Resize::write_taps(int64_t position, const Axis& axis, Tap* room) const {
  if (mode == Mode::Nearest) {
    room[0] = {nearest(position, axis), 1};
    return 1;
  }
  const auto cubic = mode == Mode::Cubic ? std::optional<double>(cubic_coefficient) : std::nullopt;
  const double squeeze = squeeze_of(axis);
  const double radius = (mode == Mode::Linear ? 1 : 2) / squeeze;
  const double centre = locate(position, axis);
  size_t count = 0;
  double total = 0;
  for (auto k = static_cast<int64_t>(std::ceil(centre - radius)); static_cast<double>(k) <= centre + radius;
       ++k) {
    const int64_t source = std::clamp<int64_t>(k, 0, axis.input - 1);
    const double weight = interpolation_weight((static_cast<double>(k) - centre) * squeeze, cubic);
    if (weight == 0 || (exclude_outside && source != k)) continue;
    room[count++] = {source, weight};
    total += weight;
  }
  for (size_t i = 0; i < count && total != 1; ++i) room[i].weight /= total;
  return count;
}

std::vector<Resize::Tap> Resize::taps(int64_t position, const Axis& axis) const {
  std::vector<Tap> all(most_taps(axis));
  all.resize(write_taps(position, axis, all.data()));
  return all;
}

std::vector<double> Resize::interpolate(const std::vector<double>& x, const Shape& shape,
                                        const Axis& axis) const {
  const AxisSplit split = split_at(shape, axis.index);
  std::vector<double> y(split.outer * axis.output * split.inner);
  for (int64_t position = 0; position < axis.output; ++position) {
    for (const auto& [source, weight] : taps(position, axis)) {
      for (int64_t outer = 0; outer < split.outer; ++outer) {
        const double* from = x.data() + (outer * axis.input + source) * split.inner;
        double* to = y.data() + (outer * axis.output + position) * split.inner;
        for (int64_t i = 0; i < split.inner; ++i) to[i] += weight * from[i];
      }
    }
  }
  return y;
}

bool Resize::extrapolates(int64_t position, const Axis& axis) const {
  const auto at = static_cast<float>(locate(position, axis));
  return at < 0 || at > static_cast<float>(axis.input - 1);
}

void Resize::extrapolate(std::vector<double>& y, const Shape& shape, const Axis& axis) const {
  const AxisSplit split = split_at(shape, axis.index);
  for (int64_t position = 0; position < axis.output; ++position) {
    if (!extrapolates(position, axis)) continue;
    for (int64_t row = 0; row < split.rows(); ++row) y[split.offset(row, position)] = extrapolation_value;
  }
}

void Resize::compute(Inputs inputs, Outputs outputs) const {
  if (only_picks()) return DataMovementOp::compute(inputs, outputs);
  Shape shape = inputs[0].shape();
  auto values = read_elements<double>(inputs[0]);
  const std::vector<Axis> changed = changed_axes(shape, inputs, outputs[0].shape());
  for (const Axis& axis : changed) {
    values = interpolate(values, shape, axis);
    shape[axis.index] = axis.output;
  }
  if (coordinates == Coordinates::Crop) {
    for (const Axis& axis : changed) extrapolate(values, shape, axis);
  }
  if (const ElementType type = inputs[0].type(); is_integer(type)) {
    const double span = std::ldexp(1, static_cast<int>(bit_width(type)));
    const double least = is_signed_integer(type) ? -span / 2 : 0;
    for (double& value : values) value = std::clamp(std::nearbyint(value), least, least + span - 1);
  }
  write_elements(outputs[0], values);
}

void add_resize_ops(Registry& registry) { registry.add<Resize>(); }

}  // namespace graphopt::ops
