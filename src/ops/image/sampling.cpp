#include <algorithm>
#include <array>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/image/resize.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

// Ops that read an image between its pixels, at places that a tensor gives.

namespace graphopt::ops {
namespace {

using Taps = std::vector<Resize::Tap>;

enum class Outside : uint8_t { Zeros, Border, Reflection };

/// How one point is read.
struct Sampler {
  Resize::Mode mode = Resize::Mode::Linear;
  Outside outside = Outside::Zeros;
  bool align_corners = false;

  /// Brings a coordinate onto the image, unless there are zeros around it.
  double fold(double at, int64_t size) const {
    const auto last = static_cast<double>(size - 1);
    const double margin = align_corners ? 0 : 0.5;
    if (outside == Outside::Reflection && last + margin > 0)
      at = std::abs(std::remainder(at + margin, 2 * (last + 2 * margin))) - margin;
    return outside == Outside::Zeros ? at : std::clamp(at, 0.0, last);
  }

  /// The coordinate of a place from -1 to 1.
  template <class Real>
  Real unnormalize(Real place, int64_t size) const {
    const Real half = 0.5;
    return align_corners ? (place + 1) * half * static_cast<Real>(size - 1)
                         : (place + 1) * half * static_cast<Real>(size) - half;
  }

  /// Refines the taps into the axes before by one more axis.
  Taps along(const Taps& outer, double at, int64_t size) const {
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
      const double weight =
          interpolation_weight(pixel - at, reach == 2 ? std::optional(-0.75) : std::nullopt);
      const int64_t source = std::llround(fold(pixel, size));
      if (weight == 0 || source < 0 || source >= size) continue;
      for (const Resize::Tap& tap : outer) taps.push_back({tap.source * size + source, tap.weight * weight});
    }
    return taps;
  }
};

double weighted_sum(const double* plane, const Taps& taps) {
  double sum = 0;
  for (const auto& [source, weight] : taps) sum += weight * plane[source];
  return sum;
}

/// The grid holds a point for each result, from -1 to 1, with the last axis's coordinate first.
struct GridSample : Definition<GridSample> {
  static constexpr std::string_view kName = "GridSample";
  static constexpr std::array<std::string_view, 3> kOutsides{"zeros", "border", "reflection"};
  Sampler sampler;

  Fields fields() {
    return {{"mode", sampler.mode, Resize::kModes},
            {"padding_mode", sampler.outside, kOutsides},
            {"align_corners", sampler.align_corners}};
  }
  static Signature describe() { return {.inputs = {kComputable, kParameter.decisive()}}; }

  void infer(Inference& inference) const override {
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

  void compute(Inputs inputs, Outputs outputs) const override {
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
};

/// Makes GridSample's grid. Inputs: an affine matrix for each image, and the images' shape.
struct AffineGrid : Definition<AffineGrid> {
  static constexpr std::string_view kName = "AffineGrid";
  bool align_corners = false;

  Fields fields() { return {{"align_corners", align_corners}}; }
  static Signature describe() { return {.inputs = {kReals, kSizes}}; }

  void infer(Inference& inference) const override {
    auto dims = sizes_in(inference, 1);
    if (!dims) return;
    const int64_t axes = std::ssize(*dims) - 2;
    if (axes != 2 && axes != 3) inference.reject("its size must have 4 or 5 entries, not {}", dims->size());
    inference.require_dims(0, {dims->front(), axes, axes + 1});
    dims->erase(dims->begin() + 1);
    dims->push_back(axes);
    inference.set_dims(*std::move(dims));
  }

  /// A lone pixel lies in the middle, as in PyTorch.
  double place(int64_t pixel, int64_t size) const {
    return size > 1 ? static_cast<double>(2 * pixel + 1 - size) /
                          static_cast<double>(align_corners ? size - 1 : size)
                    : 0;
  }

  void compute(Inputs inputs, Outputs outputs) const override {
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
};

}  // namespace

void add_sampling_ops(Registry& registry) { registry.add<GridSample, AffineGrid>(); }

}  // namespace graphopt::ops
