#include "onnx/export.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/fail.h"
#include "onnx/export/graph.h"
#include "onnx/export/node.h"
#include "onnx/translate/translate.h"
#include "platform/output_file.h"
#include "tensor/sizes.h"

namespace graphopt::exporter {
namespace {

namespace fs = std::filesystem;

/// The oldest version of the format that goes with the opset.
int64_t ir_version_for(int64_t opset) {
  constexpr auto kFirstOpsets = std::to_array<int64_t>({15, 19, 21, 23, 24, 25});
  return 7 + std::ranges::count_if(kFirstOpsets, [&](int64_t first) { return first <= opset; });
}

void state_versions(onnx::ModelProto& model, int64_t opset, const std::set<std::string>& domains) {
  model.set_ir_version(std::clamp<int64_t>(model.ir_version(), ir_version_for(opset), onnx::IR_VERSION));
  const auto stated = std::exchange(*model.mutable_opset_import(), {});
  model.add_opset_import()->set_version(opset);
  for (const std::string& domain : domains) {
    if (domain.empty()) continue;
    const auto own =
        std::ranges::find_if(stated, [&](const auto& entry) { return entry.domain() == domain; });
    onnx::OperatorSetIdProto& entry = *model.add_opset_import();
    entry.set_domain(domain);
    constexpr int64_t kKeysAsTensor = 4;
    entry.set_version(domain == importer::kMlDomain ? kKeysAsTensor
                      : own != stated.end()         ? own->version()
                                                    : 1);
  }
}

std::string_view bytes_of(const Tensor& tensor) {
  if (tensor.type() == ElementType::String) return {};
  return {static_cast<const char*>(tensor.raw_data()), tensor.byte_size()};
}

/// A file that exists may belong to a model that is still wanted, so it is never replaced.
std::string unused_data_file(const std::string& path) {
  const Destination destination(path);
  if (destination.way == Destination::Way::Stream)
    fail(ErrorCode::InvalidArgument, "the weights need a file beside {}, which is no file", quote(path));
  // The model would find its data under only one of its names.
  std::error_code unknown;
  if (!fs::equivalent(folder_of(path), folder_of(destination.file), unknown)) {
    fail(ErrorCode::InvalidArgument,
         "the weights need a file beside {}, which is a link into another folder; name {}", quote(path),
         quote(destination.file.native()));
  }
  std::string name = path + ".data";
  for (int serial = 1; fs::exists(fs::symlink_status(name, unknown)); ++serial)
    name = text("{}.{}.data", path, serial);
  return name;
}

/// Returns the parts of the data file. Small tensors stay in the model, where shape inference can read them.
std::vector<std::string_view> place_weights(onnx::GraphProto& graph, std::span<const Tensor> weights,
                                            const std::string& data_file) {
  constexpr size_t kLargestKept = 1024;
  static constexpr std::array<char, 4096> kPage{};
  std::vector<std::string_view> parts;
  size_t end = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    onnx::TensorProto& proto = *graph.mutable_initializer(static_cast<int>(i));
    const std::string_view bytes = bytes_of(weights[i]);
    if (data_file.empty() || bytes.size() <= kLargestKept) {
      if (!bytes.empty()) proto.set_raw_data(bytes);
      continue;
    }
    const size_t offset = round_up(end, kPage.size());  // So that it can be mapped.
    parts.insert(parts.end(), {{kPage.data(), offset - end}, bytes});
    end = offset + bytes.size();
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    const auto state = [&](std::string_view key, const std::string& value) {
      onnx::StringStringEntryProto& entry = *proto.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    state("location", fs::path(data_file).filename());
    state("offset", std::to_string(offset));
    state("length", std::to_string(bytes.size()));
  }
  return parts;
}

std::string write_files(onnx::ModelProto& model, std::span<const Tensor> weights, const std::string& path,
                        uint64_t max_file_bytes) {
  constexpr size_t kFieldBytes = 16;
  uint64_t size = model.ByteSizeLong();
  for (const Tensor& weight : weights) size += bytes_of(weight).size() + kFieldBytes;
  const std::string data_file =
      size > std::min<uint64_t>(max_file_bytes, INT32_MAX) ? unused_data_file(path) : "";
  const std::vector<std::string_view> data = place_weights(*model.mutable_graph(), weights, data_file);
  if (model.ByteSizeLong() > INT32_MAX)
    fail(ErrorCode::Unsupported, "even without its weights it is past the 2 GB that an ONNX file holds");
  const std::string serialized = model.SerializeAsString();
  const std::array<std::string_view, 1> parts{serialized};
  OutputFile output(path, parts);
  if (!data.empty()) {
    if (const int error = StagedFile(data_file, data, path).create()) fail_to("write", data_file, error);
  }
  try {
    output.commit();
  } catch (...) {
    if (std::error_code ignored; !data.empty()) fs::remove(data_file, ignored);
    throw;
  }
  return data.empty() ? "" : data_file;
}

}  // namespace

Written export_file(const ir::Graph& graph, const std::string& shell, const std::string& path,
                    const Settings& settings) {
  for (int64_t opset = std::max(settings.opset, kOldestOpset);; ++opset) {
    onnx::ModelProto model;
    if (!model.ParseFromString(shell)) fail(ErrorCode::Internal, "the model's shell cannot be read back");
    try {
      Needs needs = write_graph(graph, opset, *model.mutable_graph());
      for (const auto& [name, tensor] : settings.defaults) {
        onnx::TensorProto& initializer = *model.mutable_graph()->add_initializer();
        initializer.set_name(name);
        write_header(needs.weights.emplace_back(tensor), initializer);
      }
      state_versions(model, opset, needs.domains);
      return {opset, needs.nodes, write_files(model, needs.weights, path, settings.max_file_bytes)};
    } catch (const Unfit& unfit) {
      if (opset >= importer::kNewestOpset)
        fail(ErrorCode::Unsupported, "no opset can state {}", unfit.what());
    }
  }
}

}  // namespace graphopt::exporter
