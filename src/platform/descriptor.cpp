#include "platform/descriptor.h"

#include <poll.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/fail.h"

namespace graphopt {
namespace {

int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {  // An inherited descriptor may be non-blocking.
      pollfd wanted{descriptor, POLLOUT};
      ::poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace

void fail_to(std::string_view action, const std::string& path, int error) {
  fail(ErrorCode::FileError, "cannot {} {}: {}", action, quote(path), std::generic_category().message(error));
}

// The kernel sends both signals to the thread that writes, so it can hold them back and discard them.
int Descriptor::write(FileParts parts) const {
  sigset_t fatal;
  sigset_t usual;
  ::sigemptyset(&fatal);
  ::sigaddset(&fatal, SIGPIPE);
  ::sigaddset(&fatal, SIGXFSZ);
  ::pthread_sigmask(SIG_BLOCK, &fatal, &usual);
  int error = 0;
  for (size_t i = 0; i < parts.size() && error == 0; ++i) error = write_all(number_, parts[i]);
  if (const timespec at_once{}; error == EPIPE || error == EFBIG) ::sigtimedwait(&fatal, nullptr, &at_once);
  ::pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  return error;
}

int Descriptor::sync() const {
  return ::fsync(number_) == 0 || errno == EINVAL || errno == ENOTSUP ? 0 : errno;
}

uint64_t size_of(FileParts parts) {
  uint64_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  return size;
}

}  // namespace graphopt
