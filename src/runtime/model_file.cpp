#include "runtime/model_file.h"

#include <algorithm>

#include "runtime/frame_inputs.h"

namespace graphopt::runtime {

ModelFile::ModelFile(const std::string& path) : ModelFile(std::make_unique<InputFile>(path), {}) {}

ModelFile::ModelFile(std::unique_ptr<InputFile> file, std::string_view bytes)
    : file_(std::move(file)), bytes_(bytes) {
  if (file_ && cache::CompiledFile::is_one(*file_)) compiled_.emplace(*file_);
}

Digest ModelFile::digest() const { return file_ ? digest_of(*file_, 0, file_->size()) : digest_of(bytes_); }

importer::Model ModelFile::import(const SessionOptions& options,
                                  std::vector<importer::ExternalData>* external) const {
  importer::Model model;
  if (compiled_) {
    const auto [onnx, data] = compiled_->original(Workers(std::max(options.threads, 1)));
    model = importer::import_bytes(onnx, options, nullptr, data);
  } else {
    model = file_ ? importer::import_file(*file_, options, external)
                  : importer::import_bytes(bytes_, options, external);
  }
  model.graph = with_frame_inputs(std::move(model.graph), options.frames);
  return model;
}

}  // namespace graphopt::runtime
