#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/cache/compiled_file.h"

namespace graphopt::runtime {

/// An ONNX file, a compiled file, or ONNX in memory. It is opened once, so that all who read it see one file
/// even if another takes its name.
class ModelFile {
 public:
  explicit ModelFile(const std::string& path);
  static ModelFile in_memory(std::string_view bytes) { return {nullptr, bytes}; }

  /// Null for one in memory.
  const InputFile* file() const { return file_.get(); }

  /// Null for ONNX.
  const cache::CompiledFile* compiled() const { return compiled_ ? &*compiled_ : nullptr; }

  SessionOptions options_for(const SessionOptions& asked) const {
    return compiled_ ? compiled_->options_for(asked) : asked;
  }

  Digest digest() const;

  /// With the options' frames. `external` lists the other files that were read.
  importer::Model import(const SessionOptions& options,
                         std::vector<importer::ExternalData>* external = nullptr) const;

 private:
  ModelFile(std::unique_ptr<InputFile> file, std::string_view bytes);

  std::unique_ptr<InputFile> file_;
  std::string_view bytes_;
  std::optional<cache::CompiledFile> compiled_;
};

}  // namespace graphopt::runtime
