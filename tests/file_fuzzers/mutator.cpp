#include "file_fuzzers/mutator.h"

#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <cmath>
#include <cstring>
#include <random>

namespace graphopt::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, uint32_t seed) : random_(seed) { survey(model); }

  void mutate() {
    if (places_.empty()) return;
    const Place place = one_of(places_);
    if (auto* node = dynamic_cast<onnx::NodeProto*>(place.message); node != nullptr && below(2) == 0)
      return below(2) == 0 ? change_op(*node) : add_attribute(*node);
    if (auto* tensor = dynamic_cast<onnx::TensorProto*>(place.message); tensor != nullptr && below(2) == 0)
      return change_element(*tensor);
    place.field->is_repeated() ? change_list(*place.message, place.field)
                               : change_value(*place.message, place.field);
  }

 private:
  struct Place {
    Message* message;
    const FieldDescriptor* field;
  };

  void survey(Message& message) {
    const auto& access = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    access.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      places_.push_back({&message, field});
      if (field->name() == "name" && !field->is_repeated())
        names_.push_back(access.GetString(message, field));
      if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
      if (!field->is_repeated()) survey(*access.MutableMessage(&message, field));
      for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i)
        survey(*access.MutableRepeatedMessage(&message, field, i));
    }
    if (const auto* node = dynamic_cast<onnx::NodeProto*>(&message))
      names_.insert(names_.end(), node->output().begin(), node->output().end());
  }

  size_t below(size_t count) { return random_() % count; }

  template <class List>
  typename List::value_type one_of(const List& list) {
    return list[below(list.size())];
  }

  int64_t integer() {
    constexpr std::array<int64_t, 8> kEdges{INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX,
                                            1LL << 32, 1LL << 62, 65536,     1000};
    return below(5) == 0 ? one_of(kEdges) : static_cast<int64_t>(below(below(2) == 0 ? 7 : 30)) - 2;
  }

  float real() { return one_of(std::array{0.F, -1.F, 0.5F, 2.F, 1e-40F, 1e30F, -INFINITY, INFINITY, NAN}); }

  void change_op(onnx::NodeProto& node) {
    static const std::vector<onnx::OpSchema> schemas = onnx::OpSchemaRegistry::get_all_schemas();
    const onnx::OpSchema& schema = schemas[below(schemas.size())];
    node.set_op_type(schema.Name());
    node.clear_attribute();
    while (node.input_size() < schema.min_input()) node.add_input(one_of(names_));
    while (node.input_size() > schema.max_input()) node.mutable_input()->RemoveLast();
  }

  void add_attribute(onnx::NodeProto& node) {
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type());
    if (schema == nullptr || schema->attributes().empty()) return;
    const auto& [name, declared] =
        *std::next(schema->attributes().begin(), below(schema->attributes().size()));
    onnx::AttributeProto& added = *node.add_attribute() = declared.default_value;
    added.set_name(name);
    added.set_type(declared.type);
    if (declared.type == onnx::AttributeProto::INT) added.set_i(integer());
    if (declared.type == onnx::AttributeProto::FLOAT) added.set_f(real());
    for (size_t n = below(5); declared.type == onnx::AttributeProto::INTS && n > 0; --n)
      added.add_ints(integer());
  }

  void change_element(onnx::TensorProto& tensor) {
    const auto overwrite = [&](auto value) {
      if (const size_t count = tensor.raw_data().size() / sizeof(value); count > 0)
        std::memcpy(tensor.mutable_raw_data()->data() + below(count) * sizeof(value), &value, sizeof(value));
    };
    tensor.data_type() == onnx::TensorProto::FLOAT ? overwrite(real()) : overwrite(integer());
  }

  void change_value(Message& message, const FieldDescriptor* field) {
    const auto& access = *message.GetReflection();
    if (below(8) == 0) return access.ClearField(&message, field);
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return access.SetInt32(&message, field, static_cast<int32_t>(integer()));
      case FieldDescriptor::CPPTYPE_INT64:
        return access.SetInt64(&message, field, integer());
      case FieldDescriptor::CPPTYPE_FLOAT:
        return access.SetFloat(&message, field, real());
      case FieldDescriptor::CPPTYPE_STRING:
        return access.SetString(&message, field, one_of(names_));
      default:
        return;
    }
  }

  void change_list(Message& message, const FieldDescriptor* field) {
    const auto& access = *message.GetReflection();
    const int size = access.FieldSize(message, field);
    const auto any = [&] { return static_cast<int>(below(size)); };
    const int changed = any();
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        access.AddInt64(&message, field, integer());
        break;
      case FieldDescriptor::CPPTYPE_FLOAT:
        access.AddFloat(&message, field, real());
        break;
      case FieldDescriptor::CPPTYPE_STRING:
        access.AddString(&message, field, one_of(names_));
        break;
      case FieldDescriptor::CPPTYPE_MESSAGE:
        access.AddMessage(&message, field)->CopyFrom(access.GetRepeatedMessage(message, field, any()));
        break;
      default:
        return;
    }
    // The new item stays beside the one that it displaces, takes its place, or goes with another.
    access.SwapElements(&message, field, changed, size);
    for (size_t n = one_of(std::array{0, 1, 1, 2}); n > 0; --n) access.RemoveLast(&message, field);
  }

  std::mt19937 random_;
  std::vector<Place> places_;
  std::vector<std::string> names_{""};
};

}  // namespace

std::optional<std::string> mutate_model(std::string_view bytes, uint32_t seed) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) return std::nullopt;
  for (uint32_t round = 0; round <= seed % 3; ++round) Mutator(model, seed + round).mutate();
  return model.SerializeAsString();
}

}  // namespace graphopt::fuzz
