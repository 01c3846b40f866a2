#include "platform/output_file.h"

#include <fcntl.h>
#include <graphopt/output_files.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <set>

#include "base/format.h"
#include "common/expectations.h"
#include "platform/file.h"

namespace graphopt {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

constexpr uid_t kNobody = 65534;
constexpr std::array<std::string_view, 1> kNew{"new"};

class Output : public TestWithFolder {
 protected:
  Names names() const {
    Names all;
    for (const auto& entry : fs::directory_iterator(folder())) all.insert(entry.path().filename());
    return all;
  }

  struct stat status_of(const std::string& name) const {
    struct stat status{};
    ::stat(path(name).c_str(), &status);
    return status;
  }

  /// For checks that change the process for good.
  template <class Checks>
  static void in_a_child(const Checks& checks) {
    const auto run = [&] {
      checks();
      ::_exit(HasFailure() ? 1 : 0);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
  }
};

void limit_file_size(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

/// Makes this process's file systems answer O_TMPFILE as NFS does.
void do_without_unnamed_files() {
  auto program = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_TMPFILE & ~O_DIRECTORY, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog filter{program.size(), program.data()};
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

TEST_F(Output, LeavesAReaderItsFile) {
  save_file(path("file"), "the first");
  const InputFile reader(path("file"));
  save_file(path("file"), "second");
  EXPECT_EQ(reader.head(99), "the first");
  EXPECT_EQ(read_file(path("file")), "second");
  EXPECT_EQ(names(), Names{"file"});
}

TEST_F(Output, KeepsModeAndOwner) {
  save_file(path("file"), "old");
  const uid_t owner =
      ::geteuid() == 0 && ::chown(path("file").c_str(), kNobody, kNobody) == 0 ? kNobody : ::geteuid();
  for (const mode_t mode : {0600, 0751, 0666}) {
    ::chmod(path("file").c_str(), mode);
    save_file(path("file"), "new");
    EXPECT_EQ(status_of("file").st_mode & ALLPERMS, mode);
    EXPECT_EQ(status_of("file").st_uid, owner);
  }
}

TEST_F(Output, ANewFileObeysTheUmask) {
  const mode_t usual = ::umask(027);
  save_file(path("file"), "new");
  ::umask(usual);
  EXPECT_EQ(status_of("file").st_mode & ALLPERMS, 0640);
}

TEST_F(Output, FollowsSymbolicLinksEvenToAMissingFile) {
  make_folder(path("store"));
  fs::create_symlink("store/next", path("link"));
  fs::create_symlink("../store/file", path("store/next"));
  for (const std::string contents : {"made", "replaced"}) {
    save_file(path("link"), contents);
    EXPECT_EQ(read_file(path("store/file")), contents);
    EXPECT_TRUE(fs::is_symlink(path("link")) && fs::is_symlink(path("store/next")));
  }
}

TEST_F(Output, KeepsHardLinks) {
  save_file(path("file"), "the longer first");
  fs::create_hard_link(path("file"), path("twin"));
  for (const std::string contents : {"short", "", "longer than the first was"}) {
    save_file(path("file"), contents);
    EXPECT_EQ(read_file(path("twin")), contents);
  }
}

TEST_F(Output, TakesTheLongestName) {
  const std::string name(255, 'n');
  save_file(path(name), "old");
  save_file(path(name), "new");
  EXPECT_EQ(read_file(path(name)), "new");
}

TEST_F(Output, RefusesWhatCannotBeWritten) {
  fs::create_symlink("loop", path("loop"));
  for (const auto& [file, cause] : {std::pair{folder(), "Is a directory"},
                                    {path("absent/file"), "No such file"},
                                    {"", "No such file"},
                                    {path("loop"), "symbolic links"},
                                    {"/dev/fd/987", "Bad file descriptor"},
                                    {"/dev/full", "No space"}}) {
    EXPECT_THAT([&] { save_file(file, "x"); }, fails_with(ErrorCode::FileError, cause));
  }
  EXPECT_EQ(names(), Names{"loop"});
}

TEST_F(Output, ObeysTheRightsOfFileAndFolder) {
  save_file(path("read-only"), "old");
  save_file(path("writable"), "old");
  ::chmod(path("read-only").c_str(), 0444);
  ::chmod(path("writable").c_str(), 0666);
  for (const mode_t folder_mode : {0555, 01777, 0777}) {
    ::chmod(folder().c_str(), folder_mode);
    in_a_child([&] {
      if (::geteuid() == 0 && ::setuid(kNobody) != 0) return;
      EXPECT_THAT([&] { save_file(path("read-only"), "new"); },
                  fails_with(ErrorCode::FileError, "Permission denied"));
      save_file(path("writable"), std::to_string(folder_mode));
      EXPECT_EQ(read_file(path("writable")), std::to_string(folder_mode));
    });
  }
  EXPECT_EQ(names(), (Names{"read-only", "writable"}));
}

TEST_F(Output, GoesIntoAPipeAndSurvivesItsClosing) {
  ASSERT_EQ(::mkfifo(path("pipe").c_str(), 0600), 0);
  Descriptor reader(::open(path("pipe").c_str(), O_RDONLY | O_NONBLOCK));
  save_file(path("pipe"), "abc");
  std::string got(3, ' ');
  EXPECT_EQ(::read(reader.number(), got.data(), got.size()), 3);
  EXPECT_EQ(got, "abc");

  const Descriptor writer(::open(path("pipe").c_str(), O_WRONLY));
  reader = Descriptor();
  EXPECT_THAT([&] { save_file(text("/dev/fd/{}", writer.number()), "abc"); },
              fails_with(ErrorCode::FileError, "Broken pipe"));
}

TEST_F(Output, AppendsThroughADescriptorThatAppends) {
  save_file(path("log"), "old,");
  const Descriptor log(::open(path("log").c_str(), O_WRONLY | O_APPEND));
  save_file(text("/dev/fd/{}", log.number()), "new");
  EXPECT_EQ(read_file(path("log")), "old,new");
}

TEST_F(Output, AFailedWriteLeavesTheOldFile) {
  save_file(path("single"), "old");
  save_file(path("linked"), "old");
  fs::create_hard_link(path("linked"), path("twin"));
  in_a_child([&] {
    limit_file_size(4);
    for (const char* name : {"single", "linked", "fresh"})
      EXPECT_THAT([&] { save_file(path(name), "too long"); }, fails_with(ErrorCode::FileError, "too large"));
  });
  EXPECT_EQ(read_file(path("single")) + read_file(path("linked")), "oldold");
  EXPECT_EQ(names(), (Names{"single", "linked", "twin"}));
}

TEST_F(Output, AKilledWriterLeavesNothing) {
  if (!Descriptor(::open(folder().c_str(), O_TMPFILE | O_WRONLY, 0600))) GTEST_SKIP() << "no O_TMPFILE here";
  save_file(path("file"), "old");
  const auto write_and_die = [&] {
    const OutputFile unfinished(path("file"), kNew);
    ::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(path("file")), "old");
  EXPECT_EQ(names(), Names{"file"});
}

TEST_F(Output, NeedsNoUnnamedFiles) {
  in_a_child([&] {
    do_without_unnamed_files();
    save_file(path("file"), "old");
    {
      const OutputFile abandoned(path("file"), kNew);
      EXPECT_THAT(names(), testing::ElementsAre("file", testing::EndsWith(".part")));
    }
    EXPECT_EQ(StagedFile(path("file"), kNew, {}).create(), EEXIST);
    EXPECT_EQ(StagedFile(path("other"), kNew, {}).create(), 0);
    limit_file_size(4);
    EXPECT_THAT([&] { save_file(path("file"), "too long"); }, fails_with(ErrorCode::FileError, "too large"));
  });
  EXPECT_EQ(read_file(path("file")) + read_file(path("other")), "oldnew");
  EXPECT_EQ(names(), (Names{"file", "other"}));
}

}  // namespace
}  // namespace graphopt
