#include "artifact/model_copy.h"

namespace graphopt::artifact {

ModelCopy::ModelCopy(Spool spool, const Pieces& pieces) : spool_(std::move(spool)) {
  spool_.close();
  onnx_ = spool_.bytes();
  for (const importer::ExternalData& piece : pieces) {
    data_.push_back({piece.location, piece.offset, onnx_.substr(0, piece.size)});
    onnx_.remove_prefix(piece.size);
  }
}

uint64_t ModelCopy::size_of(const Pieces& pieces) {
  uint64_t size = 0;
  for (const importer::ExternalData& piece : pieces) size += piece.size;
  return size;
}

}  // namespace graphopt::artifact
