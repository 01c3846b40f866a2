#pragma once

#include <graphopt/selection.h>

#include "tools/select/journal.h"
#include "tools/select/laboratory.h"

namespace graphopt::tools {

struct SearchResult {
  Selection selection;  ///< Without what only the model can tell.
  Setting best;
};

/// Forward stepwise selection among `candidates`. Of two that do equally well, the earlier wins.
SearchResult search_passes(Laboratory& laboratory, Journal& journal, const Passes& candidates,
                           const SelectOptions& options);

}  // namespace graphopt::tools
