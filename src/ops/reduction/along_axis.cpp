#include "ops/reduction/along_axis.h"

#include <algorithm>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/registry.h"
#include "platform/interruption.h"

namespace graphopt::ops {
namespace {

template <class Self, class Step, int kNeutral>
struct Cumulative : Definition<Self, Cumulation> {
  using Cumulation::exclusive;
  using Cumulation::reverse;

  Fields fields() { return {{"exclusive", exclusive}, {"reverse", reverse}}; }
  static Signature describe() { return {.inputs = {kNumbers, kIndices}}; }
  bool multiplies() const override { return std::is_same_v<Step, Mul>; }

  void infer(Inference& inference) const override {
    inference.require_scalar(1);
    inference.set_dims(inference.dims(0));
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    const Shape& shape = inputs[0].shape();
    const AxisSplit split = split_at(shape, resolve_axis(read_scalar<int64_t>(inputs[1]), shape.size()));
    with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
      std::vector<Wide> values = read_elements<Wide>(inputs[0]);
      for (int64_t row = 0; row < split.rows(); ++row) {
        Wide total = kNeutral;
        for (int64_t k = 0; k < split.length; ++k) {
          Wide& value = values[split.offset(row, reverse ? split.length - 1 - k : k)];
          const Wide before = std::exchange(total, Step::apply(total, value));
          value = exclusive ? before : total;
        }
      }
      write_elements(outputs[0], values);
    });
  }
};

struct CumSum : Cumulative<CumSum, Add, 0> {
  static constexpr std::string_view kName = "CumSum";
};

struct CumProd : Cumulative<CumProd, Mul, 1> {
  static constexpr std::string_view kName = "CumProd";
};

/// The positions of a row's first `count` elements by rank. Of equal ones the earlier comes first.
template <class Wide>
Ints leaders(const std::vector<Wide>& values, const AxisSplit& split, int64_t row, int64_t count,
             bool largest) {
  const Wide* first = values.data() + split.offset(row, 0);
  Ints positions = first_integers(split.length);
  std::ranges::partial_sort(positions, positions.begin() + count, [&](int64_t a, int64_t b) {
    const Wide low = first[(largest ? b : a) * split.inner];
    const Wide high = first[(largest ? a : b) * split.inner];
    return sorts_before(low, high) || (!sorts_before(high, low) && a < b);
  });
  positions.resize(count);
  return positions;
}

}  // namespace

void TopK::infer(Inference& inference) const {
  Dims dims = inference.dims(0);
  Dim& length = dims[resolve_axis(axis, dims.size())];
  const Dim count = inference.size_in(1);
  if ((count - length).at_least(1)) inference.reject("k is {}, but the axis has only {}", count, length);
  length = count;
  for (size_t i = 0; i < inference.output_count(); ++i) inference.set_dims(dims, i);
}

void TopK::compute(Inputs inputs, Outputs outputs) const {
  const size_t along = resolve_axis(axis, inputs[0].shape().size());
  const AxisSplit from = split_at(inputs[0].shape(), along);
  const AxisSplit to = split_at(outputs[0].shape(), along);
  Ints indices(outputs[0].size());
  with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
    const std::vector<Wide> values = read_elements<Wide>(inputs[0]);
    for (int64_t row = 0; row < from.rows(); ++row) {
      check_interruption();
      for (int64_t k = 0; const int64_t position : leaders(values, from, row, to.length, largest)) {
        copy_elements(inputs[0], from.offset(row, position), outputs[0], to.offset(row, k));
        indices[to.offset(row, k++)] = position;
      }
    }
  });
  if (outputs.size() > 1) write_elements(outputs[1], indices);
}

void Hardmax::infer(Inference& inference) const {
  resolve_axis(axis, inference.rank(0));
  inference.set_dims(inference.dims(0));
}

void Hardmax::compute(Inputs inputs, Outputs outputs) const {
  const AxisSplit split = split_at(inputs[0].shape(), resolve_axis(axis, inputs[0].shape().size()));
  const std::vector<double> values = read_elements<double>(inputs[0]);
  std::vector<double> marks(values.size());
  for (int64_t row = 0; row < split.rows(); ++row)
    marks[split.offset(row, leaders(values, split, row, 1, true)[0])] = 1;
  write_elements(outputs[0], marks);
}

void add_along_axis_ops(Registry& registry) { registry.add<CumSum, CumProd, TopK, Hardmax>(); }

}  // namespace graphopt::ops
