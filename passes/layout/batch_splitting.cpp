#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/common/parameters.h"
#include "ops/conv/conv.h"
#include "ops/data_movement/batch_loop.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/normalization/normalization.h"
#include "ops/registry.h"
#include "passes/layout/layout.h"
#include "tensor/elements.h"

// A batch of large images falls out of the cache between one layer and the next, and its Concats cannot be
// done in place. So the front of a network becomes a loop that runs for one image after another. The back
// stays whole, where small images gain by sharing the weights.

namespace graphopt::passes {
namespace {

using ir::Node;
using ir::Value;

constexpr size_t kCachedBytes = size_t{1} << 20;

// A batch of many small images is taken several at a time, in no fewer iterations than this.
constexpr int64_t kFewestIterations = 16;

// Twice as many iterations or more pay only if their largest step keeps each thread busy.
constexpr size_t kLeastBytesPerThread = size_t{128} << 10;

/// A node's inputs but those of a view that only say its shape.
std::span<Value* const> data_inputs(const Node& node) {
  return node.op().traits().view ? node.inputs().first(1) : node.inputs();
}

ir::Type with_images(const ir::Type& batch, int64_t images) {
  ir::Dims dims = batch.dims();
  dims[0] = images;
  return {batch.element(), std::move(dims)};
}

ir::OpPtr plain_reshape() { return ops::Registry::instance().make("Reshape", {}); }

/// The target of the Reshape that stands for a view. A free size is the input's, or else what remains.
Tensor view_target(const Node& view, int64_t images) {
  const ir::Dims& from = view.input(0)->dims();
  ir::Ints target{images};
  for (size_t axis = 1; axis < view.output()->type().rank(); ++axis) {
    const ir::Dim& dim = view.output()->dims()[axis];
    const bool is_copied = axis < from.size() && from[axis] == dim;
    target.push_back(dim.is_static() ? dim.value() : is_copied ? 0 : -1);
  }
  return make_list(target);
}

/// Whether one image gives provably the same sizes as the batch. Those among the parameters may include the
/// batch size, and a size that inference cannot follow would not be the one that later nodes know.
bool is_typed_alike_for_one_image(const Node& node) {
  const bool is_view = node.op().traits().view;
  std::vector<ir::Fact> facts;
  std::vector<const ir::Fact*> inputs;
  facts.reserve(node.inputs().size() + 1);
  for (const Value* input : data_inputs(node)) {
    inputs.push_back(input == nullptr    ? nullptr
                     : input->constant() ? &input->fact()
                                         : &facts.emplace_back(ir::Fact{with_images(input->type(), 1)}));
  }
  if (is_view) inputs.push_back(&facts.emplace_back(ir::Fact::of(view_target(node, 1))));
  try {
    const ir::OpPtr op = is_view ? plain_reshape() : node.shared_op();
    return std::ranges::equal(ir::infer(*op, inputs, node.outputs().size()), node.outputs(),
                              [](const ir::Fact& image, const Value* batch) {
                                return image.type.same_dims(with_images(batch->type(), 1));
                              });
  } catch (const Error&) {
    return false;
  }
}

/// Whether each image of the results comes from the same image of the input. With a batch size that is
/// provably kept, what holds at the typical size holds at all, unless a region of interest scales with it.
bool moves_within_images(const Node& node, const ops::DataMovementOp& op) {
  const auto parameters = ops::known_parameters(node);
  if (!parameters || op.is<ops::Gather>()) return false;  // Its indices may depend on the batch size.
  const bool has_region =
      op.name() == "Resize" && node.input(1) != nullptr && !node.input(1)->type().is_empty();
  if (has_region && !node.is_static()) return false;
  const ir::Fact typical{node.input(0)->type().typical()};
  const Shape input = typical.type.shape();
  std::vector<const ir::Fact*> facts = node.input_facts();
  facts[0] = &typical;
  try {
    const std::vector<ir::Fact> results = ir::infer(op, facts, node.outputs().size());
    for (size_t i = 0; i < results.size(); ++i) {
      const auto map = op.index_map(input, ir::Inputs(*parameters), i, results[i].type.shape());
      if (!map || map->front().axis != 0 || map->front().positions != ops::first_integers(input[0]))
        return false;
    }
  } catch (const Error&) {
    return false;  // The typical sizes need not suit the op.
  }
  return input[0] > 1;
}

bool is_batch_of(const Value* value, const ir::Dim& batch) {
  const ir::Type& type = value->type();
  return !value->constant() && type.rank() > 1 && type.dims()[0] == batch && !type.is_empty() &&
         bit_width(type.element()) >= 8;
}

/// Whether the node keeps the images apart, given that its data inputs are batches or constants.
bool keeps_images_apart(const Node& node, const ir::Dim& batch) {
  const size_t rank = node.output()->type().rank();
  const auto is_batch = [&](const Value* value) { return is_batch_of(value, batch); };
  const auto broadcasts = [&](const Value* input) {
    if (input == nullptr) return true;
    return input->constant() ? input->type().rank() < rank || input->dims()[0] == 1
                             : input->type().rank() == rank;
  };
  if (!std::ranges::all_of(node.outputs(), is_batch) || ir::has_chained_op(node.op())) return false;
  if (node.op().traits().view) return true;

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
    return moves_within_images(node, *moving);
  return op.traits().batch_independent && node.outputs().size() == 1;
}

/// The bytes of a node's operands, at the typical sizes.
struct Traffic {
  explicit Traffic(const Node& node) {
    for (const Value* input : data_inputs(node)) {
      if (input != nullptr) (input->constant() ? weights : tensors) += input->type().typical().byte_size();
    }
    for (const Value* output : node.outputs()) tensors += output->type().typical().byte_size();
  }

  size_t tensors = 0;
  size_t weights = 0;
};

class BatchSplitter {
 public:
  BatchSplitter(ir::Graph& graph, Value* batch)
      : graph_(graph), batch_(batch), size_(batch->dims()[0]), typical_(size_.typical()) {
    const auto is_ready = [&](const Value* input) {
      if (ir::is_fixed(input)) return true;
      return input->producer() != nullptr ? inside_.contains(input->producer()) : is_batch_of(input, size_);
    };
    for (const Node& node : graph.nodes()) {
      const auto inputs = data_inputs(node);
      if (!std::ranges::all_of(inputs, ir::is_fixed) && std::ranges::all_of(inputs, is_ready) &&
          keeps_images_apart(node, size_) && is_typed_alike_for_one_image(node))
        inside_.insert(&node);
    }
    for (Node* node = graph.last(); node != nullptr; node = graph.before(*node)) {
      if (inside_.contains(node) && !feeds_front(*node) && is_better_whole(*node)) inside_.erase(node);
      if (inside_.contains(node)) front_.push_back(node);
    }
    std::ranges::reverse(front_);
  }

  /// Returns the number of nodes that now run in the loop.
  size_t split(int threads) {
    if (std::ranges::none_of(front_, [](const Node* node) { return main_op(node->op()).is<ops::Conv>(); }))
      return 0;
    const std::optional<int64_t> images = images_per_iteration(threads);
    if (!images) return 0;
    start_ = graph_.first();
    for (const Node* node : front_) add_to_loop(*node, *images);
    for (const auto& [whole, joined] : results_) graph_.replace_uses(whole, joined);
    erase_dead_nodes();
    return front_.size();
  }

 private:
  bool feeds_front(const Node& node) const {
    return std::ranges::any_of(node.outputs(), [&](const Value* output) {
      return std::ranges::any_of(output->uses(),
                                 [&](const ir::Use& use) { return inside_.contains(use.node); });
    });
  }

  /// Whether its tensors are small, or an image's are smaller than the weights.
  bool is_better_whole(const Node& node) const {
    const Traffic traffic(node);
    return traffic.tensors <= kCachedBytes || traffic.tensors / typical_ <= traffic.weights;
  }

  /// Nothing if the steps would become too small. The number must divide every batch size of the class.
  std::optional<int64_t> images_per_iteration(int threads) const {
    size_t image_bytes = 1;
    for (const Node* node : front_) image_bytes = std::max(image_bytes, Traffic(*node).tensors / typical_);
    const auto cached = static_cast<int64_t>(kCachedBytes / image_bytes);
    int64_t images =
        size_.is_static() ? std::max<int64_t>(std::min(cached, typical_ / kFewestIterations), 1) : 1;
    while (typical_ % images != 0) --images;
    const bool loses = typical_ / images >= 2 * kFewestIterations &&
                       images * image_bytes < std::min(kLeastBytesPerThread * threads, kCachedBytes / 2);
    return loses ? std::nullopt : std::optional(images);
  }

  Value* part_of_batch(Value* batch, int64_t images) {
    Value*& part = parts_[batch];
    if (part == nullptr) {
      part = graph_.add_node({ir::share(ops::TakeImages(images)), {batch}}, start_).output();
      part->name = batch->name + ".image";
    }
    return part;
  }

  void add_to_loop(const Node& node, int64_t images) {
    ir::NodeSpec spec = ir::NodeSpec::like(node);
    for (Value* input : data_inputs(node))
      spec.inputs.push_back(ir::is_fixed(input) ? input : part_of_batch(input, images));
    if (node.op().traits().view) {
      spec.op = plain_reshape();
      spec.inputs.push_back(graph_.add_constant(view_target(node, images)));
    }
    const Node& added = graph_.add_node(std::move(spec), start_);
    const auto is_outside = [&](const ir::Use& use) { return !inside_.contains(use.node); };
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      Value* whole = node.output(i);
      Value* part = parts_[whole] = added.output(i);
      part->name = whole->name + ".image";
      if (!whole->is_output() && std::ranges::none_of(whole->uses(), is_outside)) continue;
      Value* joined = graph_.add_node({ir::share(ops::PutImages()), {part, batch_}}, start_).output();
      joined->name = whole->name;
      results_.emplace_back(whole, joined);
    }
  }

  /// They are the front, and what only computed the shapes of its views.
  void erase_dead_nodes() {
    for (Node *node = graph_.last(), *previous = nullptr; node != nullptr; node = previous) {
      previous = graph_.before(*node);
      if (node->is_dead()) graph_.erase(*node);
    }
  }

  ir::Graph& graph_;
  Value* batch_;
  ir::Dim size_;
  int64_t typical_;
  std::unordered_set<const Node*> inside_;
  std::vector<const Node*> front_;
  Node* start_ = nullptr;  // The loop reads only inputs and constants, so it can go before all else.
  ir::ValueMap<Value*> parts_;
  std::vector<std::pair<Value*, Value*>> results_;  // Each with its PutImages.
};

}  // namespace

void split_batch(PassRun& run) {
  if (run.backend.placement() != nullptr) return;  // A GPU gains by the whole batch.
  const auto image =
      std::ranges::find_if(run.graph.inputs(), [](const Value* input) { return input->type().rank() > 2; });
  if (image == run.graph.inputs().end() || !(*image)->dims()[0].at_least(2)) return;
  const auto has_op = [&](auto is_wanted) {
    return std::ranges::any_of(run.graph.nodes(),
                               [&](const Node& node) { return is_wanted(main_op(node.op())); });
  };
  if (has_op([](const ir::Op& op) { return op.is<ops::Conv>(); }) &&
      !has_op([](const ir::Op& op) { return op.is<ops::TakeImages>(); }))
    run.rewrites = BatchSplitter(run.graph, *image).split(run.backend.threads());
}

}  // namespace graphopt::passes
