#include "platform/interruption.h"

#include <utility>

#include "base/fail.h"

namespace graphopt {
namespace {

thread_local constinit Interruption thread_interruption;

}  // namespace

const Interruption& Interruption::current() { return thread_interruption; }

ScopedInterruption::ScopedInterruption(const Interruption& interruption)
    : outer_(std::exchange(thread_interruption, interruption)) {}

ScopedInterruption::~ScopedInterruption() { thread_interruption = outer_; }

void check_interruption() {
  const auto& [cancel, deadline] = thread_interruption;
  if (cancel != nullptr && *cancel) fail(ErrorCode::Cancelled, "the run was cancelled");
  if (deadline && std::chrono::steady_clock::now() >= *deadline)
    fail(ErrorCode::Cancelled, "the run passed its deadline");
}

}  // namespace graphopt
