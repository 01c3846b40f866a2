#pragma once

#include "onnx/import/tensors.h"

namespace graphopt::importer {

inline constexpr std::string_view kLfsSignature = "version https://git-lfs";

/// Reads a tensor whose data is in another file. Refuses a location that leads out of the folder.
Tensor read_external(const onnx::TensorProto& proto, ElementType type, const Shape& shape,
                     const DataFolder& folder);

}  // namespace graphopt::importer
