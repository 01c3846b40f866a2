#include "platform/cores.h"

#include <unistd.h>

#include <vector>

#include "base/fail.h"

namespace graphopt {

Cores Cores::of(pthread_t thread) {
  Cores cores;
  return ::pthread_getaffinity_np(thread, sizeof(cores.set_), &cores.set_) == 0 ? cores : Cores();
}

Cores Cores::allowed() {
  Cores cores;
  ::sched_getaffinity(::getpid(), sizeof(cores.set_), &cores.set_);
  cores.add(of(::pthread_self()));
  return cores;
}

Cores Cores::listed(std::span<const int> numbers) {
  const Cores usable = allowed();
  Cores cores;
  for (const int number : numbers) {
    if (usable.contains(number)) {
      CPU_SET(number, &cores.set_);
      continue;
    }
    std::vector<int> others;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (usable.contains(core)) others.push_back(core);
    }
    fail(ErrorCode::InvalidArgument, "this process may not use the core {}; it may use {}", number,
         join(others, ", "));
  }
  return cores;
}

Cores Cores::without_current() const {
  Cores others = *this;
  if (const int here = ::sched_getcpu(); contains(here)) CPU_CLR(here, &others.set_);
  return others;
}

bool Cores::pin(pthread_t thread) const {
  return count() > 0 && ::pthread_setaffinity_np(thread, sizeof(set_), &set_) == 0;
}

}  // namespace graphopt
