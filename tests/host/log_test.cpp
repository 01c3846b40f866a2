#include "common/expectations.h"
#include "common/small_network.h"
#include "host/captured_log.h"

namespace graphopt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Log, TellsOfLoadsAndPlansButNotOfRuns) {
  const CapturedLog log;
  const Session session = load_small_network({.threads = 1});
  session.run(small_input());
  session.run(small_input());
  EXPECT_THAT(log.infos, ElementsAre(HasSubstr("loaded a model from memory"), HasSubstr("[1,16,H,H]")));
  EXPECT_THAT(log.warnings, ElementsAre());
}

TEST(Log, GetsTheSessionsWarnings) {
  const CapturedLog log;
  const Session session =
      load_small_network({.tuned = {.processor = "another", .choices = {{"Conv", "direct"}}}});
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("passed over")));
  EXPECT_EQ(log.warnings, session.warnings());
}

TEST(Log, ACallbackThatThrowsFailsNothingAndMayRemoveItself) {
  int calls = 0;
  set_log_callback([&](LogLevel /*level*/, std::string_view /*message*/) {
    set_log_callback({});
    ++calls;
    throw std::runtime_error("the journal is full");
  });
  EXPECT_EQ(load_small_network().run(small_input()).size(), 2);
  EXPECT_EQ(calls, 1);
}

}  // namespace
}  // namespace graphopt::test
