#pragma once

#include <graphopt/session.h>

#include <string>
#include <vector>

#include "onnx/import.h"
#include "runtime/cache/snapshot.h"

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

  /// The model as the importer read it.
  struct Original {
    std::string_view onnx;
    std::vector<importer::EmbeddedData> data;
  };

  static bool is_one(const InputFile& file);

  static void write(const std::string& path, const Recipe& recipe, const Original& original,
                    const Snapshot& snapshot);

  explicit CompiledFile(const InputFile& file);

  const Recipe& recipe() const { return recipe_; }

  /// `asked`, with the recipe's options wherever it has the default.
  SessionOptions options_for(SessionOptions asked) const;

  /// Why the snapshot does not serve; empty if it does.
  std::string misfit(const SessionOptions& options, const std::string& machine) const;

  // Each of these checks every byte of the file.
  PreparedModel restore(Workers workers) const { return Snapshot::restore(snapshot_, file_, workers); }
  Original original(Workers workers) const;

 private:
  std::shared_ptr<const BlobFile> file_;
  Recipe recipe_;
  std::vector<std::pair<std::string, uint64_t>> places_;  // Of the external data.
  std::string build_;
  std::string_view snapshot_;
};

}  // namespace graphopt::runtime::cache
