#include "onnx/import.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <array>

#include "onnx/import_graph.h"
#include "onnx/translate.h"
#include "support/fail.h"
#include "support/file.h"

namespace graphopt::importer {
namespace {

constexpr size_t kSniffedBytes = 64;
constexpr int kReadBlockBytes = 1 << 20;

struct Impostor {
  size_t offset;
  std::string_view signature;
  std::string_view diagnosis;
};

/// What people most often have in place of a model.
constexpr auto kImpostors = std::to_array<Impostor>({
    {0, "version https://git-lfs", "it is a Git LFS pointer; fetch the model with `git lfs pull`"},
    {0, "<", "it is an HTML or XML page, as a failed download leaves; download the raw file"},
    {0, "PK\x03\x04", "it is a ZIP archive, as PyTorch's checkpoints are; export it with torch.onnx.export"},
    {0, "\x80\x02",
     "it is a Python pickle, as old PyTorch checkpoints are; export it with torch.onnx.export"},
    {8, "{\"", "it is a safetensors file, which holds weights but no graph"},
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
  fail(ErrorCode::InvalidModel, "{}",
       starts_well ? "it is truncated or damaged: it starts like an ONNX model, but is not a whole one"
                   : "it is not an ONNX model");
}

void check_size(uint64_t size) {
  if (size > INT32_MAX) {
    fail(ErrorCode::InvalidModel,
         "it has {} bytes, but an ONNX file holds at most 2 GB; larger weights go into external data", size);
  }
}

int64_t default_opset(const onnx::ModelProto& proto) {
  for (const auto& opset : proto.opset_import()) {
    if (!is_default_domain(opset.domain())) continue;
    if (opset.version() < kOldestOpset || opset.version() > kNewestOpset) {
      fail(ErrorCode::Unsupported, "it uses opset {}, but graphopt reads {} to {}", opset.version(),
           kOldestOpset, kNewestOpset);
    }
    return opset.version();
  }
  fail(ErrorCode::InvalidModel, "it names no opset of the default domain, so it may be truncated");
}

Model import_model(onnx::ModelProto& proto, const DataFolder& folder) {
  refuse_unsupported_ops(proto.graph());
  const int64_t opset = default_opset(proto);
  std::string producer = proto.producer_name();
  if (!proto.producer_version().empty()) producer += " " + proto.producer_version();
  return {import_graph(*proto.mutable_graph(), opset, folder), std::move(producer), opset};
}

}  // namespace

Model import_file(const InputFile& file, std::vector<ExternalData>* external) {
  const std::string& path = file.path();
  try {
    check_size(file.size());
    // Streamed, so that the weights are in memory only once.
    google::protobuf::io::FileInputStream stream(file.descriptor(), kReadBlockBytes);
    onnx::ModelProto proto;
    if (!proto.ParseFromZeroCopyStream(&stream) || !proto.has_graph())
      refuse_as_not_onnx(file.head(kSniffedBytes));
    return import_model(proto, {std::filesystem::path(path).parent_path(), external});
  } catch (...) {
    rethrow_as_error("cannot load " + quote(path));
  }
}

Model import_bytes(std::string_view bytes) {
  try {
    check_size(bytes.size());
    onnx::ModelProto proto;
    if (!proto.ParseFromString(bytes) || !proto.has_graph())
      refuse_as_not_onnx(bytes.substr(0, kSniffedBytes));
    return import_model(proto, {});
  } catch (...) {
    rethrow_as_error("cannot load the model");
  }
}

}  // namespace graphopt::importer
