#pragma once

#include <unistd.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace graphopt {

/// A file's bytes, in pieces.
using FileParts = std::span<const std::string_view>;

/// Throws "cannot ACTION PATH", and what the error number says.
[[noreturn]] void fail_to(std::string_view action, const std::string& path, int error);

/// Owns what open() returned.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  ~Descriptor() {
    if (*this) ::close(number_);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }

  // These return 0 or the error number.

  /// Neither a closed pipe nor the process's limit on a file's size raises its signal.
  int write(FileParts parts) const;

  /// Waits for the disk. It is no error if the file cannot be synced.
  int sync() const;

 private:
  int number_;
};

uint64_t size_of(FileParts parts);

}  // namespace graphopt
