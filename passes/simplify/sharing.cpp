#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

// Passes that merge equal constants and equal nodes.

namespace graphopt::passes {
namespace {

/// By bits, so that 0 and -0 differ. Unlike a hash, this reads a weight only up to the first difference.
struct TensorOrder {
  static auto key(const Tensor& tensor) {
    return std::tuple<ElementType, const Shape&, std::string_view>(
        tensor.type(), tensor.shape(), {static_cast<const char*>(tensor.raw_data()), tensor.byte_size()});
  }

  bool operator()(const Tensor& a, const Tensor& b) const { return key(a) < key(b); }
};

/// The order of the inputs does not count.
size_t hash_of(const Node& node) {
  size_t hash = std::hash<ir::OpKind>()(node.op().kind_of());
  for (const Value* input : node.inputs()) hash += ir::NearbyHash()(input);
  return hash;
}

/// Equal for nodes that compute the same.
std::string computation_of(const Node& node) {
  std::vector<const void*> inputs(node.inputs().begin(), node.inputs().end());
  if (node.op().traits().commutative) std::ranges::sort(inputs);
  std::string key = text("{};{};", ir::identity_of(node.op()), node.outputs().size());
  return key.append(reinterpret_cast<const char*>(inputs.data()), std::span(inputs).size_bytes());
}

/// The nodes seen so far. Most are told apart by their hashes, which is much cheaper.
class SeenNodes {
 public:
  /// Returns an earlier one that computes the same, or else adds the node.
  const Node* find_or_add(const Node& node) {
    const auto [alone, is_new] = by_hash_.try_emplace(hash_of(node), &node);
    if (is_new) return nullptr;
    if (const Node* other = std::exchange(alone->second, nullptr))
      by_computation_.emplace(computation_of(*other), other);
    const Node* first = by_computation_.try_emplace(computation_of(node), &node).first->second;
    return first != &node ? first : nullptr;
  }

 private:
  std::unordered_map<size_t, const Node*> by_hash_;  // Null where several have the hash.
  std::unordered_map<std::string, const Node*> by_computation_;
};

/// Lists of sizes are equal if their elements are, however those were computed.
void merge_equal_sizes(PassRun& run) {
  std::unordered_multimap<std::string, Value*> firsts;
  std::vector<Node*> replaced;
  for (const auto& [kind, node] : run.graph.index()) {
    Value* value = node->output();
    if (!value->fact().contents || node->outputs().size() > 1 || node->is_dead()) continue;
    std::string contents = join(*value->fact().contents, ",", [](const ir::Dim& dim) { return dim.key(); });
    const auto [begin, end] = firsts.equal_range(contents);
    const auto equal = std::find_if(begin, end, [&](const auto& entry) {
      return entry.second->type() == value->type() && entry.second->fact().contents == value->fact().contents;
    });
    if (equal == end) {
      firsts.emplace(std::move(contents), value);
    } else {
      run.graph.replace_uses(value, equal->second);
      replaced.push_back(node);
    }
  }
  // Nothing reads any of them, so none is erased as another's producer.
  for (Node* node : replaced) run.graph.erase_with_producers(*node);
  run.rewrites += replaced.size();
  run.rules.emplace_back("equal sizes", replaced.size());
}

}  // namespace

void share_constants(PassRun& run) {
  std::map<Tensor, Value*, TensorOrder> firsts;
  for (Value* constant : run.graph.constants()) {
    if (constant->type().element() == ElementType::String) continue;
    const auto [first, is_new] = firsts.emplace(constant->constant()->tensor(), constant);
    if (is_new) continue;
    run.graph.replace_uses(constant, first->second);
    ++run.rewrites;
  }
}

void eliminate_common_subexpressions(PassRun& run) {
  // The node that replaces a merged one reads the same inputs, so no merge erases a node that is listed here.
  SeenNodes seen;
  const auto merge = [&](Match& match) -> Proposal {
    const Node* twin = match.root().op().traits().is_impure ? nullptr : seen.find_or_add(match.root());
    if (twin == nullptr) return no_match();
    return std::vector<Value*>(twin->outputs().begin(), twin->outputs().end());
  };
  apply_rules(run, {rule("twin", merge)});
  merge_equal_sizes(run);
}

}  // namespace graphopt::passes
