#include "compile/growing_caches.h"

#include <algorithm>
#include <unordered_map>

#include "ir/builder.h"
#include "ir/clone.h"
#include "ops/attention/cache.h"
#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/registry.h"

namespace graphopt::compiler {
namespace {

using ir::Node;
using ir::Value;

class CacheRewriter {
 public:
  CacheRewriter(const ir::Graph& graph, std::span<const GrowingCache> caches) : graph_(graph) {
    for (const GrowingCache& cache : caches) {
      by_input_[cache.input] = by_output_[cache.output] = &cache;
      if (const auto own = growing_cache(graph, cache.input, cache.output); own && own->axis == cache.axis)
        by_node_[graph.outputs()[cache.output].value->producer()] = &cache;
    }
  }

  ir::Graph rewritten() && {
    for (size_t i = 0; i < graph_.inputs().size(); ++i) add_input(i);
    for (const Node& node : graph_.nodes()) {
      const auto cache = by_node_.find(&node);
      cache != by_node_.end() ? append_in_front(node, *cache->second) : copier_.copy(node);
    }
    for (size_t i = 0; const ir::Output& output : graph_.outputs()) {
      const auto cache = by_output_.find(i++);
      result_.add_output(output.name, cache != by_output_.end() ? in_front(output.value, *cache->second)
                                                                : copier_.copy_of(output.value));
    }
    for (Node* node = result_.last(); node != nullptr;) {
      Node& own = *std::exchange(node, result_.before(*node));
      if (own.op().is<ops::Transpose>() && own.output()->uses().empty() && !own.output()->is_output())
        result_.erase(own);
    }
    return std::move(result_);
  }

 private:
  size_t rank_of(const GrowingCache& cache) const { return graph_.inputs()[cache.input]->type().rank(); }

  void add_input(size_t index) {
    const Value* input = graph_.inputs()[index];
    const auto found = by_input_.find(index);
    if (found == by_input_.end()) return copier_.map(input, result_.add_input(input->name, input->type()));
    ir::Dims dims;
    for (const int64_t axis : found->second->to_front(rank_of(*found->second)))
      dims.push_back(input->dims()[axis]);
    set_front(input, result_.add_input(input->name, {input->type().element(), std::move(dims)}),
              *found->second);
  }

  /// Other readers get a Transpose, which attention reads in place.
  void set_front(const Value* original, Value* front, const GrowingCache& cache) {
    fronts_[original] = front;
    Value* usual = build_.add(ops::named("Transpose", {{"perm", cache.from_front(rank_of(cache))}}), {front});
    usual->producer()->origins =
        original->producer() != nullptr ? original->producer()->origins : std::vector<ir::Origin>();
    copier_.map(original, usual);
  }

  Value* in_front(const Value* original, const GrowingCache& cache) {
    if (const auto known = fronts_.find(original); known != fronts_.end()) return known->second;
    return build_.add(ops::named("Transpose", {{"perm", cache.to_front(rank_of(cache))}}),
                      {copier_.copy_of(original)});
  }

  void append_in_front(const Node& node, const GrowingCache& cache) {
    const bool is_update = node.op().is<ops::UpdateCache>();
    ir::Values inputs;
    for (const Value* input : node.inputs())
      inputs.push_back(is_update && inputs.size() > ops::UpdateCache::Entries ? copier_.copy_of(input)
                                                                              : in_front(input, cache));
    const ir::OpPtr op = is_update ? ops::named("UpdateCache", {{"positions_first", int64_t{1}}})
                                   : ops::named("Concat", {{"axis", int64_t{0}}});
    Value* appended = result_.add_node({op, std::move(inputs), 1, node.origins}).output();
    appended->name = node.output()->name;
    set_front(node.output(), appended, cache);
  }

  const ir::Graph& graph_;
  ir::Graph result_;
  ir::Copier copier_{result_};
  ir::GraphBuilder build_{result_};
  ir::ValueMap<Value*> fronts_;
  std::unordered_map<size_t, const GrowingCache*> by_input_;
  std::unordered_map<size_t, const GrowingCache*> by_output_;
  std::unordered_map<const Node*, const GrowingCache*> by_node_;
};

}  // namespace

ir::Ints GrowingCache::to_front(size_t rank) const {
  ir::Ints order = ops::first_integers(static_cast<int64_t>(rank));
  std::ranges::rotate(std::span(order).first(axis + 1),
                      std::span(order).begin() + static_cast<int64_t>(axis));
  return order;
}

ir::Ints GrowingCache::from_front(size_t rank) const {
  ir::Ints order = ops::first_integers(static_cast<int64_t>(rank));
  std::ranges::rotate(std::span(order).first(axis + 1), std::span(order).begin() + 1);
  return order;
}

std::optional<GrowingCache> growing_cache(const ir::Graph& graph, size_t input, size_t output) {
  const Value* past = graph.inputs()[input];
  const Node* node = graph.outputs()[output].value->producer();
  if (node == nullptr || node->input(0) != past || !past->type().has_rank() ||
      past->type().element() == ElementType::String)
    return std::nullopt;
  std::optional<size_t> axis;
  if (const auto* update = node->op().as<ops::UpdateCache>()) {
    // It may overwrite positions, so nothing else may read them.
    const auto is_harmless = [&](const ir::Use& use) {
      return use.node == node || use.node->op().traits().reads_shape_only;
    };
    if (!past->is_output() && std::ranges::all_of(past->uses(), is_harmless)) axis = update->position_axis();
  } else if (const auto* concat = node->op().as<ops::Concat>()) {
    axis = ops::resolve_axis(concat->axis.value_or(0), past->type().rank());
  }
  if (!axis || past->dims()[*axis].is_static()) return std::nullopt;
  return GrowingCache{input, output, *axis};
}

ir::Graph with_positions_first(const ir::Graph& graph, std::span<const GrowingCache> caches) {
  return CacheRewriter(graph, caches).rewritten();
}

}  // namespace graphopt::compiler
