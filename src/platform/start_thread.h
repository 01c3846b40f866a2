#pragma once

#include <functional>
#include <thread>

namespace graphopt {

/// A thread on which none of the host's signal handlers runs, unless the thread itself is the cause.
std::thread start_thread(const char* name, std::function<void()> body);

}  // namespace graphopt
