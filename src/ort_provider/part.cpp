#include "part.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>

namespace graphopt::ort_provider {
namespace {

using Attribute = onnx::AttributeProto;

void check(const Ort::Status& status) {
  if (!status.IsOK()) throw Error(ErrorCode::Unsupported, status.GetErrorMessage());
}

void write_header(const Ort::ConstValue& value, onnx::TensorProto& proto) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  proto.set_data_type(info.GetElementType());
  for (const int64_t size : info.GetShape()) proto.add_dims(size);
}

void write_tensor(const Ort::ConstValue& value, onnx::TensorProto& proto) {
  write_header(value, proto);
  if (proto.data_type() == onnx::TensorProto::STRING) {
    const size_t count = value.GetTensorTypeAndShapeInfo().GetElementCount();
    for (size_t i = 0; i < count; ++i) proto.add_string_data(value.GetStringTensorElement(i));
  } else if (const Tensor tensor = view_of(value); tensor.size() > 0) {
    proto.set_raw_data(tensor.raw_data(), tensor.byte_size());
  }
}

Ort::ConstValue initializer_of(const Ort::ConstValueInfo& value) {
  Ort::ConstValue tensor{nullptr};
  check(value.GetInitializer(tensor));
  return tensor;
}

template <class T, class Field>
void write_list(const Ort::ConstOpAttr& attribute, Field& field) {
  std::vector<T> values;
  check(attribute.GetValueArray(values));
  field.Assign(values.begin(), values.end());
}

template <class T>
T value_of(const Ort::ConstOpAttr& attribute) {
  T value{};
  check(attribute.GetValue(value));
  return value;
}

void write_attribute(const Ort::ConstOpAttr& attribute, Attribute& proto) {
  proto.set_name(attribute.GetName());
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      proto.set_type(Attribute::INT);
      return proto.set_i(value_of<int64_t>(attribute));
    case ORT_OP_ATTR_FLOAT:
      proto.set_type(Attribute::FLOAT);
      return proto.set_f(value_of<float>(attribute));
    case ORT_OP_ATTR_STRING:
      proto.set_type(Attribute::STRING);
      return proto.set_s(value_of<std::string>(attribute));
    case ORT_OP_ATTR_INTS:
      proto.set_type(Attribute::INTS);
      return write_list<int64_t>(attribute, *proto.mutable_ints());
    case ORT_OP_ATTR_FLOATS:
      proto.set_type(Attribute::FLOATS);
      return write_list<float>(attribute, *proto.mutable_floats());
    case ORT_OP_ATTR_STRINGS:
      proto.set_type(Attribute::STRINGS);
      return write_list<std::string>(attribute, *proto.mutable_strings());
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value tensor{nullptr};
      check(attribute.GetTensorAttributeAsOrtValue(tensor));
      proto.set_type(Attribute::TENSOR);
      return write_tensor(tensor.GetConst(), *proto.mutable_t());
    }
    default:
      throw Error(ErrorCode::Unsupported, "ONNX Runtime does not show the attribute " + proto.name());
  }
}

void write_body(const Ort::ConstGraph& body, onnx::GraphProto& proto);

void write_node(const Ort::ConstNode& node, onnx::NodeProto& proto) {
  proto.set_name(node.GetName());
  proto.set_domain(node.GetDomain());
  proto.set_op_type(node.GetOperatorType());
  for (const Ort::ConstValueInfo& input : node.GetInputs())
    proto.add_input(input != nullptr ? input.GetName() : "");
  for (const Ort::ConstValueInfo& output : node.GetOutputs())
    proto.add_output(output != nullptr ? output.GetName() : "");
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH) write_attribute(attribute, *proto.add_attribute());
  }
  for (const auto& [name, body] : node.GetSubgraphs()) {
    Attribute& attribute = *proto.add_attribute();
    attribute.set_name(name);
    attribute.set_type(Attribute::GRAPH);
    write_body(body, *attribute.mutable_g());
  }
}

/// Version 23 of the API cannot tell a scalar from a tensor of unknown rank.
void declare(const Ort::ConstValueInfo& value, onnx::ValueInfoProto& proto) {
  proto.set_name(value.GetName());
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) return;
  const Ort::ConstTensorTypeAndShapeInfo info = type.GetTensorTypeAndShapeInfo();
  onnx::TypeProto::Tensor& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(info.GetElementType());
  const std::vector<const char*> names = info.GetSymbolicDimensions();
  for (size_t axis = 0; const int64_t size : info.GetShape()) {
    auto& dim = *tensor.mutable_shape()->add_dim();
    size >= 0 ? dim.set_dim_value(size) : dim.set_dim_param(names[axis]);
    ++axis;
  }
}

void write_body(const Ort::ConstGraph& body, onnx::GraphProto& proto) {
  for (const Ort::ConstValueInfo& input : body.GetInputs()) declare(input, *proto.add_input());
  for (const Ort::ConstValueInfo& output : body.GetOutputs()) proto.add_output()->set_name(output.GetName());
  for (const Ort::ConstValueInfo& constant : body.GetInitializers()) {
    onnx::TensorProto& tensor = *proto.add_initializer();
    tensor.set_name(constant.GetName());
    write_tensor(initializer_of(constant), tensor);
  }
  for (const Ort::ConstNode& node : body.GetNodes()) write_node(node, *proto.add_node());
}

/// A weight goes round the serialized model, which would copy it twice more and holds only 2 GB. Its name
/// stands for it in bodies too, so in a model with those it goes into the model.
void add_constant(const Ort::ConstValueInfo& constant, bool may_go_round, onnx::GraphProto& graph,
                  SessionOptions& options) {
  const Ort::ConstValue value = initializer_of(constant);
  onnx::TensorProto& proto = *graph.add_initializer();
  proto.set_name(constant.GetName());
  if (!may_go_round ||
      value.GetTensorTypeAndShapeInfo().GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
    return write_tensor(value, proto);
  write_header(value, proto);
  options.initializers[proto.name()] = view_of(value);
}

}  // namespace

std::vector<Ort::ConstValueInfo> inputs_of(const Ort::ConstNode& node) {
  std::vector<Ort::ConstValueInfo> inputs = node.GetInputs();
  std::ranges::copy(node.GetImplicitInputs(), std::back_inserter(inputs));
  std::erase_if(inputs, [](const Ort::ConstValueInfo& input) { return input == nullptr; });
  return inputs;
}

Session load_part(const Ort::ConstGraph& graph, const Nodes& nodes, SessionOptions options) {
  onnx::ModelProto model;
  model.set_ir_version(graph.GetOnnxIRVersion());
  for (const auto& [domain, version] : graph.GetOperatorSets()) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  std::set<size_t> inside;
  for (const Ort::ConstNode& node : nodes) inside.insert(node.GetId());
  const auto is_outside = [&](const auto& use) { return !inside.contains(use.node.GetId()); };
  const bool has_no_bodies =
      std::ranges::all_of(nodes, [](const Ort::ConstNode& node) { return node.GetSubgraphs().empty(); });

  onnx::GraphProto& part = *model.mutable_graph();
  std::set<std::string> known;
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& input : inputs_of(node)) {
      if (!known.insert(input.GetName()).second) continue;
      input.IsConstantInitializer() ? add_constant(input, has_no_bodies, part, options)
                                    : declare(input, *part.add_input());
    }
    write_node(node, *part.add_node());
    for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
      if (output == nullptr) continue;
      known.insert(output.GetName());
      if (output.IsGraphOutput() || std::ranges::any_of(output.GetConsumers(), is_outside))
        part.add_output()->set_name(output.GetName());
    }
  }
  const std::string bytes = model.SerializeAsString();
  return Session::from_memory(bytes.data(), bytes.size(), options);
}

}  // namespace graphopt::ort_provider
