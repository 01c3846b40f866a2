#include "gpu/codegen/chain.h"
#include "gpu/codegen/family.h"

// Elementwise ops, BatchNormalization, and chains of them.

namespace graphopt::gpu {
namespace codegen {
namespace {

Recipe make_elementwise(const ir::Node& node) {
  const Chain chain = Chain::whole(node);
  Recipe recipe;
  if (chain.may_fault()) recipe.fault = kFormulaFault;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const ir::Value* input = node.input(i);
    if (input != nullptr && !input->constant() && lie_alike(input_view(node, i), chain.output()))
      recipe.overwritable_inputs.push_back(i);
  }

  Writer writer("elementwise");
  if (!recipe.overwritable_inputs.empty()) writer.allow_aliasing();
  chain.write(writer, writer.spread(Walk(chain.output()), chain.lanes()));
  recipe.launches.push_back(writer.finish());
  return recipe;
}

}  // namespace

const Family kElementwise{
    is_pointwise, Chain::refusal,
    [](const ir::Node& node) { return sole_candidate("elementwise", node, make_elementwise); }, true};

}  // namespace codegen

Launch generate_epilogue(const ir::Node& node, const TensorView& sums) {
  using namespace codegen;
  const Chain chain = Chain::after_sums(node);
  const TensorView spread = broadcast_to(sums, chain.output().shape);
  Writer writer("epilogue");
  // The recipe is the caller's, and may let the output lie on an operand.
  writer.allow_aliasing();
  const Position at = writer.spread(Walk(chain.output()), chain.lanes({spread}));
  chain.write(writer, at, writer.load(spread, at));
  return writer.finish();
}

}  // namespace graphopt::gpu
