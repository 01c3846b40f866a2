#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/import.h"
#include "runtime/cache/slot.h"
#include "runtime/cache/snapshot.h"
#include "runtime/run_queue.h"

namespace graphopt::runtime::cache {

/// One model with one set of options in the compiled-model cache. No failure here fails a session; state()
/// and the log tell of it. Thread-safe once it is saved. Its destructor waits for its writes.
class Entry final : public Store {
 public:
  Entry(const SessionOptions& options, const std::optional<std::string>& model_path, Digest contents);
  ~Entry() override { Entry::flush(); }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  /// Nothing unless the entry is whole, and was made by this build from these very files.
  std::optional<compiler::PreparedModel> read(const SessionOptions& options);

  /// After a miss: the model's digest now that it has been imported, and what else the importer read.
  void note_import(Digest contents, std::vector<importer::ExternalData> external);

  const std::vector<importer::ExternalData>& external() const { return external_; }

  void save(const compiler::PreparedModel& model, Plans plans) override;
  void add_forms_of(const ir::Graph& planned) override;
  void flush() override;

  std::string state() const override;
  std::string warning() const override;

 private:
  struct StoredConstant {
    size_t number;
    std::set<std::string> keys;  ///< Of its forms that are written, or waiting to be.
  };

  compiler::PreparedModel read_or_fail(const SessionOptions& options);
  void note_stored(const std::vector<ir::ConstantPtr>& constants);
  bool has_just_the_stored_forms() const;
  void write(const compiler::PreparedModel& model, Plans plans);
  void add_forms(const std::vector<ir::ConstantPtr>& constants);

  /// Notes a failure of `body`, after which no other write is tried.
  void attempt(absl::FunctionRef<void()> body) noexcept;
  std::exception_ptr write_fault() const;
  void warn_once() noexcept;

  std::string key_;
  Slot slot_;
  std::string data_folder_;
  Digest contents_;
  std::vector<importer::ExternalData> external_;
  Workers workers_;
  std::string outcome_ = "miss: the entry changed while it was read";

  std::shared_ptr<const BlobFile> file_;  // From a hit until the end of the load.
  Digest identity_;

  std::mutex mutex_;
  std::unordered_map<ir::ConstantPtr, StoredConstant> stored_;
  std::shared_future<std::vector<Tensor>> last_write_;

  // The writer's thread is not Busy, so that the program may fork between runs. It thus takes no lock but
  // fork_barrier(), which guards this, and leaves the logging to others.
  std::exception_ptr write_fault_;
  std::atomic_flag has_warned_;
  RunQueue writer_{"graphopt-cache"};
};

}  // namespace graphopt::runtime::cache
