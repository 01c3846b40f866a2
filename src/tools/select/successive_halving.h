#pragma once

#include <graphopt/selection.h>

#include <optional>
#include <span>

#include "tools/select/memo.h"

// Spends many rounds where a decision depends on them, and few on clear losers.

namespace graphopt::tools {

bool counts_compile_time(const Objective& objective);

/// Times `config` against `base` until it is clear whether it gains. Another `purpose` takes new samples.
Effect ab_test(Memo& memo, const Objective& objective, const Config& base, const Config& config,
               std::string_view purpose = "duel");

/// Finds the trial that gains most on top of `base`, if any gains, and fills in the effect of each.
///
/// The best of many looks better than it is, even in pure noise. So it must win an A/B test as well, and its
/// effect is that of the A/B test alone.
std::optional<Trial> find_winner(Memo& memo, const Objective& objective, const Config& base,
                                 std::span<Trial* const> trials);

/// About how many samples that takes.
size_t samples_for(size_t trials);

}  // namespace graphopt::tools
