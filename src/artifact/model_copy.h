#pragma once

#include <string_view>
#include <vector>

#include "onnx/import.h"
#include "platform/spool.h"

namespace graphopt::artifact {

/// A private copy of everything that the importer reads: the pieces of external data and the ONNX file.
class ModelCopy {
 public:
  using Pieces = std::vector<importer::ExternalData>;

  /// `spool` holds the pieces in their order, and then the ONNX file.
  ModelCopy(Spool spool, const Pieces& pieces);

  std::string_view onnx() const { return onnx_; }
  const std::vector<importer::EmbeddedData>& data() const { return data_; }

  /// Takes a copy that is on disk out of resident memory.
  void evict() const { spool_.evict(); }

  static uint64_t size_of(const Pieces& pieces);

 private:
  Spool spool_;
  std::string_view onnx_;
  std::vector<importer::EmbeddedData> data_;
};

}  // namespace graphopt::artifact
