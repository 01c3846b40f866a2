#pragma once

#include <graphopt/explain.h>

#include "tools/report/page.h"

namespace graphopt::tools {

Html selection_section(const Selection& selection);
Html passes_section(const History& history, const Inspection& inspection);
Html steps_section(const Profile& profile);
Html arena_section(const Inspection& inspection, const Profile& profile);
Html graphs_section(const History& history, const Inspection& inspection);

}  // namespace graphopt::tools
