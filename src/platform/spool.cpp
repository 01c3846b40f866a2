#include "platform/spool.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/fail.h"
#include "platform/memory.h"

namespace graphopt {
namespace {

constexpr size_t kMostInMemory = size_t{2} << 20;

/// /tmp comes last, as it is often memory itself.
Descriptor open_temporary_file() {
  const char* chosen = ::secure_getenv("TMPDIR");
  for (const char* folder : {chosen, "/var/tmp", "/tmp"}) {
    if (folder == nullptr || *folder == '\0') continue;
    std::string name = text("{}/graphopt-XXXXXX", folder);
    if (Descriptor file(::mkostemp(name.data(), O_CLOEXEC)); file) {
      ::unlink(name.c_str());
      return file;
    }
  }
  return Descriptor();
}

}  // namespace

Spool::Spool(size_t size, Place place) : capacity_(size) {
  if (place == Place::DiskIfLarge && size > kMostInMemory) file_ = open_temporary_file();
  if (!file_) move_to_memory();
}

std::shared_ptr<char> Spool::map() const {
  void* address = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_.number(), 0);
  if (address == MAP_FAILED) fail(ErrorCode::OutOfMemory, "cannot map {} bytes of a temporary file", size_);
  return {static_cast<char*>(address), [size = size_](char* mapped) { ::munmap(mapped, size); }};
}

void Spool::move_to_memory() {
  const ScopedMemoryLimit for_tensors_alone(0);
  data_ = std::reinterpret_pointer_cast<char>(allocate_lasting_bytes(capacity_));
  if (size_ > 0) std::copy_n(map().get(), size_, data_.get());
  file_ = Descriptor();
}

void Spool::append(std::string_view bytes) {
  if (bytes.size() > capacity_ - size_) fail(ErrorCode::Internal, "a spool is given more than its size");
  if (file_ && file_.write({&bytes, 1}) != 0) move_to_memory();
  if (!file_) bytes.copy(data_.get() + size_, bytes.size());
  size_ += bytes.size();
}

void Spool::close() {
  if (!file_) return;
  data_ = map();
  is_mapped_ = true;
  file_ = Descriptor();
}

void Spool::evict() const {
  if (is_mapped_) ::madvise(data_.get(), size_, MADV_DONTNEED);
}

}  // namespace graphopt
