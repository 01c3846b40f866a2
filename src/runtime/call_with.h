#pragma once

#include <graphopt/options.h>

#include "platform/interruption.h"
#include "platform/library_call.h"
#include "platform/memory.h"
#include "threading/pool.h"

namespace graphopt::runtime {

/// A library_call() within these options' memory limit, and on their pool. Made from a custom op, it is not
/// stopped with the outer run.
template <class Body>
decltype(auto) call_with(const SessionOptions& options, Body&& body) {
  return library_call([&]() -> decltype(auto) {
    const ScopedMemoryLimit limit(options.limits.max_memory_bytes);
    const ScopedPool pool(options.pool.get());
    const ScopedInterruption uninterrupted({});
    return body();
  });
}

}  // namespace graphopt::runtime
