#pragma once

#include <graphopt/selection.h>

#include "tools/select/checkpoint.h"
#include "tools/select/harness.h"

namespace graphopt::tools {

struct SearchResult {
  Selection selection;  ///< Without the fields that describe the model.
  Config best;
};

/// Forward stepwise selection among `candidates`. Of two that do equally well, the earlier wins.
SearchResult search_passes(Harness& harness, Checkpoint& checkpoint, const Passes& candidates,
                           const SelectOptions& options);

}  // namespace graphopt::tools
