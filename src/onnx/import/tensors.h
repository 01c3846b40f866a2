#pragma once

#include <graphopt/tensor.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "onnx/import.h"
#include "platform/file_stamp.h"

namespace graphopt::importer {

/// The bytes of initializers that were read directly, bypassing protobuf.
using ReadWeights = std::unordered_map<const onnx::TensorProto*, std::shared_ptr<std::byte>>;

/// By path: the files of external data, as each was first seen.
using FileStamps = std::unordered_map<std::string, FileStamp>;

/// Where a model's external data lies.
struct DataFolder {
  std::optional<std::filesystem::path> path;
  std::filesystem::path model;               ///< Empty for one that came from memory.
  std::vector<ExternalData>* log = nullptr;  ///< Receives what is read, if given.
  ReadWeights* read = nullptr;
  std::span<const EmbeddedData> embedded;  ///< If there is any, no file is read.
  FileStamps* stamps = nullptr;
};

/// Refuses a number that stands for no type.
ElementType checked_element_type(int64_t number);

/// Refuses data of another length than a tensor needs.
void check_length(uint64_t found, uint64_t needed, std::string_view unit, ElementType type,
                  const Shape& shape);

/// Checks the data against the shape. Raw data is moved out of `proto`, not copied.
Tensor take_tensor(onnx::TensorProto& proto, const DataFolder& folder);
Tensor take_tensor(onnx::SparseTensorProto& proto, const DataFolder& folder);

}  // namespace graphopt::importer
