#include "device/driver.h"

#include <exception>

namespace graphopt::device {

bool finish_quietly(Queue& queue) noexcept {
  try {
    queue.finish();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace graphopt::device
