#include "ops/ml/forest.h"

#include "ops/registry.h"

namespace graphopt::ops {
namespace {

template <class T>
std::span<const T> table_in(const Tensor& tensor) {
  return {tensor.data<T>(), tensor.size()};
}

template <class Real>
void walk_trees(const Forest& op, Inputs inputs, Tensor& result) {
  const Trees<Real> trees(op, inputs);
  const Shape& shape = inputs[Forest::Rows].shape();
  for (int64_t row = 0; row < shape[0]; ++row) {
    const std::span scores(result.data<Real>() + row * op.targets, op.targets);
    trees.begin(scores);
    for (const int32_t root : trees.roots())
      trees.add_leaf(trees.leaf_for(inputs[Forest::Rows].data<Real>() + row * shape[1], root), scores.data());
    trees.end(scores);
  }
}

}  // namespace

template <class Real>
Trees<Real>::Trees(const Forest& op, Inputs inputs)
    : aggregate_(op.aggregate),
      roots_(table_in<int32_t>(inputs[Forest::Roots])),
      splits_(reinterpret_cast<const Forest::Split*>(inputs[Forest::Splits].data<int32_t>()),
              inputs[Forest::Splits].size() / Forest::kSplitWords),
      thresholds_(table_in<Real>(inputs[Forest::Thresholds])),
      leaf_starts_(table_in<int32_t>(inputs[Forest::LeafStarts])),
      targets_(table_in<int32_t>(inputs[Forest::Targets])),
      weights_(table_in<Real>(inputs[Forest::Weights])) {
  const auto within = [](int64_t first, int64_t end) {
    return [=](int64_t number) { return number >= first && number < end; };
  };
  const int64_t nodes = std::ssize(splits_) + std::ssize(leaf_starts_) - 1;
  bool fits = !leaf_starts_.empty() && thresholds_.size() >= splits_.size() &&
              targets_.size() == weights_.size() && std::ranges::all_of(roots_, within(0, nodes)) &&
              std::ranges::all_of(leaf_starts_, within(0, std::ssize(targets_) + 1)) &&
              std::ranges::all_of(targets_, within(0, op.targets));
  for (int64_t later = 1; const Forest::Split& split : splits_) {
    fits &= std::ranges::all_of(split.children, within(later++, nodes)) &&
            within(0, op.features)(split.feature) && within(0, 2)(split.nan_child) && split.members >= 0 &&
            within(0, std::ssize(thresholds_) - split.members + 1)(split.first_member);
  }
  if (!fits)
    fail(ErrorCode::InvalidModel, "its trees name a node, a feature or a target that does not exist");
}

template class Trees<float>;
template class Trees<double>;

void Forest::infer(Inference& inference) const {
  if (inference.element(Rows) != ElementType::Float32 && inference.element(Rows) != ElementType::Float64)
    inference.reject("its rows cannot be {}", inference.element(Rows));
  if (targets < 1) inference.reject("it cannot have {} targets", targets);
  inference.require_rank(Rows, 2);
  const Dims& dims = inference.dims(Rows);
  if (dims[1].is_static() && dims[1].value() < features)
    inference.reject("its trees read {} features, but a row has {}", features, dims[1]);
  inference.set_dims({dims[0], targets});
}

void Forest::compute(Inputs inputs, Outputs outputs) const {
  (inputs[Rows].type() == ElementType::Float32 ? walk_trees<float> : walk_trees<double>)(*this, inputs,
                                                                                         outputs[0]);
}

void add_forest_ops(Registry& registry) { registry.add<Forest>(); }

}  // namespace graphopt::ops
