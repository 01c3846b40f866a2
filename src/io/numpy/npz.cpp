#include <graphopt/tensor_files.h>

#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <miniz.h>

#include <array>
#include <memory>
#include <set>

#include "base/fail.h"
#include "base/letter_case.h"
#include "io/numpy/npy.h"
#include "platform/file.h"
#include "platform/memory.h"

// An .npz archive is a zip file that holds NAME.npy for each array.

namespace graphopt {
namespace {

class Archive {
 public:
  explicit Archive(const InputFile& file) {
    zip_.m_pIO_opaque = const_cast<InputFile*>(&file);
    zip_.m_pRead = read_from_file;
    if (mz_zip_reader_init(&zip_, file.size(), MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY) == 0) refuse();
  }
  ~Archive() { mz_zip_reader_end(&zip_); }
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  std::vector<std::string> names() {
    constexpr std::string_view kExtension = ".npy";
    std::vector<std::string> all;
    std::set<std::string> seen;
    for (mz_uint i = 0; i < mz_zip_reader_get_num_files(&zip_); ++i) {
      std::string name(mz_zip_reader_get_filename(&zip_, i, nullptr, 0), '\0');
      mz_zip_reader_get_filename(&zip_, i, name.data(), name.size());
      name.pop_back();
      if (!to_lower(name).ends_with(kExtension))
        fail(ErrorCode::InvalidInput, "it is a zip archive, but {} in it is no .npy file", quote(name));
      name.resize(name.size() - kExtension.size());
      if (!seen.insert(name).second) fail(ErrorCode::InvalidInput, "it has two arrays {}", quote(name));
      all.push_back(std::move(name));
    }
    return all;
  }

  Tensor array(size_t index, const std::string& name) {
    return guarded([&] { return text("the array {}", quote(name)); }, [&] { return read_array(index); });
  }

 private:
  Tensor read_array(mz_uint index) {
    std::unique_ptr<mz_zip_reader_extract_iter_state, decltype(&mz_zip_reader_extract_iter_free)> stream(
        mz_zip_reader_extract_iter_new(&zip_, index, 0), mz_zip_reader_extract_iter_free);
    if (!stream) refuse();
    Tensor tensor = read_npy(stream->file_stat.m_uncomp_size, [&](void* destination, size_t count) {
      if (count > 0 && mz_zip_reader_extract_iter_read(stream.get(), destination, count) != count) refuse();
    });
    // The checksum is compared at the end of the stream.
    for (std::array<char, 4096> rest;
         mz_zip_reader_extract_iter_read(stream.get(), rest.data(), rest.size()) > 0;) {
    }
    if (mz_zip_reader_extract_iter_free(stream.release()) == 0) refuse();
    return tensor;
  }

  [[noreturn]] void refuse() {
    const mz_zip_error error = mz_zip_get_last_error(&zip_);
    fail(error == MZ_ZIP_ALLOC_FAILED ? ErrorCode::OutOfMemory : ErrorCode::InvalidInput,
         "it is truncated, damaged or no .npz archive: {}",
         mz_zip_get_error_string(error == MZ_ZIP_NO_ERROR ? MZ_ZIP_DECOMPRESSION_FAILED : error));
  }

  /// No exception may pass through miniz, which takes a short read for a failure.
  static size_t read_from_file(void* file, mz_uint64 offset, void* destination, size_t count) {
    try {
      static_cast<const InputFile*>(file)->read(offset, destination, count);
      return count;
    } catch (const std::exception&) {
      return 0;
    }
  }

  mz_zip_archive zip_{};
};

template <class Read>
auto with_archive(const std::string& path, const Read& read) {
  const InputFile file(path);
  return guarded([&] { return text("cannot load {}", quote(path)); },
                 [&] {
                   Archive archive(file);
                   return read(archive);
                 });
}

}  // namespace

std::vector<std::string> npz_names(const std::string& path) {
  return with_archive(path, [](Archive& archive) { return archive.names(); });
}

Tensor load_npz_array(const std::string& path, size_t index) {
  return with_archive(path,
                      [&](Archive& archive) { return archive.array(index, archive.names().at(index)); });
}

std::vector<std::pair<std::string, Tensor>> load_npz(const std::string& path) {
  return with_archive(path, [](Archive& archive) {
    std::vector<std::pair<std::string, Tensor>> arrays;
    size_t total = 0;
    for (const std::string& name : archive.names()) {
      arrays.emplace_back(name, archive.array(arrays.size(), name));
      check_memory_limit(total += arrays.back().second.byte_size());
    }
    return arrays;
  });
}

}  // namespace graphopt
