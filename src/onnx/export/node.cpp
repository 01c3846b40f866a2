#include "onnx/export/node.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "base/letter_case.h"
#include "base/overloaded.h"
#include "ir/dynamic_op.h"
#include "onnx/translate/translate.h"
#include "ops/common/axes.h"
#include "ops/custom.h"
#include "ops/data_movement/slicing.h"
#include "ops/generator/random.h"
#include "ops/image/resize.h"
#include "ops/ml/lookup.h"
#include "ops/reduction/reductions.h"
#include "tensor/elements.h"

namespace graphopt::exporter {
namespace {

using Proto = onnx::AttributeProto;

const onnx::OpSchema& schema_of(const onnx::NodeProto& proto, int64_t opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(proto.op_type(), static_cast<int>(opset), "");
  if (schema == nullptr) throw Unfit("ONNX has no such op");
  return *schema;
}

void write_attribute(const ir::Attribute& attribute, Proto& proto) {
  const auto list = [&](Proto::AttributeType type, auto* field, const auto& values) {
    proto.set_type(type);
    field->Assign(values.begin(), values.end());
  };
  std::visit(Overloaded{
                 [&](int64_t value) {
                   proto.set_type(Proto::INT);
                   proto.set_i(value);
                 },
                 [&](float value) {
                   proto.set_type(Proto::FLOAT);
                   proto.set_f(value);
                 },
                 [&](const std::string& value) {
                   proto.set_type(Proto::STRING);
                   proto.set_s(value);
                 },
                 [&](const ir::Ints& values) { list(Proto::INTS, proto.mutable_ints(), values); },
                 [&](const ir::Floats& values) { list(Proto::FLOATS, proto.mutable_floats(), values); },
                 [&](const ir::Strings& values) { list(Proto::STRINGS, proto.mutable_strings(), values); },
                 [&](const Tensor& tensor) {
                   proto.set_type(Proto::TENSOR);
                   write_header(tensor, *proto.mutable_t());
                   if (tensor.type() != ElementType::String && tensor.size() > 0)
                     proto.mutable_t()->set_raw_data(tensor.raw_data(), tensor.byte_size());
                 },
             },
             attribute);
}

/// Attributes that ONNX requires, and that our ops leave out when they have these values.
ir::Attributes required_attributes(std::string_view op) {
  if (op == "BitShift") return {{"direction", "LEFT"}};
  if (op == "ConcatFromSequence") return {{"axis", 0}};
  if (op == "Einsum") return {{"equation", ""}};
  if (op != "TfIdfVectorizer") return {};
  return {{"mode", "TF"}, {"min_gram_length", 1}, {"max_gram_length", 1}, {"max_skip_count", 0}};
}

/// Undoes what the importer did to the opsets' differences.
void restore_form(const ir::Node& node, int64_t opset, ir::Attributes& attributes,
                  std::vector<ir::Value*>& inputs) {
  constexpr int64_t kAxesAsInput = 18;
  const auto drop = [&](std::string_view name) {
    std::erase_if(attributes, [&](const auto& attribute) { return attribute.first == name; });
  };
  const ir::Op& op = node.op();
  for (auto& required : required_attributes(op.name())) {
    if (std::ranges::count(attributes, required.first, &ir::Attributes::value_type::first) == 0)
      attributes.push_back(std::move(required));
  }
  const bool has_second = inputs.size() > 1 && inputs[1] != nullptr && product(inputs[1]->dims()) != 0;
  if (op.is<ops::Split>()) {
    if (has_second || opset < kAxesAsInput) drop("num_outputs");
    if (!has_second) inputs.resize(1);
  } else if (dynamic_cast<const ops::Reduction*>(&op) != nullptr && op.name() != "ReduceSum" &&
             opset < kAxesAsInput) {
    if (has_second && !inputs[1]->fact().is_known()) throw Unfit("its axes are not constants");
    if (has_second) attributes.emplace_back("axes", read_elements<int64_t>(inputs[1]->fact().known_tensor()));
    inputs.resize(1);
  } else if (const auto* resize = op.as<ops::Resize>()) {
    if (resize->coordinates == ops::Resize::Coordinates::TfNearest)
      throw Unfit("tf_half_pixel_for_nn ended with opset 12");
  } else if (const auto* random = dynamic_cast<const ops::RandomOp*>(&op)) {
    inputs.resize(random->first_counter());
  } else if (op.name() == "Optional") {
    attributes.clear();
  } else if (op.name() == "GridSample" && opset < 20) {
    for (auto& [name, value] : attributes) {
      if (name == "mode" && std::get<std::string>(value) == "cubic") value = "bicubic";
    }
  } else if (const ir::Bodies& bodies = ir::bodies_of(op); !bodies.empty()) {
    const auto stated = std::ranges::find(attributes, "captures", &ir::Attributes::value_type::first);
    const size_t captures = op.name() == "If"            ? inputs.size() - 1
                            : stated != attributes.end() ? std::get<int64_t>(stated->second)
                                                         : 0;
    inputs.resize(inputs.size() - captures);
    drop("captures");
    return;
  }
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
}

ir::Attributes as_label_encoder(const ir::Value& keys) {
  if (!keys.constant()) throw Unfit("its keys are not constants");
  const int64_t count = keys.dims()[0].value();
  return {{"keys_tensor", keys.constant()->tensor()},
          {"values_int64s", ops::first_integers(count)},
          {"default_int64", count}};
}

bool takes(const onnx::OpSchema::FormalParameter& parameter, const ir::Type& type) {
  std::string spelling =
      text("tensor({})", to_lower(onnx::TensorProto::DataType_Name(static_cast<int>(type.element()))));
  if (type.holds_sequence()) spelling = text("seq({})", spelling);
  if (type.is_optional()) spelling = text("optional({})", spelling);
  return std::ranges::any_of(parameter.GetTypes(),
                             [&](const std::string* allowed) { return *allowed == spelling; });
}

}  // namespace

void write_type(const ir::Type& type, onnx::TypeProto& proto) {
  onnx::TypeProto* held = type.is_optional() ? proto.mutable_optional_type()->mutable_elem_type() : &proto;
  if (type.holds_sequence()) held = held->mutable_sequence_type()->mutable_elem_type();
  if (type.kind() == ValueKind::MapSequence) held = held->mutable_sequence_type()->mutable_elem_type();
  if (type.holds_maps()) {
    held->mutable_map_type()->set_key_type(static_cast<int32_t>(type.key()));
    held = held->mutable_map_type()->mutable_value_type();
  }
  onnx::TypeProto::Tensor& tensor = *held->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int32_t>(type.element()));
  if (!type.has_rank()) return;
  auto& dims = *tensor.mutable_shape()->mutable_dim();
  if (dims.size() != std::ssize(type.dims())) dims.Clear();
  for (int axis = 0; const ir::Dim& dim : type.dims()) {
    auto& written = axis < dims.size() ? dims[axis] : *dims.Add();
    ++axis;
    if (dim.is_static()) {
      written.set_dim_value(dim.value());
    } else if (!written.has_dim_param()) {
      dim.name().empty() ? written.clear_value() : written.set_dim_param(dim.name());
    }
  }
}

void write_header(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int32_t>(tensor.type()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  if (tensor.type() != ElementType::String) return;
  for (const std::string& element : std::span(tensor.data<std::string>(), tensor.size()))
    proto.add_string_data(element);
}

std::vector<ir::Value*> write_op(const ir::Node& node, int64_t opset, onnx::NodeProto& proto) {
  const std::string_view name = node.op().name();
  ir::Attributes attributes = node.op().attributes();
  std::vector<ir::Value*> inputs(node.inputs().begin(), node.inputs().end());
  const onnx::OpSchema* schema = nullptr;
  if (ops::is_custom_op(name)) {
    const size_t cut = name.find(ops::kDomainSeparator);
    proto.set_domain(name.substr(0, cut));
    proto.set_op_type(name.substr(cut + ops::kDomainSeparator.size()));
  } else if (node.op().is<ops::Lookup>()) {
    proto.set_domain(importer::kMlDomain);
    proto.set_op_type("LabelEncoder");
    attributes = as_label_encoder(*inputs[1]);
    inputs.resize(1);
  } else {
    proto.set_op_type(name == "RandomDropout" ? "Dropout" : name);
    schema = &schema_of(proto, opset);
    restore_form(node, opset, attributes, inputs);
  }

  for (auto& [key, value] : attributes) {
    if (schema != nullptr && schema->attributes().contains(key) &&
        schema->attributes().at(key).type == Proto::INT) {
      // Our ops name their element types, and keep seeds as floats.
      if (const auto* type = std::get_if<std::string>(&value))
        value = static_cast<int64_t>(element_type_named(*type));
      if (const auto* seed = std::get_if<float>(&value)) value = static_cast<int64_t>(*seed);
    }
    Proto& attribute = *proto.add_attribute();
    attribute.set_name(key);
    write_attribute(value, attribute);
  }
  if (name == "Optional" && inputs.empty()) {
    Proto& attribute = *proto.add_attribute();
    attribute.set_name("type");
    attribute.set_type(Proto::TYPE_PROTO);
    const ir::Type& type = node.output()->type();
    write_type(ir::Type::without_rank(type.element(),
                                      type.holds_sequence() ? ValueKind::Sequence : ValueKind::Tensor),
               *attribute.mutable_tp());
  }
  return inputs;
}

void check_node(const ir::Node& node, std::span<ir::Value* const> inputs, int64_t opset,
                const onnx::NodeProto& proto) {
  if (!proto.domain().empty()) return;
  const onnx::OpSchema& schema = schema_of(proto, opset);
  try {
    schema.Verify(proto);
  } catch (const std::exception& error) {
    throw Unfit(quote(error.what()));
  }
  const auto check = [](std::span<ir::Value* const> values, const auto& parameters) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] != nullptr && !takes(parameters[std::min(i, parameters.size() - 1)], values[i]->type()))
        throw Unfit(text("ONNX does not define it for {}", values[i]->type()));
    }
  };
  check(inputs, schema.inputs());
  check(node.outputs(), schema.outputs());
}

}  // namespace graphopt::exporter
