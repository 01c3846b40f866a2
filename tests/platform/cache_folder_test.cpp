#include "platform/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <ctime>

#include "common/expectations.h"
#include "platform/file.h"

namespace graphopt {
namespace {

class CacheFolder : public TestWithFolder {
 protected:
  void leave(const std::string& name, time_t hours_ago) const {
    write_file(path(name), {"x"});
    const timespec then{std::time(nullptr) - 3600 * hours_ago, 0};
    ASSERT_EQ(::utimensat(AT_FDCWD, path(name).c_str(), std::array{then, then}.data(), 0), 0);
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& entry : std::filesystem::directory_iterator(folder()))
      all.push_back(entry.path().filename());
    return all;
  }
};

TEST_F(CacheFolder, EvictsTheLeastRecentlyUsedFilesOfASet) {
  for (time_t age = 9; const char* name : {"other.bin", "a.txt", "a1.bin", "a2.bin", "a3.bin"})
    leave(name, age--);
  mark_used(path("a1.bin"));
  make_room_for(path("a4.bin"), {.prefix = "a", .most = 3});
  EXPECT_THAT(names(), testing::UnorderedElementsAre("other.bin", "a.txt", "a1.bin", "a3.bin"));
}

TEST_F(CacheFolder, KeepsFilesThatItDidNotName) {
  const std::vector<std::string> others{"weights.bin", "zz.bin", "zz.bin.1-0.part", "movie.part", "a.bin"};
  for (const std::string& name : others) leave(name, 9);
  leave("a1.bin", 1);
  make_room_for(path("b2.bin"), {.most = 1});
  EXPECT_THAT(names(), testing::UnorderedElementsAreArray(others));

  leave("tuning-0123456789abcdef.json", 0);
  remove_cache_folder(folder());
  EXPECT_THAT(names(), testing::UnorderedElementsAreArray(others));
}

TEST_F(CacheFolder, LosesWhatKilledWritersLeftButNotWhatIsBeingWritten) {
  leave("a.bin.1-0.part", 2);
  leave("a.bin.2-0.part", 0);
  make_room_for(path("b.bin"), {.most = 8});
  EXPECT_THAT(names(), testing::ElementsAre("a.bin.2-0.part"));
}

}  // namespace
}  // namespace graphopt
