#include "ops/attention/cache.h"

#include "ir/assumptions.h"
#include "ops/registry.h"

namespace graphopt::ops {

void UpdateCache::infer(Inference& inference) const {
  inference.require_rank(Past, 4);
  inference.require_rank(Entries, 4);
  Dims dims = inference.dims(Entries);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (axis != position_axis())
      dims[axis] = inference.unify(dims[axis], inference.dims(Past)[axis],
                                   "the sizes of the cache and of its new entries");
  }
  inference.require_dims(Starts, {dims[batch_axis()]});
  const Dim held = inference.dims(Past)[position_axis()];
  const Dim wanted = inference.size_in(Length);
  dims[position_axis()] = ir::assume_at_least(wanted - held, 0)   ? wanted
                          : ir::assume_at_least(held - wanted, 0) ? held
                                                                  : Dim::unknown();
  inference.set_dims(std::move(dims));
}

ir::Value* UpdateCache::decompose(ir::Builder& build, const ir::Values& inputs) const {
  const auto permuted = [&](ir::Value* x, const Ints& order) {
    return positions_first ? build.add(named("Transpose", {{"perm", order}}), {x}) : x;
  };
  const auto as_list = [&](ir::Value* x) {
    x = build.add(named("Cast", {{"to", static_cast<int64_t>(ElementType::Int64)}}), {x});
    return build.add(named("Reshape"), {x, build.list({-1})});
  };
  ir::Value* past = permuted(inputs[Past], {1, 2, 0, 3});
  const auto positions_in = [&](ir::Value* x) {
    return build.add(named("Shape", {{"start", int64_t{2}}, {"end", int64_t{3}}}), {x});
  };
  // Inference does not follow a Max, and a plan needs the size.
  const auto& length = inputs[Length]->fact().contents;
  const Dim growth = length ? length->front() - past->dims()[2] : Dim::unknown();
  ir::Value* lacking =
      growth.is_static()
          ? build.list({std::max<int64_t>(growth.value(), 0)})
          : build.add(named("Max"), {build.add(named("Sub"), {as_list(inputs[Length]), positions_in(past)}),
                                     build.list({0})});
  ir::Value* pads = build.add(named("Concat", {{"axis", int64_t{0}}}), {build.list({0}), lacking});
  ir::Value* room = build.add(named("Pad"), {past, pads, nullptr, build.list({2})});
  ir::Value* entries = permuted(inputs[Entries], {1, 2, 0, 3});
  ir::Value* starts = as_list(inputs[Starts]);
  ir::Value* all = build.add(named("TensorScatter"), {room, entries, starts});

  const auto number = [&](int64_t value) { return build.add(named("Squeeze"), {build.list({value})}); };
  ir::Value* places =
      build.add(named("Range"), {number(0), build.add(named("Squeeze"), {positions_in(all)}), number(1)});
  ir::Value* ends = build.add(named("Add"), {starts, positions_in(entries)});
  ir::Value* is_used =
      build.add(named("Less"), {build.add(named("Unsqueeze"), {places, build.list({1})}),
                                build.add(named("Unsqueeze"), {ends, build.list({1, 2, 3})})});
  return permuted(build.add(named("Where"), {is_used, all, build.scalar_like(all, 0)}), {2, 0, 1, 3});
}

}  // namespace graphopt::ops
