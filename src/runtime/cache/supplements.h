#pragma once

#include <vector>

#include "runtime/cache/slot.h"
#include "runtime/cache/snapshot.h"

// Packed forms that arrive after an entry is written go into files of their own, so that a write costs no
// more than what is new. Each such supplement belongs to the one entry whose identity it names.

namespace graphopt::runtime::cache {

/// Writes nothing if another entry has taken the slot, or none is left. It takes no lock and uses no pool.
void write_supplement(const Slot& slot, Digest entry, const std::vector<NumberedForm>& forms);

/// Each form once. Removes the supplements that are damaged, of another entry, or made needless by the
/// others.
std::vector<LoadedForm> read_supplements(const Slot& slot, Digest entry, const SessionOptions& options);

}  // namespace graphopt::runtime::cache
