#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/hash.h"
#include "support/mapped_file.h"
#include "support/workers.h"

namespace graphopt::runtime::cache {

/// A file of large, aligned runs of bytes that are used where they lie, and an index that says what they
/// are. A digest covers every byte. One that does not match is a FileError.
class BlobFile : public std::enable_shared_from_this<BlobFile> {
 public:
  static constexpr size_t kMagicBytes = 40;

  /// `magic` is what it begins with.
  static void write(const std::string& path, std::string_view magic, std::string_view index,
                    std::span<const std::string_view> blobs, Workers workers);

  /// Checks all but the blobs' contents, which is enough to tell whether they are wanted.
  BlobFile(const InputFile& file, std::string_view magic);

  /// Leaves resident only those that `is_wanted_soon`.
  void check_blobs(Workers workers, FunctionRef<bool(size_t)> is_wanted_soon) const;

  std::string_view index() const { return index_; }

  size_t blob_count() const { return blobs_.size(); }
  std::string_view bytes_of(size_t blob) const { return blobs_.at(blob).bytes; }

  /// The handle keeps the file mapped. When its last copy goes, the blob leaves resident memory.
  std::shared_ptr<const std::byte> share(size_t blob) const;

 private:
  struct Blob {
    std::string_view bytes;
    Digest digest;
  };

  [[noreturn]] void refuse(std::string_view fault) const;

  std::string path_;
  MappedFile file_;
  std::string_view index_;
  std::vector<Blob> blobs_;
};

}  // namespace graphopt::runtime::cache
