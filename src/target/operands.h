#pragma once

#include <cstddef>
#include <forward_list>
#include <optional>
#include <span>
#include <vector>

#include <absl/functional/function_ref.h>
#include "ir/graph.h"

namespace graphopt::target {

/// A node's inputs and outputs as views without addresses: each has a static type, and an input may have
/// strides. It borrows them, so a kernel copies what it keeps.
class Operands {
 public:
  /// With the typical value of each free size. Those need not fit together, and serve for estimates alone.
  explicit Operands(const ir::Node& node);

  /// With the facts of one run.
  Operands(const ir::Node& node, absl::FunctionRef<const ir::Fact&(const ir::Value&)> fact_of);

  Operands(Operands&&) = default;

  const ir::Node& node() const { return node_; }

  bool has(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  const ir::Type& input(size_t index) const { return inputs_[index]->type; }
  const ir::Type& output(size_t index = 0) const { return outputs_[index]->type; }
  ir::Facts input_facts() const { return inputs_; }

  /// An input's elements, or an empty handle. A run knows those of constants and of all that decide a shape.
  Tensor known(size_t index) const { return has(index) ? inputs_[index]->known_tensor() : Tensor(); }

  /// The inputs, with an empty handle for the first, if all the others are known.
  std::optional<std::vector<Tensor>> parameters() const;

  /// In elements. Empty for a dense input, which all are but those in KernelInfo::strided_inputs.
  std::span<const int64_t> strides(size_t index) const {
    return index < strides_.size() ? strides_[index] : std::span<const int64_t>();
  }
  void set_strides(size_t index, std::span<const int64_t> strides);

  /// A graph of this node alone, with these static types, and with a constant for each known input.
  ir::Graph isolate() const;

 private:
  const ir::Node& node_;
  SmallVector<const ir::Fact*, 8> inputs_;
  SmallVector<const ir::Fact*, 2> outputs_;
  SmallVector<std::span<const int64_t>, 2> strides_;
  std::forward_list<ir::Fact> typical_;
};

}  // namespace graphopt::target
