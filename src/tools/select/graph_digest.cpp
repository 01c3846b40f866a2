#include "tools/select/graph_digest.h"

#include "base/format.h"
#include "ir/dynamic_op.h"

namespace graphopt::tools {

GraphDigester::GraphDigester(const ir::Graph& imported) {
  for (const ir::Value* value : imported.constants())
    known_[value->constant().get()] = digest_of(*value->constant());
}

Digest GraphDigester::digest_of(const ir::Constant& constant) const {
  if (const auto found = known_.find(&constant); found != known_.end()) return found->second;
  const Tensor tensor = constant.tensor();
  if (tensor.type() == ElementType::String) return graphopt::digest_of(ir::tensor_literal(tensor));
  return graphopt::digest_of({static_cast<const char*>(tensor.raw_data()), tensor.byte_size()});
}

Digest GraphDigester::operator()(const ir::Graph& graph) const {
  // A weight that two steps share is packed once, and stays in the cache between them.
  constexpr size_t kLargestUnshared = 16 << 10;
  Hasher hasher;
  ir::ValueMap<size_t> numbers{{nullptr, 0}};
  const auto add = [&](const ir::Value* value) {
    const ir::Constant* constant = value != nullptr ? value->constant().get() : nullptr;
    if (value != nullptr) hasher.add(to_string(value->type()));
    if (constant != nullptr) hasher.add(to_string(digest_of(*constant)));
    if (constant == nullptr || constant->type().byte_size() > kLargestUnshared)
      hasher.add(text("%{};", numbers.try_emplace(value, numbers.size()).first->second));
  };
  for (const ir::Value* input : graph.inputs()) add(input);
  for (const ir::Node& node : graph.nodes()) {
    hasher.add(text("\n{}/{}:", identity_of(node.op()), node.inputs().size()));
    for (const auto& body : ir::bodies_of(node.op())) hasher.add(to_string((*this)(*body)));
    for (const ir::Value* input : node.inputs()) add(input);
    for (const ir::Value* output : node.outputs()) add(output);
  }
  for (const ir::Output& output : graph.outputs()) add(output.value);
  return hasher.digest();
}

}  // namespace graphopt::tools
