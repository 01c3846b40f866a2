#pragma once

#include <graphopt/metadata.h>
#include <graphopt/options.h>
#include <graphopt/survey.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "ir/graph.h"
#include "platform/file.h"

namespace graphopt::importer {

struct Model {
  ir::Graph graph;
  ModelMetadata metadata;
  /// The serialized model without its nodes, weights and functions: what an export keeps as it is.
  std::string shell;

  /// The inputs that have an initializer, in the graph's order.
  std::vector<std::pair<std::string, ir::Type>> overridable;
  /// The initializers of those that are fed. The others are constants of the graph.
  std::map<std::string, Tensor> defaults;
};

/// Whether the overridable input of this name is to be an input of the graph. If it is empty, none is.
using IsFed = std::function<bool(const std::string& name)>;

/// A tensor's bytes in another file than the model's.
struct ExternalData {
  std::string location;  ///< From the data folder.
  uint64_t offset = 0;
  uint64_t size = 0;
  Digest digest;
};

/// External data that is already in memory.
struct EmbeddedData {
  std::string location;
  uint64_t offset = 0;
  std::string_view bytes;
};

/// Where the external data of the model at `path` lies.
std::filesystem::path data_folder_of(const std::filesystem::path& path, const SessionOptions& options);

/// The most that Limits::max_nesting may be: each level takes room on the stack.
inline constexpr size_t kDeepestNesting = 256;

// These use the options for threads, limits, extra outputs, initializers and the data folder. They list the
// external data that they read in `external`.
Model import_file(const InputFile& file, const SessionOptions& options = {},
                  std::vector<ExternalData>* external = nullptr, const IsFed& is_fed = {});
Model import_bytes(std::string_view bytes, const SessionOptions& options = {},
                   std::vector<ExternalData>* external = nullptr, std::span<const EmbeddedData> embedded = {},
                   const IsFed& is_fed = {});

ModelSurvey survey_file(const InputFile& file);

}  // namespace graphopt::importer
