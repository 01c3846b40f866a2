#include "partition.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "part.h"

namespace graphopt::ort_provider {
namespace {

/// Whether it can pass between the two runtimes as plain memory.
bool can_cross(const Ort::ConstValueInfo& value) {
  if (value == nullptr) return true;
  const Ort::ConstTypeInfo type = value.TypeInfo();
  return type != nullptr && type.GetONNXType() == ONNX_TYPE_TENSOR &&
         type.GetTensorTypeAndShapeInfo().GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
}

class Partitioner {
 public:
  explicit Partitioner(const Ort::ConstGraph& graph) : graph_(graph), nodes_(graph.GetNodes()) {}

  Partitioning run() && {
    for (const Ort::ConstNode& node : nodes_) {
      if (!std::ranges::all_of(inputs_of(node), can_cross) ||
          !std::ranges::all_of(node.GetOutputs(), can_cross))
        refuse(node, node.GetOperatorType() + " has strings, sequences, maps or optionals");
    }
    // A part that loads in pieces may yet fail as a whole, so this goes on until all of them load.
    for (size_t refused = SIZE_MAX; std::exchange(refused, refused_.size()) != refused_.size();) {
      result_.parts = parts_between_refused();
      for (const Nodes& part : result_.parts) {
        const size_t before = refused_.size();
        if (!loads_else_refuses(part) && refused_.size() == before)
          refuse(part.front(), "its part loads only without it");
      }
    }
    return std::move(result_);
  }

 private:
  void refuse(const Ort::ConstNode& node, std::string reason) {
    refused_.insert(node.GetId());
    result_.refusals.push_back(std::move(reason));
  }

  /// Only the importer knows every attribute and type that it takes, so it is asked, by halves.
  bool loads_else_refuses(std::span<const Ort::ConstNode> nodes) {
    try {
      load_part(graph_, {nodes.begin(), nodes.end()},
                {.backend = "reference", .threads = 1, .passes = PassSet::none()});
      return true;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::OutOfMemory) throw;
      if (nodes.size() == 1) refuse(nodes[0], error.what());
    }
    if (nodes.size() > 1) {
      loads_else_refuses(nodes.first(nodes.size() / 2));
      loads_else_refuses(nodes.subspan(nodes.size() / 2));
    }
    return false;
  }

  /// A node's level is the most refused nodes on any path to it. Each level is a part.
  std::vector<Nodes> parts_between_refused() const {
    std::map<std::string, size_t> value_levels;
    std::vector<Nodes> parts;
    for (const Ort::ConstNode& node : nodes_) {
      size_t level = 0;
      for (const Ort::ConstValueInfo& input : inputs_of(node))
        level = std::max(level, value_levels[input.GetName()]);
      if (refused_.contains(node.GetId())) {
        ++level;
      } else {
        parts.resize(std::max(parts.size(), level + 1));
        parts[level].push_back(node);
      }
      for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
        if (output != nullptr) value_levels[output.GetName()] = level;
      }
    }
    std::erase_if(parts, [](const Nodes& part) { return part.empty(); });
    return parts;
  }

  Ort::ConstGraph graph_;
  Nodes nodes_;
  std::set<size_t> refused_;
  Partitioning result_;
};

}  // namespace

Partitioning partition(const Ort::ConstGraph& graph) { return Partitioner(graph).run(); }

}  // namespace graphopt::ort_provider
