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

bool are_equivalent(const Node& a, const Node& b) {
  const bool read_the_same = a.op().traits().commutative ? std::ranges::is_permutation(a.inputs(), b.inputs())
                                                         : std::ranges::equal(a.inputs(), b.inputs());
  return read_the_same && a.outputs().size() == b.outputs().size() &&
         identity_of(a.op()) == identity_of(b.op());
}

/// Lists of sizes are equal if their elements are, however those were computed.
void merge_equal_sizes(PassRun& run) {
  std::unordered_multimap<std::string, Value*> firsts;
  std::vector<Node*> replaced;
  for (const auto& [kind, node] : run.graph.index()) {
    Value* value = node->output();
    if (!value->fact().contents || node->outputs().size() > 1 || node->is_dead()) continue;
    std::string contents = to_string(*value->fact().contents);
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
  std::unordered_multimap<size_t, const Node*> firsts;
  const auto merge = [&](Match& match) -> Proposal {
    const Node& node = match.root();
    if (node.op().traits().is_impure) return no_match();
    const size_t hash = hash_of(node);
    for (auto [other, end] = firsts.equal_range(hash); other != end; ++other) {
      const auto outputs = other->second->outputs();
      if (are_equivalent(node, *other->second)) return std::vector<Value*>(outputs.begin(), outputs.end());
    }
    firsts.emplace(hash, &node);
    return no_match();
  };
  apply_rules(run, {rule("twin", merge)});
  merge_equal_sizes(run);
}

}  // namespace graphopt::passes
