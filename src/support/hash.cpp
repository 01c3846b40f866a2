#include "support/hash.h"

#include <xxhash.h>

#include <algorithm>

#include "support/format.h"

namespace graphopt {
namespace {

// Small enough to be hashed from the second-level cache.
constexpr uint64_t kBlockBytes = 128 << 10;

Digest to_digest(XXH128_hash_t hash) { return {hash.low64, hash.high64}; }

}  // namespace

std::string to_string(Digest digest) { return text("{:016x}{:016x}", digest.high, digest.low); }

Digest digest_of(std::string_view bytes) { return to_digest(XXH3_128bits(bytes.data(), bytes.size())); }

Digest digest_of(const InputFile& file, uint64_t offset, uint64_t count) {
  return digest_of(file, offset, count, [](std::string_view /*block*/) {});
}

Digest digest_of(const InputFile& file, uint64_t offset, uint64_t count,
                 FunctionRef<void(std::string_view)> take) {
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

struct Hasher::State : XXH3_state_t {};

Hasher::Hasher() : state_(std::make_unique<State>()) { XXH3_128bits_reset(state_.get()); }

Hasher::~Hasher() = default;

void Hasher::add(std::string_view bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }

Digest Hasher::digest() const { return to_digest(XXH3_128bits_digest(state_.get())); }

}  // namespace graphopt
