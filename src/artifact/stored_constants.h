#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "artifact/blob_file.h"
#include "artifact/store.h"
#include "ir/constant.h"

// A model's constants and their prepacked weights, as blobs.

namespace graphopt::artifact {

/// Which prepacked weights a file holds.
enum class WeightFilter : uint8_t {
  All,
  Compact,  ///< Not those that expand the weight, like Winograd's filters: computing them beats reading them.
};

bool accepts(WeightFilter filter, const ir::Constant& constant, const ir::PrepackedWeight& weight);

/// Adds the blobs, and returns the index that read_constants() takes.
std::string write_constants(std::span<const ir::ConstantPtr> constants, Plans plans, WeightFilter filter,
                            BlobWriter& blobs);

/// Checks the whole file, and loads what a session needs of it. Keep the file open until the session is
/// loaded.
std::vector<ir::ConstantPtr> read_constants(std::string_view index,
                                            const std::shared_ptr<const BlobReader>& file,
                                            const SessionOptions& options);

}  // namespace graphopt::artifact
