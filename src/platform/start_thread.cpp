#include "platform/start_thread.h"

#include <pthread.h>

#include <csignal>
#include <utility>

namespace graphopt {
namespace {

/// A new thread inherits the mask, and so never runs without it.
class ScopedSignalBlock {
 public:
  ScopedSignalBlock() {
    sigset_t blocked;
    ::sigfillset(&blocked);
    // Crash reporters and profilers must see these.
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF})
      ::sigdelset(&blocked, own);
    ::pthread_sigmask(SIG_BLOCK, &blocked, &outer_);
  }
  ~ScopedSignalBlock() { ::pthread_sigmask(SIG_SETMASK, &outer_, nullptr); }
  ScopedSignalBlock(const ScopedSignalBlock&) = delete;
  ScopedSignalBlock& operator=(const ScopedSignalBlock&) = delete;

 private:
  sigset_t outer_{};
};

}  // namespace

std::thread start_thread(const char* name, std::function<void()> body) {
  const ScopedSignalBlock block;
  return std::thread([name, body = std::move(body)] {
    ::pthread_setname_np(::pthread_self(), name);
    body();
  });
}

}  // namespace graphopt
