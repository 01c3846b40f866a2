#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/hash.h"
#include "platform/file.h"
#include "threading/workers.h"

// The container of a compiled file: aligned runs of bytes, called blobs, and an index that says what they
// are. Every byte is covered by a digest.

namespace graphopt::artifact {

/// Consecutive blobs that hold one array. Each has its own digest, so that threads can share the checking.
struct BlobRange {
  size_t first = 0;
  size_t count = 0;

  static constexpr auto members() { return std::tuple(&BlobRange::first, &BlobRange::count); }
};

/// Lays a file out without copying its blobs.
class BlobWriter {
 public:
  /// Splits an array into blobs, and keeps its owner alive.
  BlobRange add(std::string_view bytes, std::shared_ptr<const void> owner);

  /// Borrows the bytes, as exactly one blob.
  void add_whole(std::string_view bytes) { blobs_.push_back(bytes); }

  /// The file, in parts that point into this writer.
  std::vector<std::string_view> finish(std::string_view index, Workers workers);

  /// The BlobReader::identity() of the finished file.
  Digest identity() const { return identity_; }

 private:
  std::vector<std::string_view> blobs_;
  std::vector<std::shared_ptr<const void>> owners_;
  std::string head_;
  Digest identity_;
};

/// Reports any damage as a FileError.
class BlobReader {
 public:
  using Bytes = std::shared_ptr<const std::byte>;

  enum class Access : uint8_t {
    Read,  ///< The digests are checked on our own copy, so a later change to the file has no effect.
    Map,
  };

  /// Whether the file begins as a compiled file of any format does.
  static bool recognizes(const InputFile& file);

  /// Reads and checks everything but the blobs.
  explicit BlobReader(std::shared_ptr<const InputFile> file);
  BlobReader(const BlobReader&) = delete;
  BlobReader& operator=(const BlobReader&) = delete;

  const InputFile& file() const { return *file_; }

  /// A digest that stands for the whole file.
  Digest identity() const { return identity_; }

  std::string_view index() const { return index_; }
  size_t blob_count() const { return blobs_.size(); }
  size_t size_of(BlobRange array) const;

  /// Checks every blob of the file, and returns the wanted arrays in their order. A mapped array keeps the
  /// file mapped, and leaves resident memory with its last handle.
  std::vector<Bytes> load(std::span<const BlobRange> wanted, Access access, Workers workers) const;

  /// Reads and checks one array.
  Bytes read(BlobRange array) const;

  /// Checks the blobs before `end`, and keeps nothing.
  void check(size_t end, Workers workers) const;

  /// Passes a blob to `take` block by block, and fails afterwards if it is damaged.
  void stream(size_t blob, absl::FunctionRef<void(std::string_view)> take) const;

 private:
  struct Blob {
    uint64_t offset;
    size_t size;
    Digest digest;
  };

  [[noreturn]] void refuse(std::string_view fault) const;
  void for_each_blob(size_t end, Workers workers, absl::FunctionRef<void(size_t)> visit) const;
  void read_into(size_t blob, std::byte* memory) const;

  std::shared_ptr<const InputFile> file_;
  std::string table_;
  Digest identity_;
  std::string_view index_;
  std::vector<Blob> blobs_;
};

}  // namespace graphopt::artifact
