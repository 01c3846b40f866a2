#include "platform/build_id.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "base/format.h"
#include "base/rounding.h"

namespace graphopt {
namespace {

using Segment = ElfW(Phdr);

/// The build ID among one segment's notes, if it is there.
std::string_view find_in(std::string_view notes, size_t alignment) {
  ElfW(Nhdr) note;
  while (notes.size() >= sizeof(note)) {
    std::memcpy(&note, notes.data(), sizeof(note));
    const size_t start = round_up(sizeof(note) + note.n_namesz, alignment);
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof(note)).starts_with(ELF_NOTE_GNU))
      return notes.substr(start, note.n_descsz);
    notes.remove_prefix(std::min(notes.size(), round_up(start + note.n_descsz, alignment)));
  }
  return {};
}

int look_at(dl_phdr_info* binary, size_t /*size*/, void* result) {
  const std::span segments(binary->dlpi_phdr, binary->dlpi_phnum);
  const auto holds_this_code = [&](const Segment& segment) {
    return reinterpret_cast<uintptr_t>(&look_at) - binary->dlpi_addr - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_this_code)) return 0;
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* notes = reinterpret_cast<const char*>(binary->dlpi_addr + segment.p_vaddr);
    *static_cast<std::string*>(result) += find_in({notes, segment.p_memsz}, segment.p_align == 8 ? 8 : 4);
  }
  return 1;
}

}  // namespace

std::string build_id() {
  std::string bytes;
  ::dl_iterate_phdr(look_at, &bytes);
  return join(bytes, "", [](char byte) { return text("{:02x}", static_cast<unsigned char>(byte)); });
}

}  // namespace graphopt
