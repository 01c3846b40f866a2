#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/cache/entry.h"
#include "runtime/optimized_model.h"

namespace graphopt::runtime {

/// A file, or else bytes in memory.
struct ModelSource {
  std::optional<std::string> path;
  std::string_view bytes;
};

struct LoadedModel {
  PreparedModel model;
  std::unique_ptr<cache::Entry> entry;  ///< Null without a cache folder.
};

/// Takes the model from the cache, or imports and optimizes it.
LoadedModel load_model(const ModelSource& source, const SessionOptions& options,
                       const target::Backend& backend);

}  // namespace graphopt::runtime
