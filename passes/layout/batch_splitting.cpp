#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/common/parameters.h"
#include "ops/conv/conv.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/normalization/normalization.h"
#include "ops/registry.h"
#include "passes/layout/layout.h"
#include "tensor/elements.h"

// A batch of large images falls out of the cache between one layer and the next, and its Concats cannot be
// done in place. So the front of a network runs for one image after another. The back stays whole, where
// small images gain by sharing the weights.

namespace graphopt::passes {
namespace {

using ir::Node;
using ir::Value;

constexpr size_t kCachedBytes = size_t{1} << 20;

// Each part has its own steps, which take time to compile. With a larger batch, a part has several images.
constexpr int64_t kMostParts = 16;

/// Whether each image of the results comes from the same image of the input, at any batch size.
bool moves_within_images(const Node& node, const ops::DataMovementOp& op, int64_t batch) {
  const auto parameters = ops::known_parameters(node);
  if (!parameters || op.is<ops::Gather>()) return false;  // Its indices may depend on the batch size.
  const Shape input = node.input(0)->type().shape();
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const auto map = op.index_map(input, ir::Inputs(*parameters), i, node.output(i)->type().shape());
    if (!map || map->front().axis != 0 || map->front().positions != ops::first_integers(batch)) return false;
  }
  // Sizes among the parameters may include the batch size.
  std::vector<const ir::Fact*> facts = node.input_facts();
  ir::Dims one = node.input(0)->dims();
  one[0] = 1;
  const ir::Fact image{ir::Type(node.input(0)->type().element(), one)};
  facts[0] = &image;
  try {
    return ir::infer(op, facts, node.outputs().size())[0].type.dims()[0] == 1;
  } catch (const Error&) {
    return false;
  }
}

/// Whether the node keeps the images apart, given that its inputs are batches or constants.
bool keeps_images_apart(const Node& node, int64_t batch) {
  const size_t rank = node.output()->type().rank();
  const auto is_batch = [&](const Value* value) {
    return !value->constant() && value->type().rank() > 1 && value->dims()[0] == batch;
  };
  const auto broadcasts = [&](const Value* input) {
    if (input == nullptr) return true;
    return input->constant() ? input->type().rank() < rank || input->dims()[0] == 1
                             : input->type().rank() == rank;
  };
  if (!std::ranges::all_of(node.outputs(), is_batch) || ir::has_chained_op(node.op())) return false;

  const ir::Op& op = main_op(node.op());
  const auto own = main_inputs(node);
  if (!std::ranges::all_of(node.inputs().subspan(own.size()), broadcasts)) return false;
  if (op.traits().elementwise) return std::ranges::all_of(own, broadcasts);
  if (const auto* concat = op.as<ops::Concat>())
    return concat->resolved_axis(rank) > 0 && std::ranges::all_of(own, is_batch);
  if (own.empty() || !is_batch(own[0]) || !std::ranges::all_of(own.subspan(1), ir::is_fixed)) return false;
  if (node.op().is<ir::Fused>()) return op.is<ops::Conv>() && own[0]->type().rank() == rank;
  if (const auto* softmax = op.as<ops::Softmax>()) return ops::resolve_axis(softmax->axis, rank) > 0;
  if (const auto* moving = dynamic_cast<const ops::DataMovementOp*>(&op))
    return moves_within_images(node, *moving, batch);
  return op.traits().view || (op.traits().batch_independent && node.outputs().size() == 1);
}

/// Whether its tensors are small, or an image's are smaller than the weights.
bool is_better_whole(const Node& node, int64_t batch) {
  size_t tensors = 0;
  size_t weights = 0;
  for (const Value* input : node.inputs()) {
    if (input != nullptr) (input->constant() ? weights : tensors) += input->type().byte_size();
  }
  for (const Value* output : node.outputs()) tensors += output->type().byte_size();
  return tensors <= kCachedBytes || tensors / batch <= weights;
}

class BatchSplitter {
 public:
  BatchSplitter(ir::Graph& graph, int64_t batch) : graph_(graph), batch_(batch) {
    const auto is_ready = [&](const Value* input) {
      if (input == nullptr || input->constant()) return true;
      return input->producer() != nullptr ? inside_.contains(input->producer())
                                          : input->type().rank() > 1 && input->dims()[0] == batch;
    };
    for (const Node& node : graph.nodes()) {
      const bool has_image = std::ranges::any_of(
          node.inputs(), [](const Value* input) { return input != nullptr && !input->constant(); });
      if (has_image && std::ranges::all_of(node.inputs(), is_ready) && keeps_images_apart(node, batch))
        inside_.insert(&node);
    }
    for (Node* node = graph.last(); node != nullptr; node = graph.before(*node)) {
      const bool feeds_front = std::ranges::any_of(node->outputs(), [&](const Value* output) {
        return std::ranges::any_of(output->uses(),
                                   [&](const ir::Use& use) { return inside_.contains(use.node); });
      });
      if (inside_.contains(node) && !feeds_front && is_better_whole(*node, batch)) inside_.erase(node);
      if (inside_.contains(node)) front_.push_back(node);
    }
    std::ranges::reverse(front_);
  }

  /// Returns the number of nodes that now run in parts.
  size_t split() {
    if (std::ranges::none_of(front_, [](const Node* node) { return main_op(node->op()).is<ops::Conv>(); }))
      return 0;
    start_ = graph_.first();
    const int64_t parts = std::min(batch_, kMostParts);
    for (int64_t part = 0; part < parts; ++part) {
      for (const Node* node : front_) copy(*node, part, batch_ * part / parts, batch_ * (part + 1) / parts);
    }
    for (Node* node : front_) {
      for (Value* output : node->outputs()) join(output);
    }
    for (Node* node : std::views::reverse(front_)) graph_.erase(*node);
    return front_.size();
  }

 private:
  Node& add(std::string_view op, const ir::Attributes& attributes, std::vector<Value*> inputs) {
    return graph_.add_node({ops::Registry::instance().make(op, attributes), std::move(inputs)}, start_);
  }

  Value* list(const ir::Ints& values) { return graph_.add_constant(make_list(values)); }

  void copy(const Node& node, size_t part, int64_t begin, int64_t end) {
    ir::NodeSpec spec = ir::NodeSpec::like(node, {node.inputs().begin(), node.inputs().end()});
    for (Value*& input : spec.inputs) {
      if (input == nullptr || input->constant()) continue;
      std::vector<Value*>& parts = parts_[input];
      if (parts.size() == part)
        parts.push_back(add("Slice", {}, {input, list({begin}), list({end})}).output());
      input = parts[part];
    }
    if (node.op().traits().view) {
      Shape shape = node.output()->type().shape();
      shape[0] = end - begin;
      spec = {ops::Registry::instance().make("Reshape", {{"allowzero", 1}}),
              {spec.inputs[0], list(shape)},
              1,
              node.origins};
    }
    const Node& added = graph_.add_node(std::move(spec), start_);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      added.output(i)->name = text("{}.{}", node.output(i)->name, part);
      parts_[node.output(i)].push_back(added.output(i));
    }
  }

  void join(Value* whole) {
    const auto is_outside = [&](const ir::Use& use) { return !inside_.contains(use.node); };
    if (!whole->is_output() && std::ranges::none_of(whole->uses(), is_outside)) return;
    Value* joined = add("Concat", {{"axis", 0}}, parts_[whole]).output();
    joined->name = whole->name;
    graph_.replace_uses(whole, joined);
  }

  ir::Graph& graph_;
  int64_t batch_;
  std::unordered_set<const Node*> inside_;
  std::vector<Node*> front_;
  Node* start_ = nullptr;  // The parts read only inputs and constants, so they can go before all else.
  std::unordered_map<const Value*, std::vector<Value*>> parts_;
};

}  // namespace

void split_batch(PassRun& run) {
  if (run.backend.placement() != nullptr) return;  // A GPU gains by the whole batch.
  if (!std::ranges::all_of(run.graph.nodes(), &Node::is_static)) return;
  const auto image =
      std::ranges::find_if(run.graph.inputs(), [](const Value* input) { return input->type().rank() > 2; });
  if (image != run.graph.inputs().end() && (*image)->dims()[0].value() > 1)
    run.rewrites = BatchSplitter(run.graph, (*image)->dims()[0].value()).split();
}

}  // namespace graphopt::passes
