#include "onnx/import/precheck.h"

#include <algorithm>
#include <unordered_map>

#include "ir/names.h"
#include "onnx/import/node_order.h"
#include "onnx/translate/translate.h"
#include "platform/memory.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::importer {
namespace {

/// The size of a graph or function once every function in it is inlined.
struct Extent {
  size_t nodes = 0;
  size_t bytes = 0;
};

/// A faulty tensor counts for nothing here, and is refused by name when it is read.
size_t declared_bytes(int32_t type, const google::protobuf::RepeatedField<int64_t>& dims) {
  const Shape shape(dims.begin(), dims.end());
  return shape_fault(shape).empty() ? storage_bytes(element_type_numbered(type), element_count(shape)) : 0;
}

/// Nothing for one whose data is in the file and too short for its shape.
size_t bytes_of(const onnx::TensorProto& tensor) {
  constexpr size_t kMostGrowth = sizeof(std::string);
  const size_t declared = declared_bytes(tensor.data_type(), tensor.dims());
  return tensor.data_location() == onnx::TensorProto::EXTERNAL ||
                 declared <= kMostGrowth * tensor.ByteSizeLong()
             ? declared
             : 0;
}

size_t bytes_of(const onnx::SparseTensorProto& tensor) {
  return declared_bytes(tensor.values().data_type(), tensor.dims());
}

class Precheck {
 public:
  Precheck(const LocalFunctions& functions, const Limits& limits) : functions_(functions), limits_(limits) {}

  Extent of(const onnx::GraphProto& graph, const Opsets& opsets, size_t depth) {
    Extent extent = of(graph.node(), opsets, depth);
    for (const auto& tensor : graph.initializer()) add(extent, {.bytes = bytes_of(tensor)});
    for (const auto& tensor : graph.sparse_initializer()) add(extent, {.bytes = bytes_of(tensor)});
    return extent;
  }

  const std::map<std::string, OpUse>& uses() const { return uses_; }

  void refuse_lacking_ops() const {
    if (lacking_.empty()) return;
    if (std::ranges::any_of(
            lacking_, [](const auto& entry) { return entry.first.starts_with("com.microsoft.nchwc."); })) {
      fail(ErrorCode::Unsupported,
           "ONNX Runtime saved it with com.microsoft.nchwc ops, which fit one kind of processor; use the "
           "original model");
    }
    fail(ErrorCode::Unsupported, "the model uses ops that graphopt does not support: {}",
         join(lacking_, ", ", [](const auto& entry) {
           const auto& [op, nodes] = entry;
           return text("{} (node {}{})", ir::value_name_text(op), quote(display_name(*nodes[0])),
                       nodes.size() > 1 ? text(" and {} more", nodes.size() - 1) : "");
         }));
  }

 private:
  void add(Extent& total, Extent part) const {
    check_nodes(total.nodes += part.nodes, limits_);
    guarded([] { return "its weights are too large"; },
            [&] { check_memory_limit(total.bytes += part.bytes); });
  }

  Extent of(const Nodes& nodes, const Opsets& opsets, size_t depth) {
    check_nesting(depth, limits_);
    Extent extent;
    for (const onnx::NodeProto& node : nodes) {
      add(extent, {.nodes = 1});
      check_version(node, opsets);
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) add(extent, of(attribute.g(), opsets, depth + 1));
        if (attribute.has_t()) add(extent, {.bytes = bytes_of(attribute.t())});
        if (attribute.has_sparse_tensor()) add(extent, {.bytes = bytes_of(attribute.sparse_tensor())});
      }
      if (const onnx::FunctionProto* function = functions_.find(node)) {
        add(extent, of(*function, opsets, depth + 1));
      } else {
        const std::string domain = canonical_domain(node.domain());
        const std::string name = domain.empty() ? node.op_type() : domain + "." + node.op_type();
        ++uses_[name].nodes;
        if (can_translate(domain, node.op_type()) || has_schema_function(node, opsets)) continue;
        uses_[name].is_supported = false;
        lacking_[name].push_back(&node);
      }
    }
    return extent;
  }

  Extent of(const onnx::FunctionProto& function, const Opsets& outer, size_t depth) {
    const auto [entry, is_new] = extents_.try_emplace(&function);
    std::optional<Extent>& extent = entry->second;
    if (is_new) extent = of(function.node(), read_opsets(function.opset_import(), outer), depth);
    if (!extent) fail(ErrorCode::InvalidModel, "the function {} calls itself", quote(function.name()));
    return *extent;
  }

  const LocalFunctions& functions_;
  const Limits& limits_;
  std::unordered_map<const onnx::FunctionProto*, std::optional<Extent>> extents_;
  std::map<std::string, std::vector<const onnx::NodeProto*>> lacking_;
  std::map<std::string, OpUse> uses_;
};

}  // namespace

void check_nodes(size_t nodes, const Limits& limits) {
  if (nodes > limits.max_nodes)
    fail(ErrorCode::Unsupported, "it has more than {} nodes, which is limits.max_nodes", limits.max_nodes);
}

void check_nesting(size_t depth, const Limits& limits) {
  if (depth > limits.max_nesting) {
    fail(ErrorCode::Unsupported, "its graphs and functions nest deeper than {}, which is limits.max_nesting",
         limits.max_nesting);
  }
}

void precheck(const onnx::ModelProto& model, const LocalFunctions& functions, const Limits& limits) {
  Precheck precheck(functions, limits);
  precheck.of(model.graph(), read_opsets(model.opset_import()), 0);
  precheck.refuse_lacking_ops();
}

std::map<std::string, OpUse> survey_ops(const onnx::ModelProto& model) {
  const LocalFunctions functions(model);
  const Limits limits;
  Precheck precheck(functions, limits);
  precheck.of(model.graph(), read_opsets(model.opset_import()), 0);
  return precheck.uses();
}

}  // namespace graphopt::importer
