#include <algorithm>
#include <map>

#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/conv/conv.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/matmul/matmul.h"
#include "ops/registry.h"
#include "ops/sequence/sequence.h"
#include "passes/combine/combine.h"
#include "passes/common/fusion.h"
#include "passes/rewrite.h"
#include "tensor/elements.h"

// Convolutions or GEMMs that read one input and differ only in their constants become one node and a Split. A
// match has several roots, so this does not use the rewrite driver.

namespace graphopt::passes {
namespace {

// With fewer, the parts would not lie on the borders of a blocked layout.
constexpr int64_t kFiltersPerBlock = 16;

/// For each of a node's inputs, the axis along which siblings' constants are joined; nothing if they share
/// it.
using JoinedAxes = std::vector<std::optional<int64_t>>;

int64_t result_axis(const Node& node) { return main_op(node.op()).is<ops::Conv>() ? 1 : -1; }

int64_t width_of(const Node& node) {
  return (result_axis(node) == 1 ? node.output()->dims()[1] : node.output()->dims().back()).value();
}

/// Nothing unless the node is a convolution or a GEMM that reads only constants beside its first input.
std::optional<JoinedAxes> joined_axes(const Node& node) {
  const ir::Op& op = main_op(node.op());
  if (!op.is<ops::Conv, ops::MatMul, ops::Gemm>() || !node.output()->type().has_rank() || node.is_dead() ||
      !std::ranges::all_of(node.inputs().subspan(1), ir::is_fixed)) {
    return std::nullopt;
  }
  JoinedAxes axes(node.inputs().size());
  size_t next = 2;
  if (const auto* conv = op.as<ops::Conv>()) {
    if (conv->group != 1) return std::nullopt;
    axes[1] = 0;
    const auto epilogue = epilogue_of(node.op());
    if (node.input(2) != nullptr && (epilogue.empty() || epilogue[0].first_input > 2)) axes[next++] = 0;
  } else {
    if (node.input(1)->type().rank() != 2) return std::nullopt;
    axes[1] = op.is<ops::Gemm>() && op.as<ops::Gemm>()->transpose_b ? 0 : 1;
  }
  for (; next < axes.size(); ++next) {
    const Value* operand = node.input(next);
    if (operand == nullptr || product(operand->dims()) == 1) continue;
    if (op.is<ops::Conv>() || operand->dims().back() != width_of(node)) return std::nullopt;
    axes[next] = -1;
  }
  return axes;
}

/// Equal for nodes that can be merged.
std::string merge_key(const Node& node, const JoinedAxes& axes) {
  std::string key = identity_of(node.op());
  for (size_t i = 1; i < axes.size(); ++i) {
    if (node.input(i) == nullptr) {
      key += ";";
    } else if (axes[i]) {
      Shape shape = node.input(i)->type().shape();
      shape[*axes[i] < 0 ? shape.size() - 1 : *axes[i]] = 0;
      key += text(";{}", shape);
    } else {
      key += ";" + ir::tensor_literal(node.input(i)->constant()->tensor());
    }
  }
  return key;
}

/// Joins the constants that the siblings have as one of their inputs.
Value* join_constants(PassRun& run, const std::vector<Node*>& siblings, size_t input, int64_t axis) {
  std::vector<Tensor> parts(siblings.size());
  std::ranges::transform(siblings, parts.begin(),
                         [&](const Node* sibling) { return sibling->input(input)->constant()->tensor(); });
  Value* whole = run.graph.add_constant(ir::evaluate(*ops::named("Concat", {{"axis", axis}}), parts, 1)[0]);
  const size_t joined = ops::resolve_axis(axis, whole->type().rank());
  int64_t first = 0;
  for (size_t i = 0; i < parts.size(); first += parts[i++].shape()[joined]) {
    run.constant_sources[siblings[i]->input(input)->constant()] = {
        whole->constant(), [=, shape = parts[i].shape()](const Tensor& all) {
          return ops::stretch_of(all, joined, first, shape);
        }};
  }
  return whole;
}

/// `siblings` are in the graph's order.
void merge(PassRun& run, const std::vector<Node*>& siblings) {
  ir::Graph& graph = run.graph;
  Node* first = siblings.front();
  const JoinedAxes axes = *joined_axes(*first);
  ir::NodeSpec whole{first->shared_op(), {first->inputs().begin(), first->inputs().end()}};
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i]) whole.inputs[i] = join_constants(run, siblings, i, *axes[i]);
  }
  ir::Ints widths;
  for (const Node* sibling : siblings) {
    widths.push_back(width_of(*sibling));
    whole.origins.insert(whole.origins.end(), sibling->origins.begin(), sibling->origins.end());
    whole.exactness = std::max(whole.exactness, sibling->exactness);
  }
  const Node& merged = graph.add_node(std::move(whole), first);
  const Node& split = graph.add_node({ir::share(ops::Split(result_axis(*first))),
                                      {merged.output(), graph.add_constant(make_list(widths))},
                                      siblings.size()},
                                     first);
  for (size_t i = 0; i < siblings.size(); ++i) {
    split.output(i)->name = siblings[i]->output()->name;
    graph.replace_uses(siblings[i]->output(), split.output(i));
    graph.erase(*siblings[i]);
  }
}

}  // namespace

void fuse_siblings(PassRun& run) {
  std::vector<std::vector<Node*>> groups;
  std::map<std::pair<const Value*, std::string>, size_t> numbers;
  for (const auto& [kind, node] : run.graph.index()) {
    const bool shares_input = node->input(0) != nullptr && node->input(0)->uses().size() > 1;
    const auto axes = shares_input ? joined_axes(*node) : std::nullopt;
    if (!axes) continue;
    const auto [number, is_new] =
        numbers.try_emplace({node->input(0), merge_key(*node, *axes)}, groups.size());
    if (is_new) groups.emplace_back();
    groups[number->second].push_back(node);
  }
  for (std::vector<Node*>& group : groups) {
    if (group.size() < 2) continue;
    std::erase_if(group, [&](const Node* node) {
      if (result_axis(*node) != 1 || width_of(*node) % kFiltersPerBlock == 0) return false;
      run.declined.push_back({node->name(), text("its filters are no multiple of {}", kFiltersPerBlock)});
      return true;
    });
    if (group.size() < 2) continue;
    merge(run, group);
    ++run.rewrites;
  }
  run.rules.emplace_back("one input", run.rewrites);
}

void fuse_gemm_split(PassRun& run) {
  const auto join = [&](Match& match) -> Proposal {
    const Node& split = match.root();
    const Node* head = match.absorb(split.input(0));
    if (head == nullptr || !main_op(head->op()).is<ops::MatMul, ops::Gemm>() ||
        ir::has_chained_op(head->op()))
      return no_match();
    const Node& whole = Fusion(*head).then(split, head->output()).add_to(match, split.outputs().size());
    return run.backend.supports_fused(whole) ? Values(whole.outputs().begin(), whole.outputs().end())
                                             : decline("the backend copies the parts out");
  };
  apply_rules(run, {rule<ops::Split>("parts in place", join)});
}

}  // namespace graphopt::passes
