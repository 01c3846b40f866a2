#include "platform/file_digest.h"

#include <algorithm>

namespace graphopt {
namespace {

// Small enough to be hashed from the second-level cache.
constexpr uint64_t kBlockBytes = 128 << 10;

}  // namespace

Digest digest_of(const InputFile& file, uint64_t offset, uint64_t count) {
  return digest_of(file, offset, count, [](std::string_view /*block*/) {});
}

Digest digest_of(const InputFile& file, uint64_t offset, uint64_t count,
                 absl::FunctionRef<void(std::string_view)> take) {
  Hasher hasher;
  std::string block;
  for (uint64_t done = 0; done < count; done += block.size()) {
    block.resize(std::min(kBlockBytes, count - done));
    file.read(offset + done, block.data(), block.size());
    hasher.add(block);
    take(block);
  }
  return hasher.digest();
}

}  // namespace graphopt
