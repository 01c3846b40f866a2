#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "platform/mapped_file.h"
#include "threading/workers.h"

namespace graphopt::runtime::cache {

/// A file of large, aligned runs of bytes, and an index that says what they are. A digest covers every byte.
/// One that does not match is a FileError.
class BlobFile {
 public:
  static constexpr size_t kMagicBytes = 40;

  using Bytes = std::shared_ptr<const std::byte>;

  enum class Access : uint8_t {
    Read,  ///< Into our own memory, where the digests are checked. Nothing that the file undergoes matters
           ///< then.
    Map,
  };

  /// A file as it is to be written. It borrows the blobs.
  class Contents {
   public:
    /// `magic` is what it begins with.
    Contents(std::string_view magic, std::string_view index, std::span<const std::string_view> blobs,
             Workers workers);
    Contents(const Contents&) = delete;
    Contents& operator=(const Contents&) = delete;

    std::span<const std::string_view> parts() const { return parts_; }
    Digest identity() const { return identity_; }

   private:
    std::string head_;
    std::vector<std::string_view> parts_;
    Digest identity_;
  };

  /// Checks all but the blobs' contents, which is enough to tell whether they are wanted.
  BlobFile(std::shared_ptr<const InputFile> file, std::string_view magic);
  BlobFile(const BlobFile&) = delete;
  BlobFile& operator=(const BlobFile&) = delete;

  /// A digest of the whole file.
  Digest identity() const { return identity_; }

  /// The same as a file's header states it, unchecked.
  static Digest identity_of(const InputFile& file);

  std::string_view index() const { return index_; }
  size_t blob_count() const { return blobs_.size(); }
  size_t size_of(size_t blob) const { return blobs_.at(blob).size; }

  /// Checks the first `count` blobs, and gives those that are wanted; the others are null. A mapped blob
  /// keeps the file mapped, and leaves resident memory with its last handle.
  std::vector<Bytes> load(size_t count, absl::FunctionRef<bool(size_t)> is_wanted, Access access,
                          Workers workers) const;

  /// Reads and checks one.
  Bytes read(size_t blob) const;

  /// Hands one over block by block, and fails afterwards if it is damaged.
  void stream(size_t blob, absl::FunctionRef<void(std::string_view)> take) const;

 private:
  struct Blob {
    uint64_t offset;
    size_t size;
    Digest digest;
  };

  [[noreturn]] void refuse(std::string_view fault) const;
  void read_into(size_t blob, std::byte* memory) const;
  Bytes share(size_t blob, const std::shared_ptr<const MappedFile>& mapping) const;

  std::shared_ptr<const InputFile> file_;
  std::string table_;
  Digest identity_;
  std::string_view index_;
  std::vector<Blob> blobs_;
};

}  // namespace graphopt::runtime::cache
