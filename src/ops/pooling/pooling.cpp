#include "ops/pooling/pooling.h"

#include <cmath>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/elementwise.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

constexpr int64_t kWindowsPerCheck = 256;

Fields pooling_fields(Window& window, ir::Field own) {
  Fields all = window.fields();
  all.emplace_back("ceil_mode", window.ceil_mode);
  all.push_back(own);
  return all;
}

/// Puts each element where MaxPool's indices say. They count in the result's shape, which is input 2, or else
/// the smallest that the window implies.
struct MaxUnpool : Definition<MaxUnpool> {
  static constexpr std::string_view kName = "MaxUnpool";
  Window window;

  Fields fields() { return window.fields(); }
  static Signature describe() { return {.inputs = {kReals, kIndices, kSizes.optional()}}; }

  void infer(Inference& inference) const override {
    Dims dims = inference.dims(0);
    inference.require_dims(1, dims);
    inference.require_dims(2, {std::ssize(dims)});
    const WindowGeometry axes = window.stated_axes(dims.size(), window.kernel_shape);
    for (size_t a = 0; a < axes.size(); ++a) dims[a + 2] = axes[a].transposed_size(dims[a + 2]);
    if (const auto result = inference.has(2) ? sizes_in(inference, 2) : dims) inference.set_dims(*result);
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    const Shape& shape = outputs[0].shape();
    copy_elements(Tensor(outputs[0].type(), shape), outputs[0]);
    for (size_t i = 0; const int64_t index : read_elements<int64_t>(inputs[1]))
      copy_elements(inputs[0], i++, outputs[0], resolve_index(index, size_of(shape)));
  }
};

}  // namespace

int64_t to_column_major(int64_t offset, const WindowGeometry& geometry) {
  int64_t converted = 0;
  for (size_t axis = geometry.size(); axis-- > 0; offset /= geometry[axis].input) {
    converted = converted * geometry[axis].input + offset % geometry[axis].input;
  }
  return converted;
}

Fields MaxPool::fields() { return pooling_fields(window, {"storage_order", column_major_indices}); }

void MaxPool::infer(Inference& inference) const {
  const Dims dims = window.output_dims(inference.dims(0), window.kernel_shape);
  for (size_t i = 0; i < inference.output_count(); ++i) inference.set_dims(dims, i);
}

void MaxPool::compute(Inputs inputs, Outputs outputs) const {
  const auto [batch, channels, area] = split_at(inputs[0].shape(), 1);
  const WindowGeometry geometry = window.geometry(inputs[0].shape(), window.kernel_shape);
  const WindowTaps taps(geometry);
  const auto x = read_elements<double>(inputs[0]);
  std::vector<double> maxima(outputs[0].size(), -INFINITY);
  Ints indices(maxima.size(), -1);
  for (int64_t plane = 0; plane < batch * channels; ++plane) {
    for (int64_t tap = 0; tap < taps.tap_count; ++tap) {
      check_interruption();
      int64_t i = plane * taps.output_count;
      for (const int64_t offset : taps.of_tap(tap)) {
        if (offset >= 0 && (indices[i] < 0 || sorts_before(maxima[i], x[plane * area + offset]))) {
          maxima[i] = x[plane * area + offset];
          indices[i] = plane * area + (column_major_indices ? to_column_major(offset, geometry) : offset);
        }
        ++i;
      }
    }
  }
  write_elements(outputs[0], maxima);
  if (outputs.size() > 1) write_elements(outputs[1], indices);
}

Fields AveragePool::fields() { return pooling_fields(window, {"count_include_pad", count_include_pad}); }

void AveragePool::infer(Inference& inference) const {
  inference.set_dims(window.output_dims(inference.dims(0), window.kernel_shape));
}

void AveragePool::compute(Inputs inputs, Outputs outputs) const {
  const auto [batch, channels, area] = split_at(inputs[0].shape(), 1);
  const WindowTaps taps(window.geometry(inputs[0].shape(), window.kernel_shape));
  const auto x = read_elements<double>(inputs[0]);
  std::vector<double> means;
  for (int64_t plane = 0; plane < batch * channels; ++plane) {
    for (int64_t position = 0; position < taps.output_count; ++position) {
      if (position % kWindowsPerCheck == 0) check_interruption();
      double sum = 0;
      double count = 0;
      for (int64_t tap = 0; tap < taps.tap_count; ++tap) {
        const int64_t offset = taps.of_tap(tap)[position];
        if (offset >= 0) sum += x[plane * area + offset];
        if (offset >= 0 || (offset == WindowTaps::kPadding && count_include_pad)) ++count;
      }
      means.push_back(count > 0 ? sum / count : 0);
    }
  }
  write_elements(outputs[0], means);
}

Fields LpPool::fields() { return pooling_fields(window, {"p", p}); }

void LpPool::infer(Inference& inference) const {
  if (p < 1) inference.reject("p must be at least 1");
  inference.set_dims(window.output_dims(inference.dims(0), window.kernel_shape));
}

void LpPool::compute(Inputs inputs, Outputs outputs) const {
  const int64_t area = split_at(inputs[0].shape(), 1).inner;
  const WindowTaps taps(window.geometry(inputs[0].shape(), window.kernel_shape));
  const auto x = read_elements<double>(inputs[0]);
  std::vector<double> norms(outputs[0].size());
  for (int64_t i = 0; i < std::ssize(norms); ++i) {
    if (i % kWindowsPerCheck == 0) check_interruption();
    for (int64_t tap = 0; tap < taps.tap_count; ++tap) {
      const int64_t offset = taps.of_tap(tap)[i % taps.output_count];
      if (offset >= 0) norms[i] += std::pow(std::abs(x[i / taps.output_count * area + offset]), p);
    }
    norms[i] = std::pow(norms[i], 1 / static_cast<double>(p));
  }
  write_elements(outputs[0], norms);
}

void add_pooling_ops(Registry& registry) {
  registry.add<MaxPool, AveragePool, LpPool, GlobalAveragePool, GlobalMaxPool, MaxUnpool>();
}

}  // namespace graphopt::ops
