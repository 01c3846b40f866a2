#include "onnx/import_graph.h"

#include <map>
#include <unordered_map>

#include "ir/names.h"
#include "onnx/node_order.h"
#include "onnx/translate.h"
#include "support/fail.h"

namespace graphopt::importer {
namespace {

ir::Dim import_dim(const onnx::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  return dim.dim_param().empty() ? ir::Dim::unknown() : ir::Dim::symbol(dim.dim_param());
}

ir::Type import_type(const onnx::TypeProto& type) {
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) fail(ErrorCode::InvalidModel, "it has no type");
  if (!type.has_tensor_type()) fail(ErrorCode::Unsupported, "only tensors are supported");
  const ElementType element = checked_element_type(type.tensor_type().elem_type());
  if (!type.tensor_type().has_shape()) return {element, std::nullopt};
  ir::Dims dims;
  for (const auto& dim : type.tensor_type().shape().dim()) dims.push_back(import_dim(dim));
  ir::check_dims(dims);
  return {element, std::move(dims)};
}

class GraphImporter {
 public:
  GraphImporter(int64_t opset, const DataFolder& folder) : opset_(opset), folder_(folder) {}

  ir::Graph run(onnx::GraphProto& proto) {
    if (proto.sparse_initializer_size() > 0)
      fail(ErrorCode::Unsupported, "sparse initializers are not supported");
    if (proto.output_size() == 0) fail(ErrorCode::InvalidModel, "the graph has no outputs");
    for (auto& initializer : *proto.mutable_initializer()) {
      about("initializer", initializer.name(),
            [&] { define(initializer.name(), graph_.add_constant(take_constant(initializer))); });
    }
    for (const auto& input : proto.input()) about("input", input.name(), [&] { import_input(input); });
    for (const int index : execution_order(proto)) import_node(*proto.mutable_node(index));
    for (const auto& output : proto.output()) about("output", output.name(), [&] { import_output(output); });
    graph_.release_dead_constants();
    return std::move(graph_);
  }

 private:
  static void about(std::string_view kind, const std::string& name, FunctionRef<void()> body) {
    guarded([&] { return text("{} {}", kind, quote(name)); }, body);
  }

  Tensor take_constant(onnx::TensorProto& proto) const {
    ir::require_computable(checked_element_type(proto.data_type()));
    return take_tensor(proto, folder_);
  }

  void import_input(const onnx::ValueInfoProto& input) {
    const auto found = values_.find(input.name());
    if (found != values_.end() && found->second->constant()) return;
    define(input.name(), graph_.add_input(input.name(), import_type(input.type())));
  }

  /// A declared shape is only a hint, and inference needs none.
  void import_output(const onnx::ValueInfoProto& output) {
    ir::Value* value = lookup(output.name());
    const int32_t declared = output.type().tensor_type().elem_type();
    if (declared != 0 && checked_element_type(declared) != value->type().element()) {
      fail(ErrorCode::InvalidModel, "it is declared as {}, but the graph computes {}",
           checked_element_type(declared), value->type().element());
    }
    graph_.add_output(output.name(), value);
  }

  void import_node(onnx::NodeProto& proto) {
    SourceNode node{.origin = {display_name(proto), proto.op_type()}, .opset = opset_};
    const auto subject = [&] { return text("node {} ({})", quote(display_name(proto)), proto.op_type()); };
    guarded(subject, [&] { read_node(proto, node); });
    const size_t output_count = node.output_count;
    Values results = translate(std::move(node), graph_);
    guarded(subject, [&] { bind_outputs(proto, output_count, std::move(results)); });
  }

  void read_node(onnx::NodeProto& proto, SourceNode& node) {
    for (const std::string& name : proto.input()) {
      if (node.inputs.empty() && reads_sequence(proto.op_type())) {
        const auto found = sequences_.find(name);
        if (found == sequences_.end()) fail(ErrorCode::InvalidModel, "{} is no sequence", quote(name));
        node.sequence = found->second;
        node.inputs.push_back(nullptr);
      } else {
        node.inputs.push_back(name.empty() ? nullptr : lookup(name));
      }
    }
    while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();

    // An unnamed output at the end is absent, except that the number of Split's parts matters.
    int count = proto.output_size();
    while (count > 1 && proto.output(count - 1).empty() && proto.op_type() != "Split") --count;
    if (count == 0) fail(ErrorCode::InvalidModel, "it has no outputs");
    node.output_count = count;

    for (auto& attribute : *proto.mutable_attribute()) {
      about("attribute", attribute.name(),
            [&] { node.attributes.emplace_back(attribute.name(), value_of(attribute)); });
    }
  }

  ir::Attribute value_of(onnx::AttributeProto& attribute) const {
    switch (attribute.type()) {
      case onnx::AttributeProto::INT:
        return attribute.i();
      case onnx::AttributeProto::FLOAT:
        return attribute.f();
      case onnx::AttributeProto::STRING:
        return attribute.s();
      case onnx::AttributeProto::INTS:
        return ir::Ints(attribute.ints().begin(), attribute.ints().end());
      case onnx::AttributeProto::FLOATS:
        return std::vector<float>(attribute.floats().begin(), attribute.floats().end());
      case onnx::AttributeProto::TENSOR:
        return take_constant(*attribute.mutable_t());
      default:
        fail(ErrorCode::Unsupported, "the kind {} is not supported",
             onnx::AttributeProto::AttributeType_Name(attribute.type()));
    }
  }

  void bind_outputs(const onnx::NodeProto& proto, size_t count, Values results) {
    if (gives_sequence(proto.op_type())) {
      claim(proto.output(0));
      sequences_[proto.output(0)] = std::move(results);
      return;
    }
    if (results.size() != count) fail(ErrorCode::InvalidModel, "it cannot have {} outputs", count);
    for (int i = 0; i < std::ssize(results); ++i) {
      if (!proto.output(i).empty()) define(proto.output(i), results[i]);
    }
  }

  void claim(const std::string& name) const {
    if (values_.contains(name) || sequences_.contains(name)) {
      fail(ErrorCode::InvalidModel, "the value {} is defined twice", quote(name));
    }
  }

  void define(const std::string& name, ir::Value* value) {
    claim(name);
    if (value->name.empty()) value->name = name;
    values_[name] = value;
  }

  ir::Value* lookup(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (sequences_.contains(name))
      fail(ErrorCode::Unsupported, "the sequence {} can be read by SequenceAt only", quote(name));
    fail(ErrorCode::InvalidModel, "nothing in the graph defines the value {}", quote(name));
  }

  int64_t opset_;
  const DataFolder& folder_;
  ir::Graph graph_;
  std::unordered_map<std::string, ir::Value*> values_;
  std::unordered_map<std::string, Values> sequences_;
};

}  // namespace

void refuse_unsupported_ops(const onnx::GraphProto& proto) {
  std::map<std::string, std::vector<const onnx::NodeProto*>> lacking;
  for (const onnx::NodeProto& node : proto.node()) {
    if (!is_default_domain(node.domain())) {
      lacking[node.domain() + "." + node.op_type()].push_back(&node);
    } else if (!can_translate(node.op_type())) {
      lacking[node.op_type()].push_back(&node);
    }
  }
  if (lacking.empty()) return;
  fail(ErrorCode::Unsupported, "the model uses ops that graphopt does not support: {}",
       join(lacking, ", ", [](const auto& entry) {
         const auto& [op, nodes] = entry;
         return text("{} (node {}{})", ir::spell_value_name(op), quote(display_name(*nodes[0])),
                     nodes.size() > 1 ? text(" and {} more", nodes.size() - 1) : "");
       }));
}

ir::Graph import_graph(onnx::GraphProto& proto, int64_t opset, const DataFolder& folder) {
  return GraphImporter(opset, folder).run(proto);
}

}  // namespace graphopt::importer
