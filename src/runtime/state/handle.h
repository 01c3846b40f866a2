#pragma once

#include <graphopt/state.h>

#include <atomic>

#include <absl/cleanup/cleanup.h>
#include "base/fail.h"
#include "runtime/call_with.h"
#include "runtime/state/values.h"

namespace graphopt {

struct __attribute__((visibility("hidden"))) State::Impl {
  Impl(std::shared_ptr<const void> owner, runtime::StateValues first)
      : session(std::move(owner)), values(std::move(first)) {}

  /// Calls body(values). Refuses a second caller, who would corrupt them.
  template <class Body>
  auto use(const Body& body) {
    if (is_in_use.exchange(true))
      fail(ErrorCode::InvalidArgument, "the state is in use; give each thread its own");
    const absl::Cleanup release = [&] { is_in_use = false; };
    return runtime::call_with(values.options(), [&] { return body(values); });
  }

  std::shared_ptr<const void> session;  ///< It owns the layout, so it comes first.
  runtime::StateValues values;
  std::atomic<bool> is_in_use = false;
};

}  // namespace graphopt
