#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/cache/blob_file.h"
#include "runtime/cache/store.h"
#include "runtime/cache/stored_forms.h"

namespace graphopt::runtime::cache {

/// A model and its constants, by the numbers that they have in a snapshot.
struct RestoredModel {
  compiler::PreparedModel model;
  std::vector<ir::ConstantPtr> constants;
};

/// An optimized graph with its constants and their packed forms, as the build that took it can read it back.
/// Plans are no part of it, as they are quick to make from those.
class Snapshot {
 public:
  Snapshot(const compiler::PreparedModel& model, Plans plans);

  const std::string& index() const { return index_; }
  const std::vector<ir::ConstantPtr>& constants() const { return constants_; }
  const std::vector<NumberedForm>& forms() const { return forms_; }

  /// They must be the first of a BlobFile's.
  std::vector<std::string_view> blobs() const;

  /// Checks all of the file's blobs, and keeps those that the model needs. `file` must stay open until the
  /// session is loaded. `later_forms` were stored after the snapshot.
  static RestoredModel restore(std::string_view index, const std::shared_ptr<const BlobFile>& file,
                               const SessionOptions& options, std::vector<LoadedForm> later_forms = {});

 private:
  std::string index_;
  std::vector<ir::ConstantPtr> constants_;
  std::vector<Tensor> tensors_;  // An empty handle where a form gives it back.
  std::vector<NumberedForm> forms_;
};

inline BlobFile::Access access_for(const SessionOptions& options) {
  return options.map_weights ? BlobFile::Access::Map : BlobFile::Access::Read;
}

}  // namespace graphopt::runtime::cache
