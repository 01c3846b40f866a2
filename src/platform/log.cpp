#include "platform/log.h"

#include <memory>
#include <mutex>

#include "base/fail.h"
#include "platform/fork.h"

namespace graphopt {
namespace {

using Listener = std::shared_ptr<const LogCallback>;

// Never destroyed, so that a static object's destructor can still run a model.
Listener* listener = nullptr;

}  // namespace

void set_log_callback(LogCallback callback) {
  guarded([&] {
    Listener other = callback ? std::make_shared<const LogCallback>(std::move(callback)) : nullptr;
    const std::scoped_lock lock(fork_barrier());
    if (listener == nullptr) listener = new Listener;
    listener->swap(other);
  });
}

void log_message(LogLevel level, absl::FunctionRef<std::string()> message) {
  std::unique_lock lock(fork_barrier());
  const Listener callback = listener != nullptr ? *listener : nullptr;
  lock.unlock();
  try {
    if (callback) (*callback)(level, message());
  } catch (const std::exception&) {
    return;  // A message is not worth a failed run.
  }
}

}  // namespace graphopt
