#include "platform/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"

namespace graphopt {

MappedFile::MappedFile(const InputFile& file) : size_(file.size()) {
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address_ == MAP_FAILED) {
    const std::string cause = std::generic_category().message(errno);
    fail(ErrorCode::FileError, "cannot map {}: {}", quote(file.path()), cause);
  }
}

MappedFile::~MappedFile() {
  if (size_ > 0) ::munmap(address_, size_);
}

void MappedFile::evict(std::string_view part) const {
  const size_t offset = part.data() - bytes().data();
  const size_t into_page = offset % ::getpagesize();
  ::madvise(static_cast<char*>(address_) + offset - into_page, into_page + part.size(), MADV_DONTNEED);
}

}  // namespace graphopt
