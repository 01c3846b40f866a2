#pragma once

#include <onnx/onnx_pb.h>

#include "ir/attribute.h"
#include "ir/type.h"
#include "onnx/import/tensors.h"

namespace graphopt::importer {

ir::Type import_type(const onnx::TypeProto& type);

/// Appends any attribute but a graph. A type becomes the two attributes that our Optional has for it.
void take_attribute(onnx::AttributeProto& attribute, const DataFolder& folder, ir::Attributes& attributes);

}  // namespace graphopt::importer
