#include "ops/conv/conv.h"

#include "ops/common/axes.h"
#include "ops/conv/deform_conv.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

namespace graphopt::ops {

Fields Conv::fields() {
  Fields all = window.fields();
  all.emplace_back("group", group);
  return all;
}

void Conv::infer(Inference& inference) const {
  const Dims& input = inference.dims(0);
  const Dims& weights = inference.dims(1);
  if (input.size() < 3 || weights.size() != input.size()) {
    inference.reject("its input and weights must have one rank of at least 3");
  }
  if (group < 1 || (weights[0].is_static() && weights[0].value() % group != 0)) {
    inference.reject("{} filters cannot form {} groups", weights[0], group);
  }
  inference.unify(input[1], weights[1] * group, "the channels of the input and of the weights");
  if (inference.has(2)) {
    inference.list_length(2);
    inference.unify(inference.dims(2)[0], weights[0], "the numbers of biases and of filters");
  }

  const auto kernel = ir::static_values({weights.begin() + 2, weights.end()});
  if (!kernel) {
    window.stated_axes(input.size(), Ints(input.size() - 2, 1));  // Checks the attributes all the same.
    return inference.set_unknown_dims(input.size());
  }
  if (!window.kernel_shape.empty() && window.kernel_shape != *kernel) {
    inference.reject("kernel_shape = {} is not that of the weights", window.kernel_shape);
  }
  Dims dims = window.output_dims(input, *kernel);
  dims[1] = weights[0];
  inference.set_dims(std::move(dims));
}

void Conv::compute(Inputs inputs, Outputs outputs) const {
  const auto [batch, channels, area] = split_at(inputs[0].shape(), 1);
  const int64_t filters = inputs[1].shape()[0];
  const int64_t depth = inputs[1].shape()[1];
  const WindowTaps taps(geometry(inputs[0].shape(), inputs[1].shape()));
  const auto x = read_elements<double>(inputs[0]);
  const auto weights = read_elements<double>(inputs[1]);
  const auto bias = inputs[2] ? read_elements<double>(inputs[2]) : std::vector<double>(filters);

  std::vector<double> y;
  for (int64_t image = 0; image < batch; ++image) {
    for (int64_t filter = 0; filter < filters; ++filter) {
      y.resize(y.size() + taps.output_count, bias[filter]);
      double* sums = y.data() + y.size() - taps.output_count;
      const int64_t first_channel = filter / (filters / group) * depth;
      for (int64_t channel = 0; channel < depth; ++channel) {
        check_interruption();
        const double* plane = x.data() + (image * channels + first_channel + channel) * area;
        for (int64_t tap = 0; tap < taps.tap_count; ++tap) {
          const double weight = weights[(filter * depth + channel) * taps.tap_count + tap];
          const int64_t* offsets = taps.of_tap(tap).data();
          for (int64_t i = 0; i < taps.output_count; ++i) {
            if (offsets[i] >= 0) sums[i] += weight * plane[offsets[i]];
          }
        }
      }
    }
  }
  write_elements(outputs[0], y);
}

void add_conv_ops(Registry& registry) { registry.add<Conv, DeformConv>(); }

}  // namespace graphopt::ops
