#include <graphopt/tensor_files.h>
#include <onnx/onnx_pb.h>
// It needs the one above first.
#include <onnx/onnx-data.pb.h>

#include "base/fail.h"
#include "onnx/export/node.h"
#include "onnx/import/tensors.h"
#include "ops/sequence/sequence.h"
#include "platform/file.h"
#include "platform/library_call.h"
#include "platform/output_file.h"
#include "tensor/elements.h"

namespace graphopt {
namespace {

template <class Proto>
Proto parse(const std::string& bytes, std::string_view what) {
  Proto proto;
  if (!proto.ParseFromString(bytes))
    fail(ErrorCode::InvalidInput, "it is not an ONNX {}, or it is cut short", what);
  return proto;
}

AnyValue take_value(onnx::TensorProto proto, const importer::DataFolder& folder) {
  if (!proto.has_data_type()) fail(ErrorCode::InvalidInput, "it is not an ONNX tensor, or it is cut short");
  return importer::take_tensor(proto, folder);
}

AnyValue take_value(onnx::SequenceProto proto, const importer::DataFolder& folder) {
  if (proto.elem_type() > onnx::SequenceProto::TENSOR)
    fail(ErrorCode::InvalidInput, "it is no sequence of tensors");
  std::vector<Tensor> tensors;
  for (onnx::TensorProto& tensor : *proto.mutable_tensor_values())
    tensors.push_back(importer::take_tensor(tensor, folder));
  return tensors;
}

MapValue take_map(onnx::MapProto& proto, const importer::DataFolder& folder) {
  const Tensor keys =
      proto.key_type() == onnx::TensorProto::STRING
          ? Tensor::copy_of(std::vector(proto.string_keys().begin(), proto.string_keys().end()),
                            {proto.string_keys_size()})
          : make_list({proto.keys().begin(), proto.keys().end()});
  const AnyValue values = take_value(std::move(*proto.mutable_values()), folder);
  if (keys.size() == 0 || values.sequence().size() != keys.size())
    fail(ErrorCode::InvalidInput, "a map needs keys, and one value for each");
  return {keys, ops::stacked(values.sequence(), 0).reshaped(keys.shape())};
}

MapValue take_maps(onnx::SequenceProto proto, const importer::DataFolder& folder) {
  Tensor keys;
  std::vector<Tensor> rows;
  for (onnx::MapProto& each : *proto.mutable_map_values()) {
    const MapValue map = take_map(each, folder);
    if (keys && !identical(keys, map.keys)) fail(ErrorCode::InvalidInput, "its maps have different keys");
    keys = map.keys;
    rows.push_back(map.values);
  }
  if (rows.empty()) fail(ErrorCode::InvalidInput, "it is no sequence of maps");
  return {keys, ops::stacked(rows, 0)};
}

AnyValue take_value(onnx::OptionalProto proto, const importer::DataFolder& folder) {
  if (proto.has_tensor_value()) return take_value(std::move(*proto.mutable_tensor_value()), folder);
  return proto.has_sequence_value() ? take_value(std::move(*proto.mutable_sequence_value()), folder)
                                    : AnyValue();
}

}  // namespace

AnyValue load_value_proto(const std::string& path, ValueKind kind) {
  const Busy busy;
  const std::string bytes = guarded([&] { return read_file(path); });
  try {
    const importer::DataFolder folder{std::filesystem::path(path).parent_path(), path};
    if (kind == ValueKind::Tensor) return take_value(parse<onnx::TensorProto>(bytes, "tensor"), folder);
    if (kind == ValueKind::Sequence) return take_value(parse<onnx::SequenceProto>(bytes, "sequence"), folder);
    if (kind == ValueKind::MapSequence)
      return take_maps(parse<onnx::SequenceProto>(bytes, "sequence"), folder);
    if (kind == ValueKind::Map) {
      auto map = parse<onnx::MapProto>(bytes, "map");
      return take_map(map, folder);
    }
    return take_value(parse<onnx::OptionalProto>(bytes, "optional"), folder);
  } catch (...) {
    rethrow_blaming_input(quote(path));
  }
}

Tensor load_tensor_proto(const std::string& path) {
  return load_value_proto(path, ValueKind::Tensor).tensor();
}

std::string tensor_proto_name(const std::string& path) {
  return library_call([&] {
    onnx::TensorProto proto;
    return proto.ParseFromString(read_file(path)) ? proto.name() : std::string();
  });
}

void save_tensor_proto(const std::string& path, const Tensor& tensor, const std::string& name) {
  library_call([&] {
    if (!tensor)
      fail(ErrorCode::InvalidArgument, "cannot write {}: the tensor is an empty handle", quote(path));
    require_on_host(tensor);
    onnx::TensorProto proto;
    proto.set_name(name);
    exporter::write_header(tensor, proto);
    if (tensor.type() != ElementType::String && tensor.size() > 0)
      proto.set_raw_data(tensor.raw_data(), tensor.byte_size());
    if (proto.ByteSizeLong() > INT32_MAX) {
      fail(ErrorCode::Unsupported, "cannot write {}: a .pb file holds at most 2 GB; use .npy", quote(path));
    }
    write_output(path, {proto.SerializeAsString()});
  });
}

}  // namespace graphopt
