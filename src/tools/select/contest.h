#pragma once

#include <graphopt/selection.h>

#include <optional>
#include <span>

#include "tools/select/assistant.h"

// How rounds are spent: many where a decision hangs on them, and few on clear losers.

namespace graphopt::tools {

bool counts_compile_time(const Objective& objective);

/// Races `setting` against `base` until it is clear whether it gains. Another `purpose` takes new samples.
Effect duel(Assistant& assistant, const Objective& objective, const Setting& base, const Setting& setting,
            std::string_view purpose = "duel");

/// Finds the trial that gains most on top of `base`, if any gains, and fills in the effect of each.
///
/// The best of many looks better than it is, even in pure noise. So it must win a duel as well, and its
/// effect is that of the duel alone.
std::optional<Trial> find_winner(Assistant& assistant, const Objective& objective, const Setting& base,
                                 std::span<Trial* const> trials);

/// About how many samples that takes.
size_t samples_for(size_t trials);

}  // namespace graphopt::tools
