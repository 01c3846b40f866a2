#include "tools/report/units.h"

#include "base/format.h"

namespace graphopt::tools {

std::string in_milliseconds(double milliseconds) {
  return text("{:.{}f} ms", milliseconds, milliseconds >= 10 ? 1 : milliseconds >= 1 ? 2 : 3);
}

std::string in_bytes(size_t bytes) {
  if (bytes < 1 << 10) return text("{} B", bytes);
  const bool is_large = bytes >= 1 << 20;
  return text("{:.1f} {}", static_cast<double>(bytes) / (is_large ? 1 << 20 : 1 << 10),
              is_large ? "MiB" : "KiB");
}

}  // namespace graphopt::tools
