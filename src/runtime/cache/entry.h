#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "onnx/import.h"
#include "runtime/cache/slot.h"
#include "runtime/cache/snapshot.h"
#include "support/workers.h"

namespace graphopt::runtime::cache {

/// One model with one set of options in the compiled-model cache. No failure here fails a session; state()
/// tells of it. Thread-safe once it is read.
class Entry final : public Store {
 public:
  Entry(const SessionOptions& options, const std::optional<std::string>& model_path, Digest contents);

  /// Nothing unless the entry is whole, and was made by this build from these very files.
  std::optional<PreparedModel> read();

  /// After a miss: the model's digest now that it has been imported, and what else the importer read.
  void note_import(Digest contents, std::vector<importer::ExternalData> external);

  /// Writes the entry, unless it already has the model's packed forms.
  void update(const PreparedModel& model) override;

  std::string state() const override;
  std::string warning() const override;

 private:
  PreparedModel read_or_fail();
  void write_or_fail(const PreparedModel& model);

  std::string key_;
  Slot slot_;
  std::string data_folder_;
  Digest contents_;
  std::vector<importer::ExternalData> external_;
  Workers workers_;
  bool must_run_passes_;

  mutable std::mutex mutex_;
  std::optional<FormNames> stored_;
  std::string outcome_;
  std::string write_fault_;  // After one, no other write is tried.
};

}  // namespace graphopt::runtime::cache
