#pragma once

#include <map>
#include <string>
#include <vector>

#include "target/timings.h"

// The file of tuning results, whose format is in docs/tuning.md.

namespace graphopt::target {

using TimedProblems = std::map<std::string, std::vector<Timing>>;

bool is_in_range(const Timing& timing);

std::string timing_file_in(const std::string& folder, const TimingScope& scope);

/// Throws for one that is damaged, or is for another scope or version.
TimedProblems read_timing_file(const std::string& path, const TimingScope& scope);

void write_timing_file(const std::string& path, const TimingScope& scope, const TimedProblems& problems);

}  // namespace graphopt::target
