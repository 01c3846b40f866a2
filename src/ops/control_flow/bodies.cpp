#include "ops/control_flow/bodies.h"

#include <algorithm>

#include "ir/clone.h"

namespace graphopt::ops {
namespace {

using ir::Graph;
using ir::Type;

// Fitting a body fits those within it several times, so the work grows exponentially with this.
constexpr size_t kDeepestFitted = 3;

bool is_deeper_than(const Graph& graph, size_t depth) {
  return std::ranges::any_of(graph.nodes(), [&](const ir::Node& node) {
    return std::ranges::any_of(ir::bodies_of(node.op()), [&](const auto& body) {
      return depth == 0 || is_deeper_than(*body, depth - 1);
    });
  });
}

/// Whether every value of `type` has `wider` too. A size that is its own unknown admits any.
bool admits(const Type& wider, const Type& type, const Type& first) {
  if (!wider.has_rank()) return true;
  if (!type.has_rank() || type.rank() != wider.rank()) return false;
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    if (wider.dims()[axis] == first.dims()[axis] && wider.dims()[axis] != type.dims()[axis]) return false;
  }
  return true;
}

}  // namespace

Type common_type(const Type& a, const Type& b) {
  if (a.element() != b.element() || a.holds_sequence() != b.holds_sequence() || a.key() != b.key() ||
      (a.holds_maps() && a.kind() != b.kind()))
    fail(ErrorCode::InvalidModel, "a value cannot be both {} and {}", a, b);
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return (a.is_optional() ? a : b).without_rank();
  Dims dims = a.dims();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != b.dims()[axis]) dims[axis] = Dim::unknown();
  }
  return {a.element(), std::move(dims)};
}

OuterSizes::OuterSizes(ir::Facts inputs) {
  for (const ir::Fact* input : inputs) {
    if (input == nullptr) continue;
    for (const Dim& dim : input->type.dims()) {
      if (!dim.is_static()) keys_.insert(dim.key());
    }
  }
}

Type OuterSizes::seen_from_outside(const Type& type) const {
  if (!type.has_rank()) return type;
  Dims dims = type.dims();
  for (Dim& dim : dims) {
    if (!dim.is_static() && !keys_.contains(dim.key())) dim = Dim::unknown();
  }
  return {type.element(), std::move(dims)};
}

Graph fit_body(const Graph& body, BodyInputs inputs) {
  std::vector<Type>& types = inputs.types;
  std::vector<ir::ConstantPtr> known(types.size());
  for (const ir::Fact* capture : inputs.captures) {
    if (capture == nullptr) fail(ErrorCode::InvalidModel, "a captured value is missing");
    types.push_back(capture->type);
    known.push_back(capture->constant);
  }
  if (types.size() != body.inputs().size() || inputs.first_result + inputs.carried > body.outputs().size())
    fail(ErrorCode::InvalidModel, "its body has {} inputs and {} outputs, which do not fit the node",
         body.inputs().size() - std::min(inputs.captures.size(), body.inputs().size()),
         body.outputs().size());

  const std::vector<Type> first = types;
  const bool is_fitted = !is_deeper_than(body, kDeepestFitted);
  constexpr int kTries = 3;
  for (int tries = 0; is_fitted && tries < kTries; ++tries) {
    try {
      Graph fitted = ir::clone(body, types, known);
      bool is_settled = true;
      for (size_t i = 0; i < inputs.carried; ++i) {
        const size_t input = inputs.first_carried + i;
        const Type& next = fitted.outputs()[inputs.first_result + i].value->type();
        if (admits(types[input], next, first[input])) continue;
        types[input] = common_type(types[input], next);
        is_settled = false;
      }
      if (is_settled) return fitted;
    } catch (const Error&) {
      break;
    }
  }
  for (Type& type : types) type = type.without_rank();
  return ir::clone(body, types);
}

std::vector<Type> output_types(const Graph& body, const std::vector<ir::Fact>& inputs) {
  std::vector<Type> types;
  std::vector<ir::ConstantPtr> known;
  for (const ir::Fact& input : inputs) {
    types.push_back(input.type);
    known.push_back(input.constant);
  }
  std::vector<Type> results;
  for (const ir::Output& output : body.outputs()) results.push_back(output.value->type());
  // A body that is not run need not fit: its first index may lie outside an empty tensor.
  for (const bool takes_values : {true, false}) {
    try {
      const Graph fitted = ir::clone(body, types, std::span(known).first(takes_values ? known.size() : 0));
      for (size_t i = 0; i < results.size(); ++i) {
        const Type& type = fitted.outputs()[i].value->type();
        if (!results[i].contradicts(type)) results[i] = results[i].refined_by(type);
      }
      break;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::OutOfMemory) throw;
    }
  }
  return results;
}

}  // namespace graphopt::ops
