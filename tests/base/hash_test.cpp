#include "base/hash.h"

#include "common/expectations.h"
#include "platform/file_digest.h"

namespace graphopt {
namespace {

using Hash = TestWithFolder;

TEST_F(Hash, IsXxh3) { EXPECT_EQ(to_string(digest_of("")), "99aa06d3014798d86001c324468d497f"); }

TEST_F(Hash, DoesNotDependOnHowTheBytesArrive) {
  std::string bytes;
  for (int i = 0; i < 70'000; ++i) bytes += std::to_string(i);
  write_file(path("file"), {"before", bytes, "after"});
  EXPECT_EQ(digest_of(InputFile(path("file")), 6, bytes.size()), digest_of(bytes));

  Hasher hasher;
  hasher.add(bytes.substr(0, 777));
  hasher.add(bytes.substr(777));
  EXPECT_EQ(hasher.digest(), digest_of(bytes));

  bytes[bytes.size() / 2] ^= 1;
  EXPECT_NE(hasher.digest(), digest_of(bytes));
}

}  // namespace
}  // namespace graphopt
