#include <algorithm>
#include <array>

#include "ir/fused.h"
#include "ops/conv/conv.h"
#include "ops/data_movement/index_map.h"
#include "ops/data_movement/movement.h"
#include "ops/image/resize.h"
#include "ops/registry.h"
#include "passes/combine/combine.h"
#include "passes/common/fusion.h"
#include "tensor/elements.h"

// A pointwise convolution mixes channels and an upsampling mixes pixels, so they commute. The convolution is
// cheaper on the small image.

namespace graphopt::passes {
namespace {

bool is_pointwise_conv(const Node& node) {
  const auto* conv = main_op(node.op()).as<ops::Conv>();
  if (conv == nullptr || conv->group != 1 || !node.input(1)->constant() || ir::has_chained_op(node.op()))
    return false;
  const Shape weights = node.input(1)->type().shape();
  const auto is_one = [](int64_t size) { return size == 1; };
  return std::all_of(weights.begin() + 2, weights.end(), is_one) &&
         std::ranges::all_of(conv->window.strides, is_one) && !conv->window.may_pad();
}

/// Whether the node at least doubles an image's pixels, by factors that leave batch and channels alone.
bool is_upsampling(const Node* node) {
  const auto* resize = node != nullptr ? node->op().as<ops::Resize>() : nullptr;
  if (resize == nullptr || resize->coordinates == ops::Resize::Coordinates::Crop) return false;
  const ir::Type& from = node->input(0)->type();
  const ir::Type& to = node->output()->type();
  if (from.rank() < 3 || !to.has_rank()) return false;
  const std::vector<size_t> axes = resize->resized_axes(from.rank());
  const Value* scales = node->input(2);
  const bool has_scales = scales != nullptr && scales->constant() && !scales->type().is_empty();
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] >= 2) continue;
    if (has_scales ? read_elements<double>(scales->constant()->tensor())[i] != 1
                   : node->input(3) == nullptr || resize->fit != ops::Resize::Fit::Stretch ||
                         from.dims()[axes[i]] != to.dims()[axes[i]])
      return false;
  }
  return from.dims()[1].is_static() && to.typical().byte_size() >= 2 * from.typical().byte_size();
}

/// The same upsampling of an image with other channels.
Value* upsampled(Match& match, const Node& node, Value* image) {
  Values inputs = ir::to_values(node.inputs());
  inputs[0] = image;
  const std::vector<size_t> axes = node.op().as<ops::Resize>()->resized_axes(image->type().rank());
  const auto channels = std::ranges::find(axes, 1);
  if (node.input(3) != nullptr && !node.input(3)->type().is_empty() && channels != axes.end()) {
    ir::Ints difference(axes.size());
    difference[channels - axes.begin()] = image->dims()[1].value() - node.input(0)->dims()[1].value();
    inputs[3] = match.add(ops::named("Add"), {inputs[3], match.list(difference)});
  }
  return match.add_node(node.shared_op(), std::move(inputs), 1).output();
}

/// The upsampling then has no more to write than before.
bool narrows(const Node& conv, const Node& resize) {
  return conv.input(1)->dims()[0].value() <= resize.input(0)->dims()[1].value();
}

Proposal ahead_of_upsampling(Match& match) {
  const Node& root = match.root();
  if (!is_pointwise_conv(root) || !is_upsampling(root.input(0)->producer())) return no_match();
  const Node& resize = *match.absorb(root.input(0));
  if (!narrows(root, resize)) return decline("the convolution adds channels");
  const bool picks = resize.op().as<ops::Resize>()->only_picks();
  if (!picks && match.exactness() != ir::Exactness::None) return decline_inexact();
  Values inputs = ir::to_values(main_inputs(root));
  inputs[0] = resize.input(0);
  const ops::Conv& conv = *main_op(root.op()).as<ops::Conv>();
  const auto is_number = [](const Value* value) { return value == nullptr || product(value->dims()) == 1; };
  if (picks && std::ranges::all_of(root.inputs().subspan(inputs.size()), is_number) &&
      main_type(root).rank() == root.output()->type().rank())
    return upsampled(match, resize, with_main(match, conv, inputs));
  Value* result = upsampled(match, resize, match.add(conv, inputs));
  for (const ir::EpilogueStep& step : epilogue_of(root.op()))
    result = match.add_node(step.op, step.inputs(root.inputs(), result), 1).output();
  return result;
}

/// As in a feature pyramid. The upsampled part's share becomes the residual of the others'.
Proposal around_concat(Match& match) {
  const Node& root = match.root();
  const Node* concat = is_pointwise_conv(root) ? match.absorb<ops::Concat>(root.input(0)) : nullptr;
  if (concat == nullptr || concat->inputs().size() < 2 || !concat->output()->type().has_rank() ||
      concat->op().as<ops::Concat>()->resolved_axis(concat->output()->type().rank()) != 1)
    return no_match();
  Values others = ir::to_values(concat->inputs());
  const auto part = std::ranges::find_if(others, is_upsampling, &Value::producer);
  const auto has_channels = [&](const Value* value) {
    return value->type().rank() == concat->output()->type().rank() && value->dims()[1].is_static() &&
           !value->type().is_empty();
  };
  if (part == others.end() || !std::ranges::all_of(others, has_channels) ||
      std::ranges::count(others, *part) > 1)
    return no_match();
  const Node& resize = *match.absorb(*part);
  if (!narrows(root, resize)) return decline("the convolution adds channels");
  if (match.exactness() != ir::Exactness::None) return decline_inexact();
  if (root.output()->type().element() != ElementType::Float32) return no_match();

  std::array<ir::Ints, 2> channels;  // Those of the others, and of the part.
  int64_t channel = 0;
  for (const Value* input : others) {
    for (int64_t i = 0; i < input->dims()[1].value(); ++i)
      channels[input == *part ? 1 : 0].push_back(channel++);
  }
  others.erase(part);
  const Tensor weights = root.input(1)->constant()->tensor();
  const ops::Conv& conv = *main_op(root.op()).as<ops::Conv>();
  Value* residual =
      upsampled(match, resize,
                match.add(conv, {resize.input(0), match.constant(ops::picked(weights, 1, channels[1]))}));
  Values inputs = ir::to_values(main_inputs(root));
  inputs[0] = others.size() == 1 ? others[0] : match.add_node(concat->shared_op(), others, 1).output();
  inputs[1] = match.constant(ops::picked(weights, 1, channels[0]));
  return Fusion(ir::share(conv), inputs)
      .then(ops::named("Add"), Values{nullptr, residual}, 0)
      .then_epilogue_of(root)
      .add_to(match)
      .output();
}

}  // namespace

void convolve_before_upsampling(PassRun& run) {
  // On a GPU the second convolution would cost a launch.
  const bool is_for_gpu = run.backend.placement() != nullptr;
  apply_rules(run, {rule<ops::Conv, ir::Fused>("whole", ahead_of_upsampling),
                    rule<ops::Conv, ir::Fused>("part of a Concat", [=](Match& match) {
                      return is_for_gpu ? no_match() : around_concat(match);
                    })});
}

}  // namespace graphopt::passes
