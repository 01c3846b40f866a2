#include "platform/file_digest.h"

#include <algorithm>
#include <array>
#include <memory>

#include "platform/memory.h"

namespace graphopt {
namespace {

/// Small enough to be hashed from the second-level cache. It is aligned because on an AMD EPYC the kernel
/// copied five times more slowly to the 16-byte offset that malloc() gives.
struct alignas(kAlignment) ReadBuffer : std::array<char, size_t{64} << 10> {};

}  // namespace

Digest digest_of(const InputFile& file, uint64_t offset, uint64_t count) {
  return digest_of(file, offset, count, [](std::string_view /*block*/) {});
}

Digest digest_of(const InputFile& file, uint64_t offset, uint64_t count,
                 absl::FunctionRef<void(std::string_view)> take) {
  Hasher hasher;
  const auto buffer = std::make_unique_for_overwrite<ReadBuffer>();
  for (uint64_t done = 0; done < count; done += buffer->size()) {
    const std::string_view block(buffer->data(), std::min<uint64_t>(buffer->size(), count - done));
    file.read(offset + done, buffer->data(), block.size());
    hasher.add(block);
    take(block);
  }
  return hasher.digest();
}

}  // namespace graphopt
