#include "ops/reduction/reductions.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "ops/common/axes.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/logic.h"
#include "ops/reduction/map_reduce.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

using Kind = Reduction::Kind;

/// The position along an axis of the element that `Beats` all others.
template <class Self, class Beats>
struct Find : Definition<Self, ArgReduction> {
  using ArgReduction::axis;
  using ArgReduction::keep_dims;
  using ArgReduction::select_last_index;

  Fields fields() {
    return {{"axis", axis}, {"keepdims", keep_dims}, {"select_last_index", select_last_index}};
  }
  static Signature describe() { return {.inputs = {kNumbers}}; }
  bool finds_greatest() const override { return Beats{}(1, 0); }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Int64;
  }

  void infer(Inference& inference) const override {
    Dims dims = inference.dims(0);
    const auto searched = dims.begin() + static_cast<int64_t>(resolve_axis(axis, dims.size()));
    if (*searched == 0) inference.reject("an empty axis has no position to find");
    *searched = 1;
    if (!keep_dims) dims.erase(searched);
    inference.set_dims(std::move(dims));
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    const AxisSplit split = split_at(inputs[0].shape(), resolve_axis(axis, inputs[0].shape().size()));
    Ints best(outputs[0].size());
    with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
      const auto x = read_elements<Wide>(inputs[0]);
      for (int64_t i = 0; i < std::ssize(best); ++i) {
        const Wide* row = &x[i / split.inner * split.length * split.inner + i % split.inner];
        for (int64_t k = 1; k < split.length; ++k) {
          const Wide leader = row[best[i] * split.inner];
          const Wide rival = row[k * split.inner];
          if (Beats{}(rival, leader) || (select_last_index && rival == leader)) best[i] = k;
        }
      }
    });
    write_elements(outputs[0], best);
  }
};

struct ArgMax : Find<ArgMax, std::greater<>> {
  static constexpr std::string_view kName = "ArgMax";
};

struct ArgMin : Find<ArgMin, std::less<>> {
  static constexpr std::string_view kName = "ArgMin";
};

/// The result for no elements, within the range of `type`.
template <class Wide>
Wide neutral(Kind kind, ElementType type) {
  if (kind != Kind::Min && kind != Kind::Max) return kind == Kind::Product ? 1 : 0;
  if constexpr (std::is_floating_point_v<Wide>) {
    return kind == Kind::Min ? INFINITY : -INFINITY;
  } else {
    using Limits = std::numeric_limits<Wide>;
    return (kind == Kind::Min ? Limits::max() : Limits::min()) >> (64 - bit_width(type));
  }
}

template <class Wide>
Wide combine(Kind kind, Wide a, Wide b) {
  if (kind == Kind::Min) return Min::apply(a, b);
  if (kind == Kind::Max) return Max::apply(a, b);
  return kind == Kind::Product ? Mul::apply(a, b) : Add::apply(a, b);
}

}  // namespace

void Reduction::infer(Inference& inference) const {
  const Dims& input = inference.dims(0);
  const bool has_axes = inference.has(1) && product(inference.dims(1)) != 0;
  const Tensor axes = has_axes ? inference.known_tensor(1) : Tensor();
  if (has_axes && !axes) {
    if (keep_dims_) inference.set_unknown_dims(input.size());
    return;
  }
  const std::vector<bool> reduced = reduced_axes(input.size(), axes);
  Dims dims;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (!reduced[axis] || keep_dims_) dims.push_back(reduced[axis] ? 1 : input[axis]);
  }
  inference.set_dims(std::move(dims));
}

void Reduction::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const std::vector<bool> reduced = reduced_axes(shape.size(), inputs[1]);
  Shape kept = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (reduced[axis]) kept[axis] = 1;
  }
  const Ints strides = broadcast_strides(kept, kept.size());

  with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
    const auto x = read_elements<Wide>(inputs[0]);
    std::vector<Wide> y(outputs[0].size(), neutral<Wide>(kind(), inputs[0].type()));
    size_t next = 0;
    for_each_index(shape, [&](const Ints& index) {
      Wide& total = y[offset_of(index, strides)];
      total = combine(kind(), total, x[next++]);
    });
    if (kind() == Kind::Mean) {
      const size_t count = x.size() / y.size();
      for (Wide& total : y) total = Div::apply(total, static_cast<Wide>(count));
    }
    write_elements(outputs[0], y);
  });
}

ir::Value* AnyInf::decompose(ir::Builder& build, const ir::Values& inputs) const {
  ir::Value* flags = build.add(Cast(ElementType::Float32), {build.add(IsInf(), {inputs[0]})});
  ir::Value* count = build.add(named("ReduceSum", {{"keepdims", int64_t{keep_dims ? 1 : 0}}}), {flags});
  return build.add(Greater(), {count, build.scalar_like(count, 0)});
}

ir::Value* MapReduce::decompose(ir::Builder& build, const ir::Values& inputs) const {
  ir::Value* x = inputs[1] != nullptr ? build.add(Sub(), inputs) : inputs[0];
  ir::Value* terms =
      map == Map::Square ? build.add(Mul(), {x, x}) : build.add(named(map == Map::Abs ? "Abs" : "Exp"), {x});
  const ir::Attributes stated{{"keepdims", int64_t{keep_dims ? 1 : 0}}, {"noop_with_empty_axes", int64_t{1}}};
  return build.add(named(mean ? "ReduceMean" : "ReduceSum", stated), {terms, build.list(axes)});
}

void add_reduction_ops(Registry& registry) {
  registry.add<ReduceSum, ReduceMean, ReduceProd, ReduceMin, ReduceMax, ArgMax, ArgMin, AnyInf, MapReduce>();
}

}  // namespace graphopt::ops
