#include "keyboard_interrupt.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>

#include "bindings.h"

namespace graphopt::python {
namespace {

/// Python's own handler only makes a note for the interpreter, which is not running. While this lives,
/// another one stands before it and sets a flag too.
class SigintWatch {
 public:
  SigintWatch() {
    has_fired = false;
    struct sigaction action{};
    ::sigaction(SIGINT, nullptr, &action);
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || action.sa_sigaction == handle) return;
    outer = action;
    action.sa_sigaction = handle;
    action.sa_flags |= SA_SIGINFO;
    is_installed_ = ::sigaction(SIGINT, &action, nullptr) == 0;
  }

  ~SigintWatch() {
    if (!is_installed_) return;
    struct sigaction replaced{};
    ::sigaction(SIGINT, &outer, &replaced);
    if (replaced.sa_sigaction != handle) ::sigaction(SIGINT, &replaced, nullptr);  // One that was set since.
  }

  SigintWatch(const SigintWatch&) = delete;
  SigintWatch& operator=(const SigintWatch&) = delete;

  static inline std::atomic<bool> has_fired = false;

 private:
  static void handle(int number, siginfo_t* info, void* context) {
    (outer.sa_flags & SA_SIGINFO) != 0 ? outer.sa_sigaction(number, info, context) : outer.sa_handler(number);
    has_fired = true;
  }

  static inline struct sigaction outer{};
  bool is_installed_ = false;
};

/// It asks the system once, as that would be a tenth of a small run. The thread that forks becomes the main
/// one.
bool is_main_thread() {
  static thread_local bool is_main = ::syscall(SYS_gettid) == ::getpid();
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { is_main = true; });
  return is_main;
}

const std::atomic<bool>* main_threads_flag = nullptr;  // Guarded by the GIL.

}  // namespace

void Cancellation::set(bool is_cancelled) {
  flag = is_cancelled;
  if (is_cancelled && main_threads_flag == &flag) SigintWatch::has_fired = true;
}

void run_interruptibly(RunOptions options, const std::function<void(const RunOptions&)>& run) {
  if (!is_main_thread()) {  // Python handles signals only in the main thread.
    const nb::gil_scoped_release released;
    return run(options);
  }
  const std::atomic<bool>* const callers = std::exchange(options.cancel, &SigintWatch::has_fired);
  while (true) {
    const SigintWatch watch;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    main_threads_flag = callers;
    if (callers != nullptr && *callers) SigintWatch::has_fired = true;
    try {
      const nb::gil_scoped_release released;
      return run(options);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Cancelled || !SigintWatch::has_fired || (callers != nullptr && *callers))
        throw;
    }
  }
}

}  // namespace graphopt::python
