#include "ops/conv/deform_conv.h"

#include <array>
#include <cmath>

#include "ops/common/axes.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

struct WeightedPixel {
  int64_t pixel;
  double weight;
};

/// Refines a linear interpolation along the axes before by one more axis. There are zeros around the image.
std::vector<WeightedPixel> interpolated_along(const std::vector<WeightedPixel>& outer, double at,
                                              int64_t size) {
  if (size > 0 && std::isnan(at)) return {{0, at}};
  std::vector<WeightedPixel> refined;
  for (const double neighbour : {std::floor(at), std::floor(at) + 1}) {
    const double share = 1 - std::abs(neighbour - at);
    if (!(share > 0) || neighbour < 0 || neighbour >= static_cast<double>(size)) continue;
    for (const auto& [pixel, weight] : outer)
      refined.push_back({pixel * size + static_cast<int64_t>(neighbour), weight * share});
  }
  return refined;
}

/// What the taps read, as [batch, channels * taps, output...].
Tensor deformed_patches(const DeformConv& op, Inputs inputs, Shape shape) {
  const Shape& weights = inputs[DeformConv::Weights].shape();
  const WindowGeometry axes = op.conv.geometry(inputs[DeformConv::X].shape(), weights);
  const auto [batch, channels, area] = split_at(inputs[DeformConv::X].shape(), 1);
  const Shape kernel(weights.begin() + 2, weights.end());
  const Shape positions(shape.begin() + 2, shape.end());
  const int64_t taps = size_of(kernel);
  const int64_t points = size_of(positions);
  const int64_t sharing = channels / op.offset_group;
  const auto x = read_elements<double>(inputs[DeformConv::X]);
  const auto offsets = read_elements<double>(inputs[DeformConv::Offsets]);
  const auto mask = inputs[DeformConv::Mask] ? read_elements<double>(inputs[DeformConv::Mask])
                                             : std::vector<double>(offsets.size(), 1);
  shape[1] = channels * taps;
  Tensor result(ElementType::Float64, shape);
  auto* const sums = result.data<double>();
  for (int64_t group = 0, row = 0; group < batch * op.offset_group; ++group) {
    for_each_index(kernel, [&](const Ints& tap) {
      check_interruption();
      int64_t point = 0;
      for_each_index(positions, [&](const Ints& position) {
        std::vector<WeightedPixel> read{{0, mask[row * points + point]}};
        for (size_t a = 0; a < axes.size(); ++a) {
          const int64_t usual = position[a] * axes[a].stride + tap[a] * axes[a].dilation - axes[a].pad_before;
          const double moved = static_cast<double>(usual) + offsets[(row * axes.size() + a) * points + point];
          read = interpolated_along(read, moved, axes[a].input);
        }
        for (int64_t plane = group * sharing; plane < (group + 1) * sharing; ++plane) {
          for (const auto& [pixel, weight] : read)
            sums[(plane * taps + row % taps) * points + point] += weight * x[plane * area + pixel];
        }
        ++point;
      });
      ++row;
    });
  }
  return result;
}

}  // namespace

Fields DeformConv::fields() {
  Fields all = conv.fields();
  all.emplace_back("offset_group", offset_group);
  return all;
}

void DeformConv::infer(Inference& inference) const {
  const ir::Facts facts = inference.inputs();
  const std::array operands{facts[X], facts[Weights], inference.has(Bias) ? facts[Bias] : nullptr};
  const Dims result = ir::infer(conv, operands, 1)[0].type.dims();
  const Dim& channels = inference.dims(X)[1];
  if (offset_group < 1 || (channels.is_static() && channels.value() % offset_group != 0))
    inference.reject("{} channels cannot form {} groups", channels, offset_group);
  Dims per_tap = result;
  per_tap[1] = product(inference.dims(Weights).begin() + 2, inference.dims(Weights).end()) * offset_group;
  inference.require_dims(Mask, per_tap);
  per_tap[1] = per_tap[1] * (std::ssize(result) - 2);
  inference.require_dims(Offsets, per_tap);
  inference.set_dims(result);
}

void DeformConv::compute(Inputs inputs, Outputs outputs) const {
  const Shape& weights = inputs[Weights].shape();
  Shape flat(weights.size(), 1);
  flat[0] = weights[0];
  flat[1] = split_at(weights, 0).inner;
  Conv pointwise;
  pointwise.group = conv.group;
  const std::array operands{deformed_patches(*this, inputs, outputs[0].shape()),
                            inputs[Weights].reshaped(flat), inputs[Bias]};
  pointwise.compute(Inputs(operands), outputs);
}

}  // namespace graphopt::ops
