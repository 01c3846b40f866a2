#include "onnx/import.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "onnx/import/external_data.h"
#include "onnx/import/functions.h"
#include "onnx/import/graph.h"
#include "onnx/import/precheck.h"
#include "onnx/import/weightless_stream.h"
#include "platform/file.h"
#include "platform/memory.h"

namespace graphopt::importer {
namespace {

constexpr size_t kSniffedBytes = 64;

struct Impostor {
  size_t offset;
  std::string_view signature;
  std::string_view diagnosis;
};

/// Recognizes the files that are most often mistaken for a model.
constexpr auto kImpostors = std::to_array<Impostor>({
    {0, kLfsSignature, "it is a Git LFS pointer; fetch the model with `git lfs pull`"},
    {0, "graphopt compiled model", "it is a compiled file, which is loaded by its path"},
    {0, "<", "it is an HTML or XML page, as a failed download leaves; download the raw file"},
    {0, "PK\x03\x04", "it is a ZIP archive, as PyTorch's checkpoints are; export it with torch.onnx.export"},
    {0, "\x80\x02",
     "it is a Python pickle, as old PyTorch checkpoints are; export it with torch.onnx.export"},
    {8, "{\"", "it is a safetensors file, which holds weights but no graph"},
    {4, "ORTM", "it is in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {0, "\x1f\x8b", "it is compressed with gzip; unpack it first"},
});

[[noreturn]] void refuse_as_not_onnx(std::string_view head) {
  if (head.empty()) fail(ErrorCode::InvalidModel, "it is empty, not an ONNX model");
  for (const auto& [offset, signature, diagnosis] : kImpostors) {
    if (head.size() > offset && head.substr(offset).starts_with(signature)) {
      fail(ErrorCode::InvalidModel, "it is not an ONNX model: {}", diagnosis);
    }
  }
  // Every model opens with its IR version, which is field 1.
  const bool starts_well = head.front() == '\x08';
  if (!starts_well) fail(ErrorCode::InvalidModel, "it is not an ONNX model");
  fail(ErrorCode::InvalidModel,
       "it is truncated or damaged: it starts like an ONNX model, but is not a whole one, or its graphs nest "
       "deeper than {}",
       kDeepestNesting);
}

void check_size(uint64_t size) {
  if (size > INT32_MAX) {
    fail(ErrorCode::InvalidModel,
         "it has {} bytes, but an ONNX file holds at most 2 GB; larger weights go into external data", size);
  }
}

ModelMetadata metadata_of(const onnx::ModelProto& proto) {
  ModelMetadata metadata{
      proto.producer_name(), proto.producer_version(), proto.domain(),     proto.doc_string(),
      proto.graph().name(),  proto.model_version(),    proto.ir_version(), read_opsets(proto.opset_import())};
  for (const auto& entry : proto.metadata_props()) metadata.properties[entry.key()] = entry.value();
  for (const auto& input : proto.graph().input()) metadata.input_names.push_back(input.name());
  metadata.graph_description = proto.graph().doc_string();
  for (const auto& output : proto.graph().output()) {
    if (!output.type().tensor_type().has_shape()) continue;
    std::vector<DeclaredDimension>& shape = metadata.output_shapes[output.name()] = {};
    for (const auto& dim : output.type().tensor_type().shape().dim())
      shape.push_back({dim.has_dim_value() ? std::max<int64_t>(dim.dim_value(), -1) : -1, dim.dim_param()});
  }
  return metadata;
}

std::string shell_of(onnx::ModelProto& proto) {
  proto.clear_functions();
  proto.clear_training_info();
  proto.clear_configuration();
  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.clear_node();
  graph.clear_initializer();
  graph.clear_sparse_initializer();
  graph.clear_value_info();
  graph.clear_quantization_annotation();
  return proto.SerializeAsString();
}

std::string head_of(ModelBytes bytes) {
  std::string head(std::min<uint64_t>(bytes.size, kSniffedBytes), '\0');
  if (!head.empty()) bytes.read(0, head.data(), head.size());
  return head;
}

Model import_model(ModelBytes bytes, DataFolder folder, const SessionOptions& options, const IsFed& is_fed) {
  check_size(bytes.size);
  WeightlessStream file(bytes);
  // An arena frees the many small messages at once, so they do not fragment the heap.
  google::protobuf::Arena arena;
  onnx::ModelProto* const parsed = file.parse(arena);
  if (parsed == nullptr) refuse_as_not_onnx(head_of(bytes));
  onnx::ModelProto& proto = *parsed;
  const ScopedMemoryLimit limit(options.limits.max_memory_bytes);
  ReadWeights weights = file.read_weights(*proto.mutable_graph(), Workers(std::max(options.threads, 1)));
  folder.read = &weights;
  if (!folder.model.empty() || !options.data_folder.empty())
    folder.path = data_folder_of(folder.model, options);
  FileStamps stamps;
  folder.stamps = &stamps;
  Model model = import_graph(proto, folder, options, is_fed);
  for (const auto& [path, stamp] : stamps) stamp.check(InputFile(path));
  model.metadata = metadata_of(proto);
  model.shell = shell_of(proto);
  return model;
}

}  // namespace

std::filesystem::path data_folder_of(const std::filesystem::path& path, const SessionOptions& options) {
  return options.data_folder.empty() ? path.parent_path() : std::filesystem::path(options.data_folder);
}

Model import_file(const InputFile& file, const SessionOptions& options, std::vector<ExternalData>* external,
                  const IsFed& is_fed) {
  try {
    const auto read = [&](uint64_t offset, void* to, size_t count) { file.read(offset, to, count); };
    return import_model({file.size(), read}, {.model = file.path(), .log = external}, options, is_fed);
  } catch (...) {
    rethrow_as_error("cannot load " + quote(file.path()));
  }
}

ModelSurvey survey_file(const InputFile& file) {
  const auto read = [&](uint64_t offset, void* to, size_t count) { file.read(offset, to, count); };
  const ModelBytes bytes{file.size(), read};
  check_size(bytes.size);
  WeightlessStream stream(bytes);
  google::protobuf::Arena arena;
  const onnx::ModelProto* const proto = stream.parse(arena);
  if (proto == nullptr) refuse_as_not_onnx(head_of(bytes));
  return {metadata_of(*proto), survey_ops(*proto)};
}

Model import_bytes(std::string_view bytes, const SessionOptions& options, std::vector<ExternalData>* external,
                   std::span<const EmbeddedData> embedded, const IsFed& is_fed) {
  try {
    const auto read = [&](uint64_t offset, void* to, size_t count) {
      bytes.copy(static_cast<char*>(to), count, offset);
    };
    return import_model({bytes.size(), read}, {.log = external, .embedded = embedded}, options, is_fed);
  } catch (...) {
    rethrow_as_error("cannot load the model");
  }
}

}  // namespace graphopt::importer
