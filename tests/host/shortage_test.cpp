#include <graphopt/graphopt.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/format.h"
#include "common/expectations.h"
#include "common/small_network.h"
#include "host/captured_log.h"
#include "host/child.h"
#include "onnx/text_models.h"
#include "platform/file.h"
#include "tensor/elements.h"

// Disks that are full or read-only, memory that ends, and a writer that dies.

namespace graphopt::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Shortage : public TestWithFolder {
 protected:
  Shortage() { write_file(path("model.onnx"), {small_network()}); }

  /// Gives this process, which must be a child, a disk of one page that no other sees.
  bool mount_disk(uint64_t flags) const {
    make_folder(path("disk"));
    const auto user = ::geteuid();
    const auto group = ::getegid();
    if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
    std::ofstream("/proc/self/setgroups") << "deny";
    std::ofstream("/proc/self/uid_map") << text("0 {} 1", user);
    std::ofstream("/proc/self/gid_map") << text("0 {} 1", group);
    if (::mount("none", path("disk").c_str(), "tmpfs", flags, "size=4k") != 0) return false;
    std::ofstream(path("disk/ballast")) << std::string(4096, 'x');
    return true;
  }

  void check_disk(uint64_t flags, const std::string& cause) const {
    if (status_of(start_child([&] { ::_exit(mount_disk(flags) ? 0 : 1); })) != 0)
      GTEST_SKIP() << "it needs user namespaces";
    expect_in_child([&] {
      mount_disk(flags);
      const CapturedLog log;
      const Session session(path("model.onnx"), {.threads = 2, .cache_dir = path("disk")});
      EXPECT_TRUE(have_equal_bits(session.run(small_input()), expected_));
      EXPECT_THAT(session.warnings(), ElementsAre(AllOf(HasSubstr("not stored"), HasSubstr(cause))));
      EXPECT_EQ(log.warnings, session.warnings());

      const Session tuned(path("model.onnx"), {.threads = 1, .tune = true, .cache_dir = path("disk")});
      EXPECT_EQ(tuned.run(small_input(1, 4, 4)).size(), 2);
      EXPECT_THAT(log.warnings.back(), AllOf(HasSubstr("the timings are not stored"), HasSubstr(cause)));

      const auto refusal = fails_with(ErrorCode::FileError, cause);
      EXPECT_THAT([&] { compile_model(path("model.onnx"), path("disk/out")); }, refusal);
      EXPECT_THAT([&] { optimize_model(path("model.onnx"), path("disk/out")); }, refusal);
      EXPECT_THAT([&] { SessionOptions().save(path("disk/out")); }, refusal);
      for (const fs::path& file : fs::directory_iterator(path("disk")))
        EXPECT_THAT(file.filename(), testing::AnyOf("ballast", "tuning.lock"));
    });
  }

  std::vector<Tensor> expected_ = load_small_network({.threads = 2}).run(small_input());
};

TEST_F(Shortage, AFullDisk) { check_disk(0, "No space left"); }

TEST_F(Shortage, AReadOnlyDisk) { check_disk(MS_RDONLY, "Read-only"); }

TEST_F(Shortage, ADiskThatFillsAfterTheLoadFailsNoRun) {
  onnx::ModelProto large = onnx_model("(int64[1] i, float[1048576] table) => (y) { y = Gather(table, i) }");
  Tensor table(ElementType::Float32, {1 << 20});
  add_initializer(large, "table", table);
  table.data<float>()[table.size() - 1] = 7;
  expect_in_child([&] {
    const CapturedLog log;
    std::optional session = Session(path("model.onnx"), {.threads = 2, .cache_dir = path("cache")});
    rlimit usual{};
    ::getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit tight{1000, usual.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &tight);
    const std::vector<Tensor> results = session->run(small_input());
    session.reset();
    // The copy of a model with an overridable input moves from its temporary file to memory.
    const Tensor fed = load(large).run({{"i", make_list({-1})}, {"table", table}})[0];
    ::setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_TRUE(have_equal_bits(results, expected_));
    EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("not stored")));
    EXPECT_THAT(elements_of<float>(fed), ElementsAre(7));
  });
}

TEST_F(Shortage, AnAddressSpaceThatEndsFailsTheRunAlone) {
  const Session session = load_small_network({.threads = 2});
  const NamedTensors large = small_input(16, 256, 256);
  session.run(small_input());
  expect_in_child([&] {
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    rlimit usual{};
    ::getrlimit(RLIMIT_AS, &usual);
    const rlimit tight{pages * ::getpagesize() + (size_t{96} << 20), usual.rlim_max};
    ASSERT_EQ(::setrlimit(RLIMIT_AS, &tight), 0);
    EXPECT_THAT([&] { session.run(large); }, fails_with(ErrorCode::OutOfMemory, "cannot allocate"));
    EXPECT_TRUE(have_equal_bits(session.run(small_input()), expected_));
    ::setrlimit(RLIMIT_AS, &usual);
    EXPECT_EQ(session.run(large)[0].shape(), (Shape{16, 10}));
  });
}

TEST_F(Shortage, AWriterThatIsKilledLeavesNothingThatIsTrusted) {
  const SessionOptions options{.threads = 2, .cache_dir = path("cache")};
  // The kernel calls a file that has no name yet "#INODE".
  const auto is_writing = [](pid_t process) {
    std::error_code gone;
    for (fs::directory_iterator open(text("/proc/{}/fd", process), gone), end; open != end;
         open.increment(gone)) {
      const fs::path file = fs::read_symlink(*open, gone);
      if (file.parent_path().filename() == "cache" &&
          (file.filename().native().starts_with('#') || file.extension() == kUnfinishedSuffix))
        return true;
    }
    return false;
  };
  // The writer stores and removes its entry again and again, and is killed when it is seen at it. It finds an
  // entry in every other round, and then begins by adding prepacked weights to it.
  int caught = 0;
  for (int round = 0; round < 200 && caught < 6; ++round) {
    fs::remove_all(path("cache"));
    if (round % 2 == 1) Session(path("model.onnx"), options).inputs();
    const pid_t writer = start_child([&] {
      while (true) {
        Session(path("model.onnx"), options).prepare({{"x", {1, 16, 12, 12}}});
        for (const fs::path& file : fs::directory_iterator(path("cache"))) {
          if (file.extension() == ".graphopt") fs::remove(file);
        }
      }
    });
    const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    bool is_seen = false;
    while (!is_seen && std::chrono::steady_clock::now() < limit) is_seen = is_writing(writer);
    caught += is_seen ? 1 : 0;
    ::kill(writer, SIGKILL);
    status_of(writer);
    const Session later(path("model.onnx"), options);
    EXPECT_THAT(later.inspect().cache, testing::AnyOf("hit", "miss: there is no entry"));
    EXPECT_TRUE(have_equal_bits(later.run(small_input()), expected_));
  }
  EXPECT_GT(caught, 0) << "no writer was caught in the act";
}

}  // namespace
}  // namespace graphopt::test
