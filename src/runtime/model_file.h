#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "platform/file_stamp.h"
#include "runtime/cache/compiled_file.h"

namespace graphopt::runtime {

/// An ONNX file, a compiled file, or ONNX in memory. It is opened once, so that all who read it see one file
/// even if another takes its name. If it is written meanwhile, reading it is a FileError.
class ModelFile {
 public:
  explicit ModelFile(const std::string& path);

  /// It borrows the bytes.
  static ModelFile in_memory(std::string_view bytes, std::span<const importer::EmbeddedData> data = {}) {
    return {bytes, data};
  }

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
                         std::vector<importer::ExternalData>* external = nullptr,
                         const importer::IsFed& is_fed = {}) const;

  /// Reads again what import() read.
  ModelCopy copy(const SessionOptions& options, const std::vector<importer::ExternalData>& external,
                 Spool::Place place) const;

 private:
  ModelFile(std::string_view bytes, std::span<const importer::EmbeddedData> data)
      : bytes_(bytes), data_(data) {}

  importer::Model import_onnx(const SessionOptions& options, std::vector<importer::ExternalData>* external,
                              const importer::IsFed& is_fed) const;

  std::shared_ptr<const InputFile> file_;
  std::optional<FileStamp> stamp_;
  std::optional<cache::CompiledFile> compiled_;
  std::string_view bytes_;
  std::span<const importer::EmbeddedData> data_;
};

/// Feeds the overridable inputs that have a tensor or a shape in `named`, which it borrows.
template <class Named>
importer::IsFed fed_in(const Named& named) {
  return [&named](const std::string& name) {
    return std::ranges::any_of(named, [&](const auto& entry) { return entry.first == name; });
  };
}

}  // namespace graphopt::runtime
