#include "onnx/external_files.h"

#include "onnx/import/weightless_stream.h"

namespace graphopt::importer {
namespace {

/// Visits every tensor of a model, whether or not an import would read it.
struct Locations {
  void add(const onnx::TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") found.insert(entry.value());
    }
  }
  void add(const onnx::SparseTensorProto& tensor) { add_all(tensor.values(), tensor.indices()); }
  void add(const onnx::AttributeProto& attribute) {
    add_all(attribute.t(), attribute.tensors(), attribute.sparse_tensor(), attribute.sparse_tensors(),
            attribute.g(), attribute.graphs());
  }
  void add(const onnx::NodeProto& node) { add(node.attribute()); }
  void add(const onnx::GraphProto& graph) {
    add_all(graph.initializer(), graph.sparse_initializer(), graph.node());
  }
  void add(const onnx::FunctionProto& function) { add_all(function.node(), function.attribute_proto()); }
  void add(const onnx::TrainingInfoProto& training) {
    add_all(training.initialization(), training.algorithm());
  }

  template <class Message>
  void add(const google::protobuf::RepeatedPtrField<Message>& messages) {
    for (const Message& message : messages) add(message);
  }

  template <class... Parts>
  void add_all(const Parts&... parts) {
    (add(parts), ...);
  }

  std::set<std::string> found;
};

}  // namespace

std::set<std::filesystem::path> external_files(const InputFile& model, const SessionOptions& options) {
  if (model.size() > INT32_MAX) return {};
  const auto read = [&](uint64_t offset, void* to, size_t count) { model.read(offset, to, count); };
  google::protobuf::Arena arena;
  const onnx::ModelProto* proto = WeightlessStream({model.size(), read}).parse(arena);
  if (proto == nullptr) return {};

  Locations locations;
  locations.add_all(proto->graph(), proto->functions(), proto->training_info());
  const std::filesystem::path folder = data_folder_of(model.path(), options);
  std::set<std::filesystem::path> files;
  for (const std::filesystem::path location : locations.found)
    files.insert(folder / location.lexically_normal());
  return files;
}

}  // namespace graphopt::importer
