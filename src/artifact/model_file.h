#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "artifact/compiled_file.h"
#include "platform/file_stamp.h"

namespace graphopt::artifact {

/// An ONNX file, a compiled file, or ONNX in memory. The file is opened once, so all readers see the same
/// file even if another is renamed over it. If it is written in place meanwhile, reading it is a FileError.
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
  const CompiledFile* compiled() const { return compiled_ ? &*compiled_ : nullptr; }

  /// `asked`, with a compiled file's options for those that are not set.
  SessionOptions options_for(const SessionOptions& asked) const;

  /// The digest of its contents, without the external data.
  Digest digest(Workers workers) const;

  /// The graph takes the options' camera frames. `external` receives the external data that was read.
  importer::Model import(const SessionOptions& options,
                         std::vector<importer::ExternalData>* external = nullptr,
                         const importer::IsFed& is_fed = {}) const;

  /// Copies the bytes that import() read.
  ModelCopy copy(const SessionOptions& options, const std::vector<importer::ExternalData>& external,
                 Spool::Place place) const;

 private:
  ModelFile(std::string_view bytes, std::span<const importer::EmbeddedData> data)
      : bytes_(bytes), data_(data) {}

  importer::Model import_onnx(const SessionOptions& options, std::vector<importer::ExternalData>* external,
                              const importer::IsFed& is_fed) const;

  std::shared_ptr<const InputFile> file_;
  std::optional<FileStamp> stamp_;
  std::optional<CompiledFile> compiled_;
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

}  // namespace graphopt::artifact
