#include <graphopt/graphopt.h>
#include <unistd.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <locale>

#include "base/format.h"
#include "common/expectations.h"
#include "common/small_network.h"
#include "host/child.h"
#include "platform/file.h"

// What belongs to the host: it changes nothing that the library does, and the library leaves it as it was.

namespace graphopt::test {
namespace {

class ProcessState : public TestWithFolder {
 protected:
  ProcessState() { write_file(path("model.onnx"), {small_network()}); }

  /// Uses much of the library, and returns all that came of it as text and bytes.
  std::string exercise() const {
    std::string seen;
    const auto note = [&](const std::vector<Tensor>& outputs) {
      for (const Tensor& output : outputs)
        seen.append(static_cast<const char*>(output.raw_data()), output.byte_size());
    };
    SessionOptions options{.threads = 2, .max_cached_plans = 12345};
    options.tuned = {
        .processor = "another", .threads = 2, .choices = {{"Conv", "direct", "nchw", 0.5, 1234.25}}};
    options.save(path("options.toml"));
    SessionOptions().load(path("options.toml")).save(path("again.toml"));
    seen += read_file(path("again.toml"));

    const Session session(path("model.onnx"), {.threads = 2, .cache_dir = path("cache")});
    note(session.run_async(input_).get());
    seen += session.inspect({{"x", {1, 16, 1200, 12}}}).graph;
    optimize_model(path("model.onnx"), path("optimized.onnx"));
    seen += read_file(path("optimized.onnx"));
    compile_model(path("optimized.onnx"), path("compiled"), {options});
    note(Session(path("compiled")).run(input_));
    save_npy(path("input.npy"), input_[0].second);
    note({load_npy(path("input.npy"))});
    return seen;
  }

 private:
  NamedTensors input_ = small_input(2, 32, 32);
};

TEST_F(ProcessState, FloatingPointModeFlagsAndTraps) {
  const std::string expected = exercise();
  expect_in_child([&] {
    constexpr int kTraps = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW;
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    const bool has_traps = ::feenableexcept(kTraps) != -1;
    EXPECT_TRUE(exercise() == expected);
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT), 0);
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    EXPECT_EQ(Float16::from(2049).bits, Float16::from(2048).bits);
    EXPECT_EQ(::fegetexcept(), has_traps ? kTraps : 0);
  });
}

TEST_F(ProcessState, Locale) {
  const std::string expected = exercise();
  expect_in_child([&] {
    struct GermanNumbers : std::numpunct<char> {
      char do_decimal_point() const override { return ','; }
      char do_thousands_sep() const override { return '.'; }
      std::string do_grouping() const override { return "\3"; }
    };
    const std::locale chosen(std::locale::classic(), new GermanNumbers);
    std::locale::global(chosen);
    EXPECT_TRUE(exercise() == expected);
    EXPECT_TRUE(std::locale() == chosen);
  });
}

TEST_F(ProcessState, LocaleOfTheCLibrary) {
  const std::string make = text("localedef -i de_DE -f ISO-8859-1 '{}' 2>/dev/null", path("with-commas"));
  // NOLINTNEXTLINE(bugprone-command-processor): few systems have a German locale installed.
  if (std::system(make.c_str()) != 0) GTEST_SKIP() << "it needs the sources of the locales";
  const std::string expected = exercise();
  expect_in_child([&] {
    ::setenv("LOCPATH", folder().c_str(), 1);
    ASSERT_NE(std::setlocale(LC_ALL, "with-commas"), nullptr);
    EXPECT_TRUE(exercise() == expected);
    EXPECT_STREQ(std::localeconv()->decimal_point, ",");
  });
}

std::vector<std::pair<void (*)(int), bool>> signal_handlers_and_mask() {
  sigset_t mask;
  ::pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  std::vector<std::pair<void (*)(int), bool>> state;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    state.emplace_back(action.sa_handler, ::sigismember(&mask, number) == 1);
  }
  return state;
}

// Before any test has used the library, which might install a handler only once.
const auto kAtStart = signal_handlers_and_mask();

TEST_F(ProcessState, SignalHandlersAndMask) {
  expect_in_child([&] {
    exercise();
    EXPECT_EQ(signal_handlers_and_mask(), kAtStart);
  });
}

TEST_F(ProcessState, ASignalThatTheHostWaitsForGoesToNoThreadOfOurs) {
  expect_in_child([] {
    const Session session = load_small_network({.threads = 3});
    session.run_async(small_input(2, 32, 32)).get();
    sigset_t awaited;
    ::sigemptyset(&awaited);
    ::sigaddset(&awaited, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
    ::kill(::getpid(), SIGTERM);
    EXPECT_EQ(::sigwaitinfo(&awaited, nullptr), SIGTERM);
  });
}

TEST_F(ProcessState, NothingIsPrinted) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  exercise();
  load_small_network({.cache_dir = path("model.onnx/cache")});
  for (size_t size = 0; size < small_network().size(); size += 997)
    EXPECT_THROW(Session::from_memory(small_network().data(), size), Error);
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace graphopt::test
