#include "compile/generic_facts.h"

#include <graphopt/error.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "ir/assumptions.h"

namespace graphopt::compiler {
namespace {

/// A size of 0 or 1 stands for itself, as it changes what ops mean.
ir::Dim generic_size(const ir::Dim& declared, int64_t size) {
  if (declared.is_static() || size < 2) return size;
  int64_t ceiling = 4;
  while (ceiling < size) ceiling *= 4;
  return ir::Dim::symbol(declared.key(), 2, ceiling);
}

ir::Fact generic_input(const ir::Value& declared, const ir::Fact& exact) {
  if (exact.constant) return {exact.type, declared.fact().contents};
  ir::Dims dims;
  for (const int64_t size : exact.type.shape()) {
    const bool has_rank = declared.type().has_rank();
    dims.push_back(generic_size(has_rank ? declared.dims()[dims.size()] : ir::Dim::unknown(), size));
  }
  return {{exact.type.element(), std::move(dims)}};
}

/// Where a rule cannot tell: the axes at either end that have the sizes of those of `source` are those. The
/// rest are free if any of its own others is.
ir::Fact guessed_fact(const ir::Value& value, const ir::Value& source) {
  const ir::Dims& known = source.generic ? source.generic->type.dims() : source.dims();
  ir::Dims dims = value.dims();
  const size_t common = std::min(dims.size(), known.size());
  size_t front = 0;
  size_t back = 0;
  for (; back < common && dims[dims.size() - 1 - back] == source.dims()[known.size() - 1 - back]; ++back)
    dims[dims.size() - 1 - back] = known[known.size() - 1 - back];
  for (; front + back < common && dims[front] == source.dims()[front]; ++front) dims[front] = known[front];
  const auto rest = std::span(known.data(), known.size()).subspan(front, known.size() - front - back);
  if (!std::ranges::all_of(rest, &ir::Dim::is_static)) {
    for (size_t axis = front; axis + back < dims.size(); ++axis) dims[axis] = ir::Dim::unknown();
  }
  return {{value.type().element(), std::move(dims)}};
}

/// An inference that has lost the rank knows no extent.
void set_generic(ir::Value& value, ir::Fact fact) {
  if (!fact.type.has_rank() || fact.type.rank() != value.type().rank()) {
    ir::Dims dims(value.type().rank());
    std::ranges::generate(dims, ir::Dim::unknown);
    fact = {{value.type().element(), std::move(dims)}};
  }
  value.generic = std::make_shared<const ir::Fact>(std::move(fact));
}

/// Empty if the rule refuses them, as where an operand has been folded for the exact sizes.
std::vector<ir::Fact> inferred_from_generic_inputs(const ir::Node& node) {
  std::vector<const ir::Fact*> inputs = node.input_facts();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr && node.input(i)->generic) inputs[i] = node.input(i)->generic.get();
  }
  // What the rule assumes here is no guard of the exact plan.
  const ir::Assumptions unchecked;
  try {
    return ir::infer(node.op(), inputs, node.outputs().size());
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

bool mark_generic_facts(ir::Graph& exact, const ir::Graph& optimized, std::span<const ir::Fact> inputs) {
  std::vector<ir::Fact> facts;
  bool has_free_sizes = false;
  for (const ir::Value* input : optimized.inputs()) {
    const ir::Fact& given = inputs[facts.size()];
    facts.push_back(generic_input(*input, given));
    has_free_sizes |= given.constant || !facts.back().type.is_static();
  }
  if (!has_free_sizes) return false;

  for (size_t i = 0; i < facts.size(); ++i) set_generic(*exact.inputs()[i], facts[i]);
  auto original = optimized.nodes().begin();
  for (const ir::Node& node : exact.nodes()) {
    // An input that decides a shape has become a constant.
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const ir::Value* input = original->input(i);
      if (ir::is_fixed(input) || node.input(i)->generic) continue;
      set_generic(*node.input(i),
                  facts[std::ranges::find(optimized.inputs(), input) - optimized.inputs().begin()]);
    }
    const std::vector<ir::Fact> outputs = inferred_from_generic_inputs(node);
    for (size_t i = 0; i < node.outputs().size(); ++i)
      set_generic(*node.output(i), outputs.empty() ? original->output(i)->fact() : outputs[i]);
    ++original;
  }
  return true;
}

void complete_generic_facts(ir::Graph& exact) {
  for (const ir::Node& node : exact.nodes()) {
    if (std::ranges::all_of(node.outputs(),
                            [](const ir::Value* output) { return output->generic != nullptr; }))
      continue;
    // A view that a pass has added is told its exact shape.
    const std::vector<ir::Fact> outputs =
        node.op().traits().view ? std::vector<ir::Fact>() : inferred_from_generic_inputs(node);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      ir::Value& output = *node.output(i);
      if (output.generic) continue;
      const ir::Value& source = node.input(0) != nullptr ? *node.input(0) : output;
      set_generic(output, outputs.empty() ? guessed_fact(output, source) : outputs[i]);
    }
  }
}

}  // namespace graphopt::compiler
