#include "platform/file_version.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <thread>

#include "common/expectations.h"
#include "platform/descriptor.h"

namespace graphopt {
namespace {

using FileVersion = TestWithFolder;

TEST_F(FileVersion, ChangesWithAWriteToAPageThatWasAlreadyDirty) {
  const auto wait_a_second = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1100)); };
  write_file(path("file"), {"a"});
  const InputFile file(path("file"));
  const Descriptor writable(::open(path("file").c_str(), O_RDWR));
  const std::shared_ptr<char> mapped(
      static_cast<char*>(::mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, writable.number(), 0)),
      [](char* address) { ::munmap(address, 1); });
  *mapped = 'b';
  EXPECT_EQ(file_version(file), "") << "it has only just changed";

  wait_a_second();
  const std::string version = synced_file_version(file);
  if (version.empty()) GTEST_SKIP() << "this file system gives no versions";
  EXPECT_EQ(file_version(file), version);
  *mapped = 'c';
  wait_a_second();
  EXPECT_THAT(file_version(file), testing::Not(testing::AnyOf(version, "")));
}

}  // namespace
}  // namespace graphopt
