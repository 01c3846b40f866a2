#include "gpu/common/driver.h"

#include <exception>

namespace graphopt::gpu {

bool finish_quietly(Queue& queue) noexcept {
  try {
    queue.finish();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace graphopt::gpu
