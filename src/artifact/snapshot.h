#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "artifact/stored_constants.h"

namespace graphopt::artifact {

/// An optimized model in an encoding that only this build reads back. It shares the model's constants, and so
/// sees the weights that are prepacked later. Plans are left out, because they are quick to make again.
class Snapshot {
 public:
  /// As it goes into a file. It keeps the constants' bytes alive.
  struct Encoded {
    std::string index;
    BlobWriter blobs;
  };

  /// A constant's number and the key of one of its prepacked weights.
  using WeightNames = std::set<std::pair<size_t, std::string>>;

  Snapshot(const compiler::PreparedModel& model, Plans plans);

  /// Checks the whole file. Keep it open until the session is loaded.
  Snapshot(std::string_view index, const std::shared_ptr<const BlobReader>& file,
           const SessionOptions& options);

  Encoded encoded(WeightFilter filter) const;
  compiler::PreparedModel model() const;

  /// The prepacked weights that encoded() would hold now.
  WeightNames prepacked_weights(WeightFilter filter) const;

 private:
  Plans plans_ = Plans::Many;
  std::string model_;
  std::vector<ir::ConstantPtr> constants_;
};

}  // namespace graphopt::artifact
