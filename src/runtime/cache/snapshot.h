#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/cache/blob_file.h"
#include "runtime/optimized_model.h"

namespace graphopt::runtime::cache {

/// Packed forms by their constant's number and their key.
using FormNames = std::vector<std::pair<size_t, std::string>>;

FormNames form_names(const PreparedModel& model);

/// An optimized graph with its constants and their packed forms, as the build that took it can read it back.
/// Plans are no part of it, as they are quick to make from those.
class Snapshot {
 public:
  explicit Snapshot(const PreparedModel& model);

  const std::string& index() const { return index_; }

  /// They must be the first of a BlobFile's.
  std::vector<std::string_view> blobs() const;

  /// Checks all of the file's blobs. The weights stay in it.
  static PreparedModel restore(std::string_view index, const std::shared_ptr<const BlobFile>& file,
                               Workers workers);

 private:
  std::string index_;
  std::vector<Tensor> constants_;
  std::vector<ir::PackedForm> forms_;
};

/// Where a session keeps its model.
class Store {
 public:
  virtual ~Store() = default;

  /// Called when a plan has packed its weights, and before their originals are freed.
  virtual void update(const PreparedModel& model) = 0;

  /// As Inspection::cache.
  virtual std::string state() const = 0;

  /// Empty unless update() has failed.
  virtual std::string warning() const { return {}; }
};

}  // namespace graphopt::runtime::cache
