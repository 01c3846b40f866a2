#include "ops/generator/generators.h"

#include <algorithm>
#include <cmath>

#include "ir/assumptions.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/registry.h"

// Ops that make a tensor from a few numbers.

namespace graphopt::ops {
namespace {

struct ConstantOfShape : Definition<ConstantOfShape> {
  static constexpr std::string_view kName = "ConstantOfShape";
  Tensor value;  // A float32 zero if absent.

  Fields fields() { return {{"value", value}}; }
  static Signature describe() { return {.inputs = {kSizes}}; }

  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return value ? value.type() : ElementType::Float32;
  }

  void infer(Inference& inference) const override {
    if (value && value.size() != 1) inference.reject("its value must have one element, not {}", value.size());
    if (auto dims = sizes_in(inference, 0)) inference.set_dims(*std::move(dims));
  }

  void compute(Inputs /*inputs*/, Outputs outputs) const override {
    const Tensor scalar = value ? value.reshaped({}) : Tensor(ElementType::Float32, {});
    copy_mapped(scalar, broadcast_map({}, outputs[0].shape()), outputs[0]);
  }
};

struct Range : Definition<Range> {
  static constexpr std::string_view kName = "Range";

  static Signature describe() { return {.inputs = std::vector(3, kNumbers.deciding_shape())}; }

  void infer(Inference& inference) const override {
    for (size_t i = 0; i < 3; ++i) {
      inference.unify(product(inference.dims(i)), 1, "the sizes of an input and a scalar");
    }
    inference.set_dims({length(inference)});
  }

  static Dim length(const Inference& inference) {
    if (is_integer(inference.element(0))) {
      const auto start = inference.contents(0);
      const auto limit = inference.contents(1);
      const auto step = inference.ints(2);
      if (!start || !limit || !step) return Dim::unknown();
      const int64_t delta = step->front();
      if (delta == 0) inference.reject("its step is zero");
      const Dim sign = delta < 0 ? -1 : 1;
      const Dim steps = ((limit->front() - start->front()) * sign).ceil_divide((sign * delta).value());
      return ir::assume_at_least(steps, 0) ? steps : steps.is_static() ? 0 : Dim::unknown();
    }
    if (!std::ranges::all_of(inference.inputs(), &ir::Fact::is_known)) return Dim::unknown();
    const auto scalar = [&](size_t i) { return read_elements<double>(inference.known_tensor(i))[0]; };
    const double steps = std::ceil((scalar(1) - scalar(0)) / scalar(2));
    if (!(std::abs(steps) < 0x1p62)) inference.reject("it would never reach its limit");
    return std::max<int64_t>(static_cast<int64_t>(steps), 0);
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
      const Wide start = read_elements<Wide>(inputs[0])[0];
      const Wide delta = read_elements<Wide>(inputs[2])[0];
      std::vector<Wide> values(outputs[0].size());
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = Add::apply(start, Mul::apply(static_cast<Wide>(i), delta));
      write_elements(outputs[0], values);
    });
  }
};

}  // namespace

void EyeLike::infer(Inference& inference) const {
  inference.require_rank(0, 2);
  inference.set_dims(inference.dims(0));
}

void EyeLike::compute(Inputs /*inputs*/, Outputs outputs) const {
  const int64_t columns = outputs[0].shape()[1];
  Ints values(outputs[0].size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = i % columns - i / columns == k ? 1 : 0;
  write_elements(outputs[0], values);
}

void add_generator_ops(Registry& registry) { registry.add<ConstantOfShape, Range, EyeLike>(); }

}  // namespace graphopt::ops
