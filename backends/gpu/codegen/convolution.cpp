#include "ops/conv/conv.h"

#include "gpu/codegen/family.h"
#include "gpu/codegen/gemm.h"
#include "gpu/codegen/window.h"
#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "ops/data_movement/movement.h"
#include "ops/quantization/quantized.h"

// A convolution as an implicit GEMM: A, the im2col matrix, is never stored. Its space has the axes
// [image, group, filter, position..., tap..., channel].

namespace graphopt::gpu::codegen {
namespace {

const ops::Conv& conv_of(const ir::Node& node) { return *ops::as_conv(ir::main_op(node.op())); }

ops::WindowGeometry geometry_of(const ir::Node& node) {
  return conv_of(node).geometry(node.input(0)->type().shape(), node.input(1)->type().shape());
}

/// [filter, channel, tap...] becomes [tap..., channel, filter]: the depth, and along it whole lines of
/// filters.
Tensor filters_last(const Tensor& weights) {
  const auto [filters, channels, taps] = ops::split_at(weights.shape(), 1);
  ops::Transpose reversal;
  return ir::evaluate(reversal, std::array{weights.reshaped({filters, channels, taps})}, 1)[0];
}

TensorView weights_view(const ir::Node& node) {
  TensorView view = input_view(node, 1);
  if (auto* weight = std::get_if<Weight>(&view.operand)) {
    weight->form = "filters-last";
    weight->pack = filters_last;
    const Extent filters = view.shape[0];
    view.strides = row_major_strides(view.shape);
    for (Extent& stride : view.strides) stride *= filters * view.shape[1];
    view.strides[0] = 1;
    view.strides[1] = filters;
  }
  return view;
}

std::vector<Candidate> convolution_candidates(const ir::Node& node) {
  const int64_t groups = conv_of(node).group;
  const ops::WindowGeometry geometry = geometry_of(node);
  Epilogue epilogue = Epilogue::after_sums(node);
  epilogue.split(1, groups);
  const size_t first_tap = epilogue.output().shape.size();

  // The channels make way for the filters, on which the image does not depend.
  Source image = windows_of(split_axis(input_view(node, 0), 1, groups), conv_of(node).window, geometry,
                            epilogue.output().shape);
  const size_t channel = detach_axis(image.view, 2);
  image.view.shape[2] = epilogue.output().shape[2];
  const Extents space = image.view.shape;

  TensorView weights = split_axis(weights_view(node), 0, groups);  // [group, filter, channel, tap...]
  Extents strides(space.size());
  std::copy_n(weights.strides.begin(), 2, strides.begin() + 1);
  std::copy(weights.strides.begin() + 3, weights.strides.end(), strides.begin() + first_tap);
  strides[channel] = weights.strides[2];
  weights.shape = space;
  weights.strides = std::move(strides);

  Axes rows = axes_between(3, first_tap);
  rows.insert(rows.begin(), 0);
  return gemm_candidates({"conv", std::move(image), std::move(weights), std::move(epilogue), Walk(space, {1}),
                          Walk(space, rows), Walk(space, {2}),
                          Walk(space, axes_between(first_tap, space.size()))});
}

std::string convolution_refusal(const ir::Node& node) {
  const std::string reason = gemm_refusal(node);
  return reason.empty() ? window_refusal(geometry_of(node)) : reason;
}

}  // namespace

const Family kConvolution{is_one_of<ops::Conv, ops::ByteConv>, convolution_refusal, convolution_candidates,
                          true};

}  // namespace graphopt::gpu::codegen
