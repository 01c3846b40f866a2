#pragma once

#include <cstddef>

#include <absl/functional/function_ref.h>

// This program replaces operator new. Our other allocations, of tensors and arenas, each come with one of
// those for their handle.

namespace graphopt::test {

/// How often our own code allocates in `body`. The allocation of that number, from 1 on, fails.
size_t allocations_in(absl::FunctionRef<void()> body, size_t failing = 0);

}  // namespace graphopt::test
