#include "platform/file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <iterator>

#include "common/expectations.h"
#include "platform/mapped_file.h"

namespace graphopt {
namespace {

using namespace std::string_literals;
using File = TestWithFolder;

auto count_entries(const std::string& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_F(File, ReadsWhatWasWritten) {
  const std::string file = path("café au lait");
  write_file(file, {"a\0b"s, "", "c"});
  EXPECT_EQ(read_file(file), "a\0bc"s);
}

TEST_F(File, ReplacesAFileAndLeavesNoOther) {
  write_file(path("file"), {"the longer first"});
  write_file(path("file"), {"second"});
  EXPECT_EQ(read_file(path("file")), "second");
  EXPECT_EQ(count_entries(folder()), 1);
}

TEST_F(File, ReadsParts) {
  write_file(path("digits"), {"0123456789"});
  const InputFile file(path("digits"));
  EXPECT_EQ(file.size(), 10);
  EXPECT_EQ(file.head(3), "012");
  EXPECT_EQ(file.head(99), "0123456789");

  std::string part(4, ' ');
  file.read(6, part.data(), part.size());
  EXPECT_EQ(part, "6789");
  EXPECT_THAT([&] { file.read(7, part.data(), part.size()); },
              fails_with(ErrorCode::FileError, "ends before byte 11"));
}

TEST_F(File, NamesAMissingFile) {
  EXPECT_THAT([&] { read_file(path("absent")); }, fails_with(ErrorCode::FileError, "absent\": No such file"));
}

TEST_F(File, RefusesAFolderAndDoesNotWaitForAPipe) {
  ASSERT_EQ(::mkfifo(path("pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { read_file(folder()); }, fails_with(ErrorCode::FileError, "a folder"));
  EXPECT_THAT([&] { read_file(path("pipe")); }, fails_with(ErrorCode::FileError, "not a regular file"));
}

TEST_F(File, AFailedWriteLeavesNothingBehind) {
  std::filesystem::create_directory(path("taken"));
  EXPECT_THAT([&] { write_file(path("taken"), {"x"}); }, fails_with(ErrorCode::FileError, "cannot write"));
  EXPECT_THAT([&] { write_file(path("absent/file"), {"x"}); },
              fails_with(ErrorCode::FileError, "absent/file"));
  EXPECT_EQ(count_entries(folder()), 1);
}

TEST_F(File, TheProcessOutlivesItsSizeLimit) {
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{4, usual.rlim_max};
  const auto write_with_limit = [&] {
    ::setrlimit(RLIMIT_FSIZE, &tight);
    const std::shared_ptr<void> restore(nullptr, [&](void*) { ::setrlimit(RLIMIT_FSIZE, &usual); });
    write_file(path("file"), {"abc", "de"});
  };
  EXPECT_THAT(write_with_limit, fails_with(ErrorCode::FileError, "too large"));
}

TEST_F(File, MakesFolders) {
  make_folder(path("a/b"));
  make_folder(path("a/b"));
  write_file(path("a/b/file"), {"x"});
  EXPECT_THAT([&] { make_folder(path("a/b/file/c")); },
              fails_with(ErrorCode::FileError, "cannot make the folder"));
}

TEST_F(File, AMappingOutlastsReplacementAndEviction) {
  write_file(path("file"), {"first"});
  const MappedFile mapped{InputFile(path("file"))};
  write_file(path("file"), {""});
  mapped.evict(mapped.bytes().substr(2));
  EXPECT_EQ(mapped.bytes(), "first");
  EXPECT_EQ(MappedFile(InputFile(path("file"))).bytes(), "");
}

TEST_F(File, WritingNeverReplacesWhatIsNoFile) {
  ASSERT_EQ(::mkfifo(path("pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { write_file(path("pipe"), {"bytes"}); },
              fails_with(ErrorCode::FileError, "not a regular file"));
  EXPECT_TRUE(std::filesystem::is_fifo(path("pipe")));
}

}  // namespace
}  // namespace graphopt
