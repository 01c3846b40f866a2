#pragma once

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstdint>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include "onnx/import/tensors.h"
#include "threading/workers.h"

namespace graphopt::importer {

/// A serialized model, in a file or in memory.
struct ModelBytes {
  uint64_t size;
  absl::FunctionRef<void(uint64_t offset, void* destination, size_t count)> read;
};

/// Streams a model to protobuf without the raw data of its larger initializers. Protobuf would copy each
/// twice, on one thread and into small pages. A model that is not well-formed passes through as it is.
class WeightlessStream final : public google::protobuf::io::CopyingInputStream {
 public:
  explicit WeightlessStream(ModelBytes bytes);

  int Read(void* buffer, int size) override;

  /// Null if the bytes are not a complete model.
  onnx::ModelProto* parse(google::protobuf::Arena& arena);

  /// Reads what was left out of `graph`, and marks those initializers as external.
  ReadWeights read_weights(onnx::GraphProto& graph, Workers workers) const;

 private:
  class Cursor;

  struct Range {
    uint64_t offset;
    uint64_t size;
  };

  struct Edit {
    Range removed;
    std::string inserted;
  };

  struct Weight {
    int initializer;
    Range data;
  };

  uint64_t strip_weights(Cursor& cursor, uint64_t end, size_t depth);

  ModelBytes bytes_;
  std::vector<Edit> edits_;  // In the file's order.
  std::vector<Weight> weights_;
  int initializers_ = 0;

  uint64_t position_ = 0;
  size_t next_edit_ = 0;
};

}  // namespace graphopt::importer
