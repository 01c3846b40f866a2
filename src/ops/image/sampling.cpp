#include "ops/image/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

using Taps = std::vector<Resize::Tap>;

double weighted_sum(const double* plane, const Taps& taps) {
  double sum = 0;
  for (const auto& [source, weight] : taps) sum += weight * plane[source];
  return sum;
}

}  // namespace

double Sampler::fold(double at, int64_t size) const {
  const auto last = static_cast<double>(size - 1);
  const double margin = align_corners ? 0 : 0.5;
  if (outside == Outside::Reflection && last + margin > 0)
    at = std::abs(std::remainder(at + margin, 2 * (last + 2 * margin))) - margin;
  return outside == Outside::Zeros ? at : std::clamp(at, 0.0, last);
}

Taps Sampler::along(const Taps& outer, double at, int64_t size) const {
  constexpr double kFarthest = 0x1p50;
  if (size == 0) return {};
  if (std::isnan(at)) return {{0, at}};
  at = std::clamp(at, -kFarthest, kFarthest);
  if (mode != Resize::Mode::Cubic) at = fold(at, size);
  if (mode == Resize::Mode::Nearest) at = std::nearbyint(at);
  const int reach = mode == Resize::Mode::Cubic ? 2 : 1;
  Taps taps;
  for (int k = 1 - reach; k <= reach; ++k) {
    const double pixel = std::floor(at) + k;
    const double weight = interpolation_weight(pixel - at, reach == 2 ? std::optional(-0.75) : std::nullopt);
    const int64_t source = std::llround(fold(pixel, size));
    if (weight == 0 || source < 0 || source >= size) continue;
    for (const Resize::Tap& tap : outer) taps.push_back({tap.source * size + source, tap.weight * weight});
  }
  return taps;
}

void GridSample::infer(Inference& inference) const {
  const Dims& x = inference.dims(0);
  if (x.size() < 3) inference.reject("its input needs a batch, channels and a spatial axis");
  inference.require_rank(1, x.size());
  Dims dims = inference.dims(1);
  dims[0] = inference.unify(dims[0], x[0], "the batches");
  inference.unify(dims.back(), std::ssize(x) - 2, "the numbers of coordinates and of spatial axes");
  dims.pop_back();
  dims.insert(dims.begin() + 1, x[1]);
  inference.set_dims(std::move(dims));
}

void GridSample::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const auto [batch, channels, area] = split_at(shape, 1);
  const int64_t points = split_at(outputs[0].shape(), 1).inner;
  const int64_t axes = std::ssize(shape) - 2;
  const auto x = read_elements<double>(inputs[0]);
  const auto grid = read_elements<double>(inputs[1]);
  // The frameworks' precision decides between two pixels that are equally near.
  const bool is_float32 = sampler.mode == Resize::Mode::Nearest && inputs[1].type() != ElementType::Float64;
  std::vector<double> y(outputs[0].size());
  for (int64_t point = 0; point < batch * points; ++point) {
    check_interruption();
    Taps taps{{0, 1}};
    for (int64_t axis = 0; axis < axes; ++axis) {
      const double place = grid[(point + 1) * axes - 1 - axis];
      const int64_t size = shape[axis + 2];
      taps = sampler.along(taps,
                           is_float32 ? sampler.unnormalize(static_cast<float>(place), size)
                                      : sampler.unnormalize(place, size),
                           size);
    }
    for (int64_t plane = point / points * channels; plane < (point / points + 1) * channels; ++plane)
      y[plane * points + point % points] = weighted_sum(x.data() + plane * area, taps);
  }
  write_elements(outputs[0], y);
}

void AffineGrid::infer(Inference& inference) const {
  auto dims = sizes_in(inference, 1);
  if (!dims) return;
  const int64_t axes = std::ssize(*dims) - 2;
  if (axes != 2 && axes != 3) inference.reject("its size must have 4 or 5 entries, not {}", dims->size());
  inference.require_dims(0, {dims->front(), axes, axes + 1});
  dims->erase(dims->begin() + 1);
  dims->push_back(axes);
  inference.set_dims(*std::move(dims));
}

void AffineGrid::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = outputs[0].shape();
  const int64_t axes = shape.back();
  const auto matrices = read_elements<double>(inputs[0]);
  std::vector<double> grid;
  for_each_index(shape, [&](const Ints& index) {
    const double* row = &matrices[(index.front() * axes + index.back()) * (axes + 1)];
    double& sum = grid.emplace_back(row[axes]);
    for (int64_t a = 0; a < axes; ++a) sum += row[a] * place(index[axes - a], shape[axes - a]);
  });
  write_elements(outputs[0], grid);
}

void add_sampling_ops(Registry& registry) { registry.add<GridSample, AffineGrid>(); }

}  // namespace graphopt::ops
