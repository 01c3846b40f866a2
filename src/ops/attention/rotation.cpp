#include "ops/attention/rotation.h"

#include "ops/registry.h"

namespace graphopt::ops {

ir::Value* Rotate::decompose(ir::Builder& build, const ir::Values& inputs) const {
  const ir::Node& split =
      build.add_node(named("Split", {{"axis", axis}, {"num_outputs", int64_t{2}}}), {inputs[0]}, 2);
  ir::Value* cosine = inputs[1];
  ir::Value* sine = inputs[2];
  const auto times = [&](ir::Value* factor, size_t coordinate) {
    return build.add(named("Mul"), {factor, split.output(coordinate)});
  };
  return build.add(named("Concat", {{"axis", axis}}),
                   {build.add(named("Sub"), {times(cosine, 0), times(sine, 1)}),
                    build.add(named("Add"), {times(sine, 0), times(cosine, 1)})});
}

}  // namespace graphopt::ops
