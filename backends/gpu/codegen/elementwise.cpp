#include "gpu/codegen/epilogue.h"
#include "gpu/codegen/family.h"

// Elementwise ops, BatchNormalization, and fusions of them.

namespace graphopt::gpu {
namespace codegen {
namespace {

LaunchSequence make_elementwise(const ir::Node& node) {
  const Epilogue epilogue = Epilogue::whole(node);
  LaunchSequence sequence;
  if (epilogue.may_fault()) sequence.fault = kFormulaFault;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const ir::Value* input = node.input(i);
    if (input != nullptr && !input->constant() && lie_alike(input_view(node, i), epilogue.output()))
      sequence.overwritable_inputs.push_back(i);
  }

  Writer writer("elementwise");
  if (!sequence.overwritable_inputs.empty()) writer.allow_aliasing();
  epilogue.write(writer, writer.spread(Walk(epilogue.output()), epilogue.lanes()));
  sequence.launches.push_back(writer.finish());
  return sequence;
}

}  // namespace

const Family kElementwise{
    is_pointwise, Epilogue::refusal,
    [](const ir::Node& node) { return sole_candidate("elementwise", node, make_elementwise); }, true};

}  // namespace codegen

Launch generate_epilogue(const ir::Node& node, const TensorView& sums) {
  using namespace codegen;
  const Epilogue epilogue = Epilogue::after_sums(node);
  const TensorView spread = broadcast_to(sums, epilogue.output().shape);
  Writer writer("epilogue");
  // The launch sequence is the caller's, and may let the output lie on an operand.
  writer.allow_aliasing();
  const Position at = writer.spread(Walk(epilogue.output()), epilogue.lanes({spread}));
  epilogue.write(writer, at, writer.load(spread, at));
  return writer.finish();
}

}  // namespace graphopt::gpu
