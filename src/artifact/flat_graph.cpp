#include "artifact/flat_graph.h"

#include "artifact/serialize.h"
#include "ir/dynamic_op.h"
#include "ir/fused.h"
#include "ops/registry.h"

namespace graphopt::artifact {

template <>
inline constexpr auto kMembers<ir::Origin> = std::tuple(&ir::Origin::name, &ir::Origin::op);

namespace {

/// Values are numbered in the order of their definitions, after 0, which stands for an absent input.
using Reference = std::pair<std::string, size_t>;

/// A size, or a symbol's name, which is empty for an unknown.
using FlatDim = std::variant<int64_t, std::string>;

struct FlatInput {
  std::string name;
  ElementType element;
  ValueKind kind;
  std::optional<std::vector<FlatDim>> dims;
  ElementType key;

  static constexpr auto members() {
    return std::tuple(&FlatInput::name, &FlatInput::element, &FlatInput::kind, &FlatInput::dims,
                      &FlatInput::key);
  }
};

/// A main op, or an epilogue step with its place among the node's inputs.
struct FlatOp {
  std::string name;
  ir::Attributes attributes;
  size_t first_input = 0;
  size_t input_count = 0;
  size_t running_input = 0;

  static constexpr auto members() {
    return std::tuple(&FlatOp::name, &FlatOp::attributes, &FlatOp::first_input, &FlatOp::input_count,
                      &FlatOp::running_input);
  }
};

struct FlatNode {
  std::vector<FlatOp> ops;
  std::vector<size_t> inputs;
  std::vector<std::string> outputs;
  std::vector<ir::Origin> origins;
  std::vector<std::string> bodies;
  ir::Exactness exactness = ir::Exactness::None;

  static constexpr auto members() {
    return std::tuple(&FlatNode::ops, &FlatNode::inputs, &FlatNode::outputs, &FlatNode::origins,
                      &FlatNode::bodies, &FlatNode::exactness);
  }
};

struct FlatGraph {
  std::vector<FlatInput> inputs;
  std::vector<Reference> constants;
  std::vector<FlatNode> nodes;
  std::vector<Reference> outputs;

  static constexpr auto members() {
    return std::tuple(&FlatGraph::inputs, &FlatGraph::constants, &FlatGraph::nodes, &FlatGraph::outputs);
  }
};

FlatInput flatten_input(const ir::Value& input) {
  FlatInput flat{input.name, input.type().element(), input.type().kind(), {}, input.type().key()};
  if (!input.type().has_rank()) return flat;
  std::vector<FlatDim>& dims = flat.dims.emplace();
  for (const ir::Dim& dim : input.dims()) dims.push_back(dim.is_static() ? FlatDim(dim.value()) : dim.name());
  return flat;
}

ir::Type type_of(const FlatInput& input) {
  require_intact(bit_width(input.element) > 0 && input.kind >= ValueKind::Tensor &&
                 input.kind <= ValueKind::MapSequence);
  if (!input.dims) return ir::Type::map(input.key, input.element, input.kind);
  ir::Dims dims;
  for (const FlatDim& dim : *input.dims) {
    if (const auto* name = std::get_if<std::string>(&dim)) {
      dims.push_back(name->empty() ? ir::Dim::unknown() : ir::Dim::symbol(*name));
    } else {
      dims.emplace_back(std::get<int64_t>(dim));
    }
  }
  return {input.element, std::move(dims)};
}

/// Whether the epilogue steps share out the inputs that follow the main op's.
bool are_consecutive(std::span<const FlatOp> parts, size_t inputs) {
  if (parts.empty()) return false;
  size_t end = inputs;
  for (const FlatOp& step : parts.subspan(1) | std::views::reverse) {
    if (step.first_input > end || step.input_count > end - step.first_input ||
        step.running_input >= step.input_count)
      return false;
    end = step.first_input;
  }
  return true;
}

ir::OpPtr unflatten_op(std::span<const FlatOp> parts) {
  ir::OpPtr whole;
  for (const FlatOp& part : parts) {
    ir::OpPtr op = ops::Registry::instance().make(part.name, part.attributes);
    whole = whole ? share(ir::Fused(whole, part.first_input, op, part.input_count, part.running_input)) : op;
  }
  return whole;
}

std::vector<FlatOp> flatten_op(const ir::Op& op) {
  std::vector<FlatOp> parts{{std::string(main_op(op).name()), main_op(op).attributes()}};
  for (const ir::EpilogueStep& step : epilogue_of(op)) {
    parts.push_back({std::string(step.op->name()), step.op->attributes(), step.first_input, step.input_count,
                     step.running_input});
  }
  if (identity_of(*unflatten_op(parts)) != identity_of(op))
    fail(ErrorCode::Internal, "the op {} cannot be stored", op.name());
  return parts;
}

}  // namespace

void ConstantTable::add(const ir::Graph& graph) {
  graph.for_each_graph([&](const ir::Graph& part) {
    for (const ir::Value* value : part.constants()) {
      if (numbers_.try_emplace(value->constant().get(), constants_.size()).second)
        constants_.push_back(value->constant());
    }
  });
}

std::string flatten(const ir::Graph& graph, const ConstantTable& table) {
  FlatGraph flat;
  std::unordered_map<const ir::Value*, size_t> numbers{{nullptr, 0}};
  const auto define = [&](const ir::Value* value) { numbers.emplace(value, numbers.size()); };
  for (const ir::Value* input : graph.inputs()) {
    flat.inputs.push_back(flatten_input(*input));
    define(input);
  }
  for (const ir::Value* constant : graph.constants()) {
    flat.constants.emplace_back(constant->name, table.number_of(constant->constant()));
    define(constant);
  }
  for (const ir::Node& node : graph.nodes()) {
    FlatNode& added = flat.nodes.emplace_back(
        FlatNode{.ops = flatten_op(node.op()), .origins = node.origins, .exactness = node.exactness});
    for (const auto& body : ir::bodies_of(node.op())) added.bodies.push_back(flatten(*body, table));
    for (const ir::Value* input : node.inputs()) added.inputs.push_back(numbers.at(input));
    for (const ir::Value* output : node.outputs()) {
      added.outputs.push_back(output->name);
      define(output);
    }
  }
  for (const auto& [name, value] : graph.outputs()) flat.outputs.emplace_back(name, numbers.at(value));
  return encode(flat);
}

ir::Graph unflatten(std::string_view bytes, const std::vector<ir::ConstantPtr>& constants) {
  auto flat = decode<FlatGraph>(bytes);
  ir::Graph graph;
  std::vector<ir::Value*> values{nullptr};
  for (const FlatInput& input : flat.inputs) values.push_back(graph.add_input(input.name, type_of(input)));
  for (const auto& [name, number] : flat.constants)
    values.push_back(graph.add_constant(stored_item(constants, number), name));
  for (FlatNode& node : flat.nodes) {
    require_intact(are_consecutive(node.ops, node.inputs.size()));
    ir::Bodies bodies;
    for (const std::string& body : node.bodies)
      bodies.push_back(std::make_shared<const ir::Graph>(unflatten(body, constants)));
    ir::NodeSpec spec{ir::with_bodies(unflatten_op(node.ops), std::move(bodies)),
                      {},
                      node.outputs.size(),
                      std::move(node.origins),
                      node.exactness};
    for (const size_t input : node.inputs) spec.inputs.push_back(stored_item(values, input));
    const ir::Node& added = graph.add_node(std::move(spec));
    for (size_t i = 0; i < node.outputs.size(); ++i)
      values.emplace_back(added.output(i))->name = node.outputs[i];
  }
  for (const auto& [name, number] : flat.outputs) {
    require_intact(number > 0);
    graph.add_output(name, stored_item(values, number));
  }
  return graph;
}

}  // namespace graphopt::artifact
