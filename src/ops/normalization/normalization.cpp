#include "ops/normalization/normalization.h"

#include <algorithm>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/data_movement/index_map.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/math.h"
#include "ops/normalization/group_norm.h"
#include "ops/registry.h"
#include "ops/shape/shapes.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

void infer_along_axis(Inference& inference, int64_t axis) {
  resolve_axis(axis, inference.rank(0));
  inference.set_dims(inference.dims(0));
}

std::vector<double> log_softmax(const Tensor& input, int64_t axis) {
  const auto [outer, length, inner] = split_at(input.shape(), resolve_axis(axis, input.shape().size()));
  auto values = read_elements<double>(input);
  for (int64_t i = 0; i < outer * inner; ++i) {
    double* row = &values[i / inner * length * inner + i % inner];
    double peak = -INFINITY;
    double sum = 0;
    for (int64_t k = 0; k < length; ++k) peak = std::max(peak, row[k * inner]);
    for (int64_t k = 0; k < length; ++k) sum += std::exp(row[k * inner] - peak);
    for (int64_t k = 0; k < length; ++k) row[k * inner] = row[k * inner] - peak - std::log(sum);
  }
  return values;
}

}  // namespace

void BatchNormalization::infer(Inference& inference) const {
  if (inference.rank(0) < 2) inference.reject("its input needs a batch and channels");
  for (size_t i = 1; i < 5; ++i) {
    inference.list_length(i);
    inference.unify(inference.dims(i)[0], inference.dims(0)[1], "the numbers of statistics and of channels");
    inference.unify(inference.dims(i)[0], inference.dims(1)[0], "the lengths of the statistics");
  }
  inference.set_dims(inference.dims(0));
}

ChannelAffine BatchNormalization::as_affine(Inputs inputs) const {
  ChannelAffine affine{read_elements<double>(inputs[1]), read_elements<double>(inputs[2])};
  const auto mean = read_elements<double>(inputs[3]);
  const auto variance = read_elements<double>(inputs[4]);
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    affine.scale[channel] /= std::sqrt(variance[channel] + epsilon);
    affine.shift[channel] -= mean[channel] * affine.scale[channel];
  }
  return affine;
}

void BatchNormalization::compute(Inputs inputs, Outputs outputs) const {
  const AxisSplit split = split_at(inputs[0].shape(), 1);
  const ChannelAffine affine = as_affine(inputs);
  auto values = read_elements<double>(inputs[0]);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t channel = i / split.inner % split.length;
    values[i] = values[i] * affine.scale[channel] + affine.shift[channel];
  }
  write_elements(outputs[0], values);
}

void Softmax::infer(Inference& inference) const { infer_along_axis(inference, axis); }

void Softmax::compute(Inputs inputs, Outputs outputs) const {
  std::vector<double> values = log_softmax(inputs[0], axis);
  for (double& value : values) value = std::exp(value);
  write_elements(outputs[0], values);
}

void LogSoftmax::infer(Inference& inference) const { infer_along_axis(inference, axis); }

void LogSoftmax::compute(Inputs inputs, Outputs outputs) const {
  write_elements(outputs[0], log_softmax(inputs[0], axis));
}

void LayerNormalization::infer(Inference& inference) const {
  if (!is_floating(stash_type)) inference.reject("its stash_type must be a floating-point type");
  Dims dims = inference.dims(0);
  for (const size_t parameter : {1, 2}) {
    if (!inference.has(parameter)) continue;
    const Dims& own = inference.dims(parameter);
    const auto may_fit = [](const Dim& size, const Dim& full) {
      return !size.differs_from(1) || !size.differs_from(full);
    };
    if (own.size() > dims.size() || !std::equal(own.rbegin(), own.rend(), dims.rbegin(), may_fit))
      inference.reject("the shape {} cannot be broadcast to {}", own, dims);
  }
  inference.set_dims(dims);
  std::fill(dims.begin() + static_cast<int64_t>(resolve_axis(axis, dims.size())), dims.end(), 1);
  for (size_t i = 1; i < inference.output_count(); ++i) inference.set_dims(dims, i);
}

void LayerNormalization::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const AxisSplit split = split_at(shape, resolve_axis(axis, shape.size()));
  const int64_t length = split.length * split.inner;
  auto values = read_elements<double>(inputs[0]);
  const auto scale = read_elements<double>(expanded(inputs[1], shape));
  const auto bias =
      inputs[2] ? read_elements<double>(expanded(inputs[2], shape)) : std::vector<double>(values.size());
  std::vector<double> means;
  std::vector<double> factors;
  for (int64_t row = 0; row < split.outer; ++row) {
    const int64_t first = row * length;
    const int64_t end = first + length;
    double sum = 0;
    double squares = 0;
    for (int64_t i = first; i < end; ++i) sum += values[i];
    const double mean = means.emplace_back(sum / static_cast<double>(length));
    for (int64_t i = first; i < end; ++i) squares += std::pow(values[i] - mean, 2);
    const double factor =
        factors.emplace_back(1 / std::sqrt(squares / static_cast<double>(length) + epsilon));
    for (int64_t i = first; i < end; ++i) values[i] = (values[i] - mean) * factor * scale[i] + bias[i];
  }
  write_elements(outputs[0], values);
  if (outputs.size() > 1) write_elements(outputs[1], means);
  if (outputs.size() > 2) write_elements(outputs[2], factors);
}

void Lrn::infer(Inference& inference) const {
  if (size < 1) inference.reject("its size must be at least 1");
  infer_along_axis(inference, 1);
}

void Lrn::compute(Inputs inputs, Outputs outputs) const {
  const AxisSplit split = split_at(inputs[0].shape(), 1);
  const auto x = read_elements<double>(inputs[0]);
  std::vector<double> y(x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t channel = i / split.inner % split.length;
    const int64_t last = std::min(size / 2, split.length - 1 - channel);
    double squares = 0;
    for (int64_t k = -std::min((size - 1) / 2, channel); k <= last; ++k)
      squares += std::pow(x[i + k * split.inner], 2);
    y[i] = x[i] / std::pow(bias + alpha * squares / static_cast<double>(size), beta);
  }
  write_elements(outputs[0], y);
}

ir::Value* RmsNormalization::decompose(ir::Builder& build, const ir::Values& inputs) const {
  ir::Value* x = inputs[0];
  ir::Value* axes = build.list(axes_from(axis, x->type().rank()));
  ir::Value* mean = build.add(named("ReduceMean"), {build.add(Mul(), {x, x}), axes});
  ir::Value* root = build.add(Sqrt(), {build.add(Add(), {mean, build.scalar_like(x, epsilon)})});
  ir::Value* normalized = build.add(Div(), {x, root});
  const ir::ConstantPtr& scale = inputs[1]->constant();
  const bool is_one = scale && scale->type().rank() == 0 && read_scalar<double>(scale->tensor()) == 1;
  return is_one ? normalized : build.add(Mul(), {normalized, inputs[1]});
}

void GroupNorm::infer(Inference& inference) const {
  if (inference.rank(0) < 2) inference.reject("its input needs a batch and channels");
  const Dim& channels = inference.dims(0)[1];
  if (groups < 1 || (channels.is_static() && channels.value() % groups != 0))
    inference.reject("{} channels cannot form {} groups", channels, groups);
  for (const size_t parameter : {1, 2}) {
    const Dim count = inference.has(parameter) ? product(inference.dims(parameter)) : Dim(1);
    if (count != 1 && count != groups) inference.reject("{} parameters do not fit {} groups", count, groups);
  }
  inference.set_dims(inference.dims(0));
}

ir::Value* GroupNorm::decompose(ir::Builder& build, const ir::Values& inputs) const {
  const auto reshaped = [&](ir::Value* value, const Ints& shape) {
    return value != nullptr ? build.add(Reshape(), {value, build.list(shape)}) : nullptr;
  };
  LayerNormalization norm;
  norm.epsilon = epsilon;
  ir::Value* normalized = build.add(norm, {reshaped(inputs[0], {0, groups, -1}), reshaped(inputs[1], {-1, 1}),
                                           reshaped(inputs[2], {-1, 1})});
  return build.add(Reshape(), {normalized, build.add(ShapeOf(), {inputs[0]})});
}

ir::Value* EmbedLayerNormalization::decompose(ir::Builder& build, const ir::Values& inputs) const {
  ir::Value* sum = nullptr;
  for (size_t i = kFirstTable; i < inputs.size(); i += 2) {
    if (inputs[i] == nullptr) continue;
    const bool is_table = i + 1 < inputs.size() && inputs[i + 1] != nullptr;
    ir::Value* term = is_table ? build.add(Gather(), {inputs[i], inputs[i + 1]}) : inputs[i];
    sum = sum != nullptr ? build.add(Add(), {sum, term}) : term;
  }
  LayerNormalization norm;
  norm.epsilon = epsilon;
  return build.add(norm, {sum, inputs[0], inputs[1]});
}

void add_normalization_ops(Registry& registry) {
  registry.add<BatchNormalization, LayerNormalization, RmsNormalization, GroupNorm, EmbedLayerNormalization,
               Softmax, LogSoftmax, Lrn>();
}

}  // namespace graphopt::ops
