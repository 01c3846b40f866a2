#pragma once

#include <cstddef>
#include <utility>

#include "platform/memory.h"
#include "target/tasks.h"
#include "threading/workers.h"

namespace graphopt::cpu {

/// One of `parts` nearly equal parts of a count.
struct Share {
  Share(size_t first, size_t past) : begin(first), end(past) {}
  Share(size_t total, size_t parts, size_t part)
      : begin(total * part / parts), end(total * (part + 1) / parts) {}
  size_t size() const { return end - begin; }

  size_t begin;
  size_t end;
};

/// A phase that calls body(call, begin, end) on parts of [0, items). Its results must not depend on the
/// parts.
template <class Body>
target::Phase split(size_t items, double microseconds, int threads, Body body) {
  const size_t tasks = target::tasks_for(items, microseconds, threads);
  return {.tasks = tasks,
          .microseconds = microseconds,
          .run = [=, body = std::move(body)](const target::KernelCall& call, const target::Task& task) {
            const Share share(items, tasks, task.index);
            body(call, share.begin, share.end);
          }};
}

}  // namespace graphopt::cpu
