#include "host/child.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

namespace graphopt::test {

pid_t start_child(absl::FunctionRef<void()> body) {
  constexpr unsigned kHangSeconds = 120;
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child != 0) return child;
  ::alarm(kHangSeconds);
  EXPECT_NO_THROW(body());
  std::fflush(nullptr);
  ::_exit(testing::Test::HasFailure() ? 1 : 0);
}

int status_of(pid_t child) {
  int status = -1;
  EXPECT_EQ(::waitpid(child, &status, 0), child);
  return status;
}

void expect_in_child(absl::FunctionRef<void()> body) { EXPECT_EQ(status_of(start_child(body)), 0); }

}  // namespace graphopt::test
