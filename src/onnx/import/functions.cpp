#include "onnx/import/functions.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "onnx/export/node.h"
#include "onnx/import/node_order.h"
#include "onnx/translate/translate.h"

namespace graphopt::importer {
namespace {

using Bindings = std::map<std::string, const onnx::AttributeProto*>;

const onnx::OpSchema* schema_of(const onnx::NodeProto& call, const Opsets& opsets) {
  const auto opset = opsets.find(canonical_domain(call.domain()));
  if (opset == opsets.end()) return nullptr;
  const auto version = static_cast<int>(std::clamp<int64_t>(opset->second, 0, kNewestOpset));
  return onnx::OpSchemaRegistry::Schema(call.op_type(), version, opset->first);
}

void substitute(Nodes& nodes, const Bindings& bindings) {
  for (onnx::NodeProto& node : nodes) {
    auto& attributes = *node.mutable_attribute();
    for (auto attribute = attributes.begin(); attribute != attributes.end();) {
      if (attribute->ref_attr_name().empty()) {
        if (attribute->has_g()) substitute(*attribute->mutable_g()->mutable_node(), bindings);
      } else if (const auto found = bindings.find(attribute->ref_attr_name()); found != bindings.end()) {
        const std::string name = attribute->name();
        *attribute = *found->second;
        attribute->set_name(name);
      } else {
        attribute = attributes.erase(attribute);
        continue;
      }
      ++attribute;
    }
  }
}

}  // namespace

Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& list, Opsets outer) {
  for (const auto& opset : list) outer[canonical_domain(opset.domain())] = opset.version();
  if (const auto found = outer.find("");
      found != outer.end() && (found->second < 1 || found->second > kNewestOpset)) {
    fail(ErrorCode::Unsupported, "it uses opset {}, but graphopt reads {} to {}", found->second, kOldestOpset,
         kNewestOpset);
  }
  return outer;
}

LocalFunctions::LocalFunctions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    const std::string domain = canonical_domain(function.domain());
    if (!can_translate(domain, function.name()))
      by_name_[{domain, function.name(), function.overload()}] = &function;
  }
}

const onnx::FunctionProto* LocalFunctions::find(const onnx::NodeProto& call) const {
  if (by_name_.empty()) return nullptr;
  const auto found = by_name_.find({canonical_domain(call.domain()), call.op_type(), call.overload()});
  return found != by_name_.end() ? found->second : nullptr;
}

void check_version(const onnx::NodeProto& node, const Opsets& opsets) {
  const auto opset = opsets.find("");
  if (opset == opsets.end() || opset->second >= kOldestOpset || !canonical_domain(node.domain()).empty())
    return;
  if (schema_of(node, opsets) != schema_of(node, {{"", kOldestOpset}})) {
    fail(ErrorCode::Unsupported, "it uses {} of opset {}, but graphopt reads that op in opsets {} to {}",
         quote(node.op_type()), opset->second, kOldestOpset, kNewestOpset);
  }
}

bool has_schema_function(const onnx::NodeProto& call, const Opsets& opsets) {
  const onnx::OpSchema* schema = schema_of(call, opsets);
  return schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction());
}

onnx::FunctionProto schema_function(const onnx::NodeProto& call, const Opsets& opsets,
                                    std::span<ir::Value* const> inputs) {
  const onnx::OpSchema& schema = *schema_of(call, opsets);
  onnx::FunctionProto function;
  try {
    schema.Verify(call);  // The builders rely on it.
    if (schema.HasFunction()) {
      function = *schema.GetFunction(schema.function_opset_versions().back());
    } else {
      std::vector<onnx::TypeProto> types(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] != nullptr) exporter::write_type(inputs[i]->type(), types[i]);
      }
      const onnx::FunctionBodyBuildContextImpl context(call, types);
      if (!schema.BuildContextDependentFunction(context, function,
                                                schema.context_dependent_function_opset_versions().back()))
        throw std::invalid_argument("ONNX does not define it for these inputs and attributes");
    }
  } catch (const std::exception& error) {
    fail(ErrorCode::InvalidModel, "{}", quote(error.what()));
  }
  for (const auto& [name, attribute] : schema.attributes()) {
    if (attribute.default_value.has_type()) *function.add_attribute_proto() = attribute.default_value;
  }
  return function;
}

void bind_attributes(onnx::FunctionProto& function, const onnx::NodeProto& call) {
  Bindings bindings;
  for (const onnx::AttributeProto& attribute : function.attribute_proto())
    bindings[attribute.name()] = &attribute;
  for (const onnx::AttributeProto& attribute : call.attribute()) bindings[attribute.name()] = &attribute;
  substitute(*function.mutable_node(), bindings);
}

}  // namespace graphopt::importer
