#pragma once

#include <sys/types.h>

#include <absl/functional/function_ref.h>

namespace graphopt::test {

/// Forks. The child's status is 0 if `body` meets all its expectations; one that hangs is ended.
pid_t start_child(absl::FunctionRef<void()> body);

/// As waitpid() gives it.
int status_of(pid_t child);

void expect_in_child(absl::FunctionRef<void()> body);

}  // namespace graphopt::test
