#pragma once

#include <graphopt/session.h>

#include <string>
#include <vector>

#include "runtime/cache/snapshot.h"
#include "runtime/model_copy.h"

namespace graphopt::runtime::cache {

/// A model for a fleet. Its recipe and its ONNX are what every later release must read; its snapshot serves
/// the build and the processor that made it. docs/compiled-file.md has the layout.
class CompiledFile {
 public:
  struct Recipe {
    SessionOptions options;  ///< Those that an options file holds, and the extra outputs.
    std::vector<InputShapes> shapes;
    std::string machine;
  };

  static bool is_one(const InputFile& file);

  /// Returns the number of bytes.
  static uint64_t write(const std::string& path, const Recipe& recipe, const ModelCopy& original,
                        const Snapshot& snapshot);

  explicit CompiledFile(const std::shared_ptr<const InputFile>& file);

  const Recipe& recipe() const { return recipe_; }
  bool has_external_data() const { return !places_.empty(); }

  /// `asked`, with the recipe's options wherever it leaves one unset.
  SessionOptions options_for(const SessionOptions& asked) const;

  /// Why the snapshot does not serve; empty if it does.
  std::string misfit(const SessionOptions& options, const std::string& machine) const;

  /// Checks every byte of the file.
  compiler::PreparedModel restore(const SessionOptions& options) const {
    return Snapshot::restore(snapshot_, file_, options).model;
  }

  // Together, these do too.
  void check_snapshot(Workers workers) const;
  ModelCopy original(Spool::Place place) const;

 private:
  size_t first_original() const { return file_->blob_count() - 1 - places_.size(); }

  std::shared_ptr<const BlobFile> file_;
  Recipe recipe_;
  std::vector<std::pair<std::string, uint64_t>> places_;  // Of the external data.
  std::string build_;
  std::string_view snapshot_;
};

}  // namespace graphopt::runtime::cache
