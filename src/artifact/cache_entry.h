#pragma once

#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "artifact/source_digests.h"

namespace graphopt::artifact {

/// A model's least recently used entries beyond this number are removed.
inline constexpr size_t kMaxEntries = 8;

/// The compiled file that the cache folder keeps for one model and one set of options. No failure here fails
/// a session; state() and the log report it. Thread-safe once it is saved. The destructor calls flush().
class CacheEntry final : public Store {
 public:
  using External = std::vector<importer::ExternalData>;

  CacheEntry(const ModelFile& model, const SessionOptions& options, std::string machine);
  ~CacheEntry() override { CacheEntry::flush(); }
  CacheEntry(const CacheEntry&) = delete;
  CacheEntry& operator=(const CacheEntry&) = delete;

  /// Nothing unless the file is whole, and this build compiled it from the same model and external data.
  std::optional<compiler::PreparedModel> read(const ModelFile& model);

  /// After a miss: calls `prepare`, which lists the external data that it reads, and records what it was
  /// given.
  compiler::PreparedModel import(const ModelFile& model,
                                 absl::FunctionRef<compiler::PreparedModel(External&)> prepare);

  const External& external() const { return sources_.external; }

  void save(const compiler::PreparedModel& model, Plans plans) override;
  void flush() override;
  std::string state() const override;
  std::string warning() const override;

 private:
  compiler::PreparedModel read_or_fail(const ModelFile& model);
  WeightFilter filter() const;
  bool is_outdated() const;
  bool is_replaced() const;
  void write(Workers workers);

  /// Records and logs a failure of `body`. After one, nothing more is written.
  void attempt(absl::FunctionRef<void()> body) noexcept;

  Manifest manifest_;
  SourceDigests sources_;
  std::string key_;
  std::string prefix_;  // Of the names of all this model's entries.
  std::string path_;
  std::string receipt_;
  std::string outcome_ = "miss: the entry changed while it was read";
  std::optional<CompiledFile> file_;  // From a hit until the end of the load.

  mutable std::mutex mutex_;
  std::optional<Snapshot> snapshot_;  // As long as more weights may be prepacked.
  Snapshot::WeightNames stored_;
  Digest identity_;
  std::exception_ptr write_fault_;
};

}  // namespace graphopt::artifact
