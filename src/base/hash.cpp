#include "base/hash.h"

#include <xxhash.h>

#include "base/format.h"

namespace graphopt {
namespace {

Digest to_digest(XXH128_hash_t hash) { return {hash.low64, hash.high64}; }

}  // namespace

std::string to_string(Digest digest) { return text("{:016x}{:016x}", digest.high, digest.low); }

Digest digest_of(std::string_view bytes) { return to_digest(XXH3_128bits(bytes.data(), bytes.size())); }

struct Hasher::State : XXH3_state_t {};

Hasher::Hasher() : state_(std::make_unique<State>()) { XXH3_128bits_reset(state_.get()); }

Hasher::~Hasher() = default;

void Hasher::add(std::string_view bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }

Digest Hasher::digest() const { return to_digest(XXH3_128bits_digest(state_.get())); }

}  // namespace graphopt
