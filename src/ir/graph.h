#pragma once

#include <any>
#include <cstddef>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/inference.h"
#include "ir/op.h"
#include "platform/slab.h"

namespace graphopt::ir {

class Node;

template <class T>
using List = std::list<T, SlabAllocator<T>>;

struct Use {
  Node* node;
  size_t input;
};

/// A tensor that is assigned once: a graph input, a constant or a node's output.
class Value {
 public:
  /// For people only: it may be empty and need not be unique, except among a graph's inputs.
  std::string name;

  /// Empty if it is dense. Otherwise it is a slice of a larger value on a device, lies in that one's memory,
  /// and has its strides, in elements and in the logical order.
  Shape strides;

  /// Where a graph with free sizes was specialized for a device: what is known of it at other sizes too. A
  /// constant has this only if it follows from the sizes. A value that replaces this one inherits it.
  std::shared_ptr<const Fact> generic;

  const Fact& fact() const { return fact_; }
  const Type& type() const { return fact_.type; }
  const Dims& dims() const { return fact_.type.dims(); }

  /// Null unless it is a constant.
  const ConstantPtr& constant() const { return fact_.constant; }

  /// Null for a graph input or a constant.
  Node* producer() const { return producer_; }

  std::span<const Use> uses() const { return uses_; }
  bool is_output() const { return !output_positions_.empty(); }
  bool is_dead() const { return uses_.empty() && !is_output(); }

  /// Whether its only use is one input of one node, so that a rewrite may change or remove it.
  bool is_read_once() const { return uses_.size() == 1 && !is_output(); }

  void set_layout(Layout layout) { fact_.type = fact_.type.with_layout(layout); }
  void set_storage(Storage storage) { fact_.type = fact_.type.with_storage(storage); }

 private:
  friend class Graph;
  friend class Node;

  Node* producer_ = nullptr;
  SmallVector<uint32_t, 2> output_positions_;  // In Graph::outputs_.
  SmallVector<Use, 2> uses_;
  Fact fact_;
  List<Value>::iterator position_;  // In Graph::sources_, for an input or a constant.
};

/// Whether an input is the same in every run: a constant, or absent.
inline bool is_fixed(const Value* input) { return input == nullptr || input->constant() != nullptr; }

/// Gives neighbouring values neighbouring buckets, so that a walk along a long graph stays in cache.
struct NearbyHash {
  size_t operator()(const Value* value) const noexcept {
    return reinterpret_cast<uintptr_t>(value) / sizeof(Value);
  }
};

template <class T>
using ValueMap = std::unordered_map<const Value*, T, NearbyHash>;

/// A node of the user's model.
struct Origin {
  std::string name;
  std::string op;
};

/// Which exact values of a result go on to decide something, and so must not be turned into noise.
enum class Exactness : uint8_t {
  None,
  Zeros,  ///< Those that zero inputs give. Scalings may be reordered, but no transform algorithm is used.
  Full,   ///< Whole numbers, ties and cancellations too: the arithmetic is the model's own.
};

class Node {
 public:
  /// The model's nodes that this one stands for. Errors and reports name them.
  std::vector<Origin> origins;

  /// Found by passes/exactness. A node that replaces this one inherits it.
  Exactness exactness = Exactness::None;

  /// The kernel that the backend selected along with the node's layouts, in the backend's own type. If it is
  /// empty, the backend selects one when it lowers the node.
  std::any selection;

  /// Why placement left it on the host or made this copy, or why it has a fallback kernel.
  std::string reason;

  /// That of its first origin, if it has one.
  std::string name() const { return origins.empty() ? "" : origins.front().name; }

  const Op& op() const { return *op_; }
  const OpPtr& shared_op() const { return op_; }

  /// Null where an optional input is absent; input() also says so past the end.
  std::span<Value* const> inputs() const { return inputs_; }
  Value* input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }

  std::span<Value* const> outputs() const { return outputs_; }
  Value* output(size_t index = 0) const { return outputs_[index]; }

  bool is_dead() const;

  /// Whether all inputs and outputs have static types.
  bool is_static() const;

  /// Whether a run decides one of its extents, or an operand on which one depends.
  bool has_free_sizes() const;

  /// Whether its outputs are on the device.
  bool is_on_device() const { return outputs_.front()->type().is_on_device(); }

  std::vector<const Fact*> input_facts() const;

  /// Prefetches the members that a rewrite rule reads first.
  void prefetch() const {
    for (const void* part :
         std::initializer_list<const void*>{&op_, &use_slots_, &outputs_, &first_output_.uses_})
      __builtin_prefetch(part);
  }

 private:
  friend class Graph;

  OpPtr op_;
  SmallVector<Value*, 3> inputs_;
  SmallVector<size_t, 3> use_slots_;  // Where each input lists this node, so that unlinking takes no search.
  SmallVector<Value*, 1> outputs_;
  List<Node>::iterator position_;
  std::unique_ptr<Value[]> further_outputs_;
  Value first_output_;
};

/// For messages: `node "conv1" (Conv), fused with "relu1" (Relu), on float32[1,3,8,8], ...`.
std::string describe(const Node& node);

struct Output {
  std::string name;
  Value* value;
};

/// A node to be added to a graph.
struct NodeSpec {
  OpPtr op;
  std::vector<Value*> inputs;
  size_t output_count = 1;
  std::vector<Origin> origins;
  Exactness exactness = Exactness::None;

  /// The same op and provenance as `node`, on other inputs.
  static NodeSpec like(const Node& node, std::vector<Value*> inputs = {}) {
    return {node.shared_op(), std::move(inputs), node.outputs().size(), node.origins, node.exactness};
  }
};

/// A dataflow graph whose nodes are always in an order in which they can run, and always typed.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  std::span<Value* const> inputs() const { return inputs_; }
  std::span<const Output> outputs() const { return outputs_; }
  const List<Node>& nodes() const { return nodes_; }

  /// For walks that change the graph; null stands for the end.
  Node* first() { return nodes_.empty() ? nullptr : &nodes_.front(); }
  Node* last() { return nodes_.empty() ? nullptr : &nodes_.back(); }
  Node* after(const Node& node);
  Node* before(const Node& node);

  struct Entry {
    OpKind kind;
    Node* node;
  };
  /// A snapshot of the nodes and their op kinds, valid until the next call. Most passes look for a few kinds,
  /// and with it touch no other node.
  std::span<const Entry> index();

  /// The constants that something reads, in the order of their first readers.
  std::vector<Value*> constants() const;

  /// Calls `visit` on the graph, and then on every body within it.
  void for_each_graph(absl::FunctionRef<void(const Graph&)> visit) const;

  Value* add_input(std::string name, Type type, std::optional<Dims> contents = {});
  Value* add_constant(ConstantPtr constant, std::string name = {});
  Value* add_constant(Tensor tensor, std::string name = {});
  void add_output(std::string name, Value* value);

  /// Infers the outputs' types and adds the node before `next`, or at the end.
  Node& add_node(NodeSpec spec, Node* next = nullptr);

  /// Makes the node the last one. The caller must restore a valid order.
  void move_to_end(Node& node);

  /// Narrows a graph input's type, after which the caller must refine() the nodes.
  static void set_input_type(Value& input, Type type);

  /// Infers the node's outputs again. Returns whether more is now known of them.
  static bool refine(Node& node);

  /// Replaces the node's op by an equivalent one of the same kind.
  static void set_op(Node& node, OpPtr op) { node.op_ = std::move(op); }

  void set_input(Node& node, size_t index, Value* value);
  void set_output(size_t index, Value* value);

  /// Makes every reader of `old`, graph outputs included, read `replacement`.
  void replace_uses(Value* old, Value* replacement);

  /// Erases a dead node, and the constants that only it read.
  void erase(Node& node);

  /// The same, and then every producer that this leaves dead.
  void erase_with_producers(Node& node);

  /// Frees a constant that nothing reads.
  void release_if_dead(Value* value);
  void release_dead_constants();

 private:
  Value& add_source(std::string name, Fact fact);
  static void link(Node& node, size_t index, Value* value);
  static Value* unlink(Node& node, size_t index);

  List<Node> nodes_;
  std::vector<Entry> index_;
  bool is_indexed_ = false;
  std::vector<Value*> inputs_;
  std::vector<Output> outputs_;
  List<Value> sources_;  // Inputs and constants.
};

}  // namespace graphopt::ir
