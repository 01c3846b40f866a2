#pragma once

#include <graphopt/tensor.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <optional>

namespace graphopt::importer {

/// Where a model's external data lies; nothing for a model that came from memory.
using DataFolder = std::optional<std::filesystem::path>;

/// Refuses a number that stands for no type.
ElementType checked_element_type(int64_t number);

/// Checks the data against the shape. Raw data is moved out of `proto`, not copied.
Tensor take_tensor(onnx::TensorProto& proto, const DataFolder& folder);

}  // namespace graphopt::importer
