#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace graphopt {

/// XXH3's 128 bits. They show accidents and honest changes, not forgery.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  friend bool operator==(const Digest&, const Digest&) = default;
};

/// 32 hexadecimal digits.
std::string to_string(Digest digest);

Digest digest_of(std::string_view bytes);

/// The digest of bytes that arrive in pieces. It does not depend on where they are cut.
class Hasher {
 public:
  Hasher();
  ~Hasher();
  Hasher(const Hasher&) = delete;
  Hasher& operator=(const Hasher&) = delete;

  void add(std::string_view bytes);
  Digest digest() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace graphopt
