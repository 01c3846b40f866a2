#include "onnx/export/graph.h"

#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "ir/dynamic_op.h"
#include "onnx/export/node.h"
#include "onnx/export/standard_ops.h"

namespace graphopt::exporter {
namespace {

using ir::Node;
using ir::Value;
using Declarations = google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>;
using Names = ir::ValueMap<std::string>;

class NamePool {
 public:
  void reserve(const std::string& name) { taken_.insert(name); }

  /// `wanted`, or that with a number.
  std::string take(const std::string& wanted, std::string_view fallback) {
    const std::string stem = wanted.empty() ? std::string(fallback) : wanted;
    std::string name = stem;
    while (!taken_.insert(name).second) name = text("{}_{}", stem, ++serial_);
    return name;
  }

 private:
  std::unordered_set<std::string> taken_;
  size_t serial_ = 0;
};

/// Names are unique in the whole model, and constants are initializers of its main graph. A body has its
/// own copy of a small one, since ONNX's shape inference cannot read those of an outer graph.
class Writer {
 public:
  Writer(int64_t opset, onnx::GraphProto& main) : opset_(opset), main_(main) {}

  Needs write_main(const ir::Graph& graph) && {
    const Declarations inputs = std::exchange(*main_.mutable_input(), {});
    const Declarations outputs = std::exchange(*main_.mutable_output(), {});
    Names names;
    for (const Value* input : graph.inputs()) {
      values_.reserve(names[input] = input->name);
      declare(input->name, input->type(), inputs, *main_.add_input());
    }
    for (const auto& [name, value] : graph.outputs()) {
      values_.reserve(name);
      declare(name, value->type(), outputs, *main_.add_output());
      if (!names.try_emplace(value, name).second || !value->constant()) continue;
      add_initializer(*value, name);
    }
    write_nodes(graph, names, main_);
    std::unordered_set<std::string> written;
    for (const auto& [name, value] : graph.outputs()) {
      if (names.at(value) != name && written.insert(name).second) add_identity(names.at(value), name, main_);
    }
    return std::move(needs_);
  }

 private:
  static void declare(const std::string& name, const ir::Type& type, const Declarations& own,
                      onnx::ValueInfoProto& info) {
    const auto found = std::ranges::find_if(own, [&](const auto& stated) { return stated.name() == name; });
    if (found != own.end()) info = *found;
    info.set_name(name);
    write_type(type, *info.mutable_type());
  }

  void add_initializer(const Value& constant, const std::string& name) {
    onnx::TensorProto& proto = *main_.add_initializer();
    proto.set_name(name);
    write_header(needs_.weights.emplace_back(constant.constant()->tensor()), proto);
    constants_.try_emplace(constant.constant(), name);
  }

  std::string add_to_body(const Tensor& tensor, const std::string& name) {
    onnx::TensorProto& proto = *body_->add_initializer();
    proto.set_name(name);
    write_header(tensor, proto);
    if (tensor.type() != ElementType::String)
      proto.set_raw_data(std::string(static_cast<const char*>(tensor.raw_data()), tensor.byte_size()));
    return name;
  }

  void add_identity(const std::string& from, const std::string& to, onnx::GraphProto& graph) {
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type("Identity");
    node.add_input(from);
    node.add_output(to);
    ++needs_.nodes;
  }

  std::string name_of(const Value* value, Names& names) {
    if (value == nullptr) return {};
    if (const auto found = names.find(value); found != names.end()) return found->second;
    if (!value->constant()) return names[value] = values_.take(value->name, "value");
    if (body_ != nullptr && value->type().byte_size() <= kMostBytesInBody)
      return names[value] = add_to_body(value->constant()->tensor(), values_.take(value->name, "constant"));
    if (!constants_.contains(value->constant()))
      add_initializer(*value, values_.take(value->name, "constant"));
    return constants_.at(value->constant());
  }

  /// `origin` names the nodes that have none of their own.
  void write_nodes(const ir::Graph& graph, Names& names, onnx::GraphProto& proto,
                   const std::string& origin = {}) {
    for (const Node& node : graph.nodes()) {
      const std::string& name = node.origins.empty() ? origin : node.origins.front().name;
      if (const auto parts = in_standard_ops(node, opset_)) {
        Names inner;
        for (size_t next = 0; const Value* input : node.inputs()) {
          if (input != nullptr && !input->constant()) inner[parts->inputs()[next++]] = name_of(input, names);
        }
        inner[parts->outputs()[0].value] = name_of(node.output(), names);
        write_nodes(*parts, inner, proto, name);
        continue;
      }
      try {
        write_node(node, name, names, proto);
      } catch (const Unfit& unfit) {
        throw Unfit(text("{}: {}", describe(node), unfit.what()));
      }
    }
  }

  void write_node(const Node& node, const std::string& name, Names& names, onnx::GraphProto& graph) {
    onnx::NodeProto& proto = *graph.add_node();
    proto.set_name(nodes_.take(name, node.op().name()));
    const std::vector<Value*> inputs = write_op(node, opset_, proto);
    for (const Value* input : inputs) proto.add_input(name_of(input, names));
    for (const Value* output : node.outputs()) proto.add_output(name_of(output, names));
    const ir::Bodies& bodies = ir::bodies_of(node.op());
    for (size_t i = 0; i < bodies.size(); ++i) {
      std::vector<std::string> captures;
      for (const Value* capture : node.inputs().subspan(inputs.size()))
        captures.push_back(name_of(capture, names));
      onnx::AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(bodies.size() == 1 ? "body" : i == 0 ? "then_branch" : "else_branch");
      attribute.set_type(onnx::AttributeProto::GRAPH);
      attribute.mutable_g()->set_name(text("{}.{}", proto.name(), attribute.name()));
      write_body(*bodies[i], captures, *attribute.mutable_g());
    }
    check_node(node, inputs, opset_, proto);
    needs_.domains.insert(proto.domain());
    ++needs_.nodes;
  }

  void write_body(const ir::Graph& body, std::span<const std::string> captures, onnx::GraphProto& proto) {
    onnx::GraphProto* const outer = std::exchange(body_, &proto);
    Names names;
    const size_t own = body.inputs().size() - captures.size();
    for (size_t i = 0; i < body.inputs().size(); ++i) {
      const Value* input = body.inputs()[i];
      if (i < own) {
        declare(name_of(input, names), input->type(), {}, *proto.add_input());
      } else {
        names[input] = captures[i - own];
      }
    }
    write_nodes(body, names, proto);
    // Each output must be a result of its own, of one of the body's nodes.
    std::unordered_set<const Value*> given;
    for (const auto& [wanted, value] : body.outputs()) {
      std::string name = name_of(value, names);
      if (value->producer() == nullptr || !given.insert(value).second) {
        const std::string source = std::exchange(name, values_.take(wanted, "result"));
        add_identity(source, name, proto);
      }
      declare(name, value->type(), {}, *proto.add_output());
    }
    body_ = outer;
  }

  static constexpr size_t kMostBytesInBody = 512;

  int64_t opset_;
  onnx::GraphProto& main_;
  onnx::GraphProto* body_ = nullptr;  // The one that is being written.
  Needs needs_;
  NamePool values_;
  NamePool nodes_;
  std::unordered_map<ir::ConstantPtr, std::string> constants_;
};

}  // namespace

Needs write_graph(const ir::Graph& graph, int64_t opset, onnx::GraphProto& proto) {
  if (proto.name().empty()) proto.set_name("graph");
  return Writer(opset, proto).write_main(graph);
}

}  // namespace graphopt::exporter
