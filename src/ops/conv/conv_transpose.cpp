#include "ops/conv/conv_transpose.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

namespace graphopt::ops {

Fields ConvTranspose::fields() {
  Fields all = window.fields();
  all.insert(all.end(),
             {{"group", group}, {"output_padding", output_padding}, {"output_shape", output_shape}});
  return all;
}

std::optional<WindowGeometry> ConvTranspose::axes(const Dims& input, const Ints& kernel) const {
  WindowGeometry all = window.stated_axes(input.size(), kernel);
  if (!output_padding.empty()) check_window_list("output_padding", output_padding, all.size(), 0);
  // Some exporters put the batch and the channels first.
  const Ints wanted(output_shape.begin() + (output_shape.size() == input.size() ? 2 : 0), output_shape.end());
  if (!wanted.empty()) check_window_list("output_shape", wanted, all.size(), 0);
  const bool is_upper = window.auto_pad == Window::AutoPad::SameUpper;
  for (size_t a = 0; a < all.size(); ++a) {
    WindowAxis& axis = all[a];
    const int64_t extra = output_padding.empty() ? 0 : output_padding[a];
    if (!wanted.empty() || is_upper || window.auto_pad == Window::AutoPad::SameLower) {
      axis.pad_before = axis.pad_after = 0;
      const Dim excess = axis.transposed_size(input[a + 2]) + extra -
                         (wanted.empty() ? input[a + 2] * axis.stride : wanted[a]);
      if (!excess.is_static()) return std::nullopt;
      const int64_t cut = std::max<int64_t>(excess.value(), 0);
      axis.pad_before = is_upper ? cut / 2 : cut - cut / 2;
      axis.pad_after = excess.value() - axis.pad_before;
    }
    axis.pad_after -= extra;
  }
  return all;
}

WindowGeometry ConvTranspose::geometry(const Shape& input, const Shape& weights) const {
  WindowGeometry all = *axes(ir::to_dims(input), {weights.begin() + 2, weights.end()});
  for (size_t a = 0; a < all.size(); ++a) {
    all[a].output = input[a + 2];
    all[a].input = all[a].transposed_size(input[a + 2]).value();
  }
  return all;
}

void ConvTranspose::infer(Inference& inference) const {
  Dims dims = inference.dims(0);
  const Dims& weights = inference.dims(1);
  if (dims.size() < 3 || weights.size() != dims.size())
    inference.reject("its input and weights must have one rank of at least 3");
  inference.unify(dims[1], weights[0], "the channels of the input and of the weights");
  if (group < 1 || (weights[0].is_static() && weights[0].value() % group != 0))
    inference.reject("{} channels cannot form {} groups", weights[0], group);
  dims[1] = weights[1] * group;
  inference.require_dims(2, {dims[1]});

  const auto kernel = ir::static_values({weights.begin() + 2, weights.end()});
  if (kernel && !window.kernel_shape.empty() && window.kernel_shape != *kernel)
    inference.reject("kernel_shape = {} is not that of the weights", window.kernel_shape);
  const auto all = kernel ? axes(dims, *kernel) : std::nullopt;
  for (size_t a = 2; a < dims.size(); ++a) {
    if (dims[a] == 0) inference.reject("axis {} of its input is empty", a);
    dims[a] = all ? (*all)[a - 2].transposed_size(dims[a]) : Dim::unknown();
    if (dims[a] == 0) inference.reject("its pads leave nothing of axis {}", a);
  }
  inference.set_dims(std::move(dims));
}

void ConvTranspose::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[1].shape();
  const WindowTaps taps(geometry(inputs[0].shape(), shape));
  const auto [batch, filters, area] = split_at(outputs[0].shape(), 1);
  const int64_t depth = shape[0] / group;
  const auto x = read_elements<double>(inputs[0]);
  const auto weights = read_elements<double>(inputs[1]);
  const auto bias = inputs[2] ? read_elements<double>(inputs[2]) : std::vector<double>(filters);

  std::vector<double> y;
  for (int64_t plane = 0; plane < batch * filters; ++plane) {
    const int64_t filter = plane % filters;
    y.resize(y.size() + area, bias[filter]);
    for (int64_t channel = filter / shape[1] * depth; channel < (filter / shape[1] + 1) * depth; ++channel) {
      check_interruption();
      const double* source = &x[(plane / filters * shape[0] + channel) * taps.output_count];
      for (int64_t tap = 0; tap < taps.tap_count; ++tap) {
        const double weight = weights[(channel * shape[1] + filter % shape[1]) * taps.tap_count + tap];
        const int64_t* offsets = taps.of_tap(tap).data();
        for (int64_t i = 0; i < taps.output_count; ++i) {
          if (offsets[i] >= 0) y[plane * area + offsets[i]] += weight * source[i];
        }
      }
    }
  }
  write_elements(outputs[0], y);
}

void Col2Im::infer(Inference& inference) const {
  inference.require_rank(0, 3);
  const Dims& columns = inference.dims(0);
  auto dims = sizes_in(inference, 1);
  if (!dims) return;
  dims->insert(dims->begin(), {columns[0], Dim::unknown()});
  if (const auto block = inference.ints(2)) {
    const Dims positions = window.output_dims(*dims, *block);
    inference.unify(product(positions.begin() + 2, positions.end()), columns[2], "the numbers of blocks");
    const Dim taps = product(ir::to_dims(*block));
    (*dims)[1] = columns[1].floor_divide(taps.value());
    inference.unify((*dims)[1] * taps, columns[1], "the lengths of a column");
  }
  inference.set_dims(*std::move(dims));
}

void Col2Im::compute(Inputs inputs, Outputs outputs) const {
  const WindowTaps taps(window.geometry(outputs[0].shape(), read_elements<int64_t>(inputs[2])));
  const int64_t area = split_at(outputs[0].shape(), 1).inner;
  const auto columns = read_elements<double>(inputs[0]);
  std::vector<double> images(outputs[0].size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const int64_t offset = taps.offsets[i % taps.offsets.size()];
    if (offset >= 0) images[i / taps.offsets.size() * area + offset] += columns[i];
  }
  write_elements(outputs[0], images);
}

void Interleave::infer(Inference& inference) const {
  Dims dims = inference.dims(0);
  if (dims.size() < 3 || group < 1) inference.reject("its input needs a batch, channels and a spatial axis");
  check_window_list("factors", factors, dims.size() - 2, 1);
  check_window_list("crops", crops, 2 * factors.size(), 0);
  const Dim sharing = product(ir::to_dims(factors)) * group;
  const Dim per_group = dims[1].floor_divide(sharing.value());
  inference.unify(per_group * sharing, dims[1], "the channels of all phases and of the input");
  dims[1] = per_group * group;
  for (size_t a = 0; a < factors.size(); ++a)
    dims[a + 2] = dims[a + 2] * factors[a] - crops[a] - crops[a + factors.size()];
  inference.set_dims(std::move(dims));
}

std::vector<Interleave::Source> Interleave::sources(const Shape& input, const Shape& result) const {
  std::vector<Source> all{{0, 0}};
  for (size_t a = 0; a < factors.size(); ++a) {
    std::vector<Source> refined;
    refined.reserve(all.size() * result[a + 2]);
    for (const auto& [phase, pixel] : all) {
      for (int64_t place = crops[a]; place < crops[a] + result[a + 2]; ++place)
        refined.push_back(
            {phase * factors[a] + place % factors[a], pixel * input[a + 2] + place / factors[a]});
    }
    all = std::move(refined);
  }
  return all;
}

void Interleave::compute(Inputs inputs, Outputs outputs) const {
  const Shape& input = inputs[0].shape();
  const Shape& result = outputs[0].shape();
  const std::vector<Source> all = sources(input, result);
  const int64_t area = split_at(input, 1).inner;
  size_t next = 0;
  for_each_index({result[0], result[1]}, [&](const Ints& plane) {
    for (const auto& [phase, pixel] : all) {
      const int64_t channel = channel_of(plane[1], phase, input, result);
      copy_elements(inputs[0], (plane[0] * input[1] + channel) * area + pixel, outputs[0], next++);
    }
  });
}

void add_conv_transpose_ops(Registry& registry) { registry.add<ConvTranspose, Interleave, Col2Im>(); }

}  // namespace graphopt::ops
