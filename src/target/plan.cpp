#include "target/plan.h"

#include <algorithm>

namespace graphopt::target {

std::vector<size_t> Plan::aliases() const {
  std::vector<size_t> aliases;
  std::vector<bool> is_listed(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const auto listed = std::ssize(aliases);
    for (size_t next = i; buffers[next].parent != kNoBuffer && !is_listed[next];
         next = buffers[next].parent) {
      is_listed[next] = true;
      aliases.push_back(next);
    }
    std::reverse(aliases.begin() + listed, aliases.end());
  }
  return aliases;
}

std::vector<BufferOffset> Plan::roots() const {
  std::vector<BufferOffset> roots(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) roots[i].buffer = i;
  for (const size_t alias : aliases()) {
    const BufferOffset& parent = roots[buffers[alias].parent];
    roots[alias] = {parent.buffer, parent.offset + buffers[alias].offset_in_parent};
  }
  return roots;
}

}  // namespace graphopt::target
