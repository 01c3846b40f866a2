#include "threading/job.h"

namespace graphopt {
namespace {

thread_local bool is_in_job_scope = false;

}  // namespace

Job::Scope::Scope(const Job& job) : mode_(job.mode_), interruption_(job.interruption_) {
  is_in_job_scope = true;
}

Job::Scope::~Scope() { is_in_job_scope = false; }

bool Job::is_in_task() { return is_in_job_scope; }

void Job::run_task(size_t index, size_t previous, size_t thread) noexcept {
  if (has_failed_) return;
  try {
    body_(index, previous, thread);
  } catch (...) {
    if (!has_failed_.exchange(true)) failure_ = std::current_exception();
  }
}

void Job::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace graphopt
