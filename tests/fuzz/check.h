#pragma once

#include <map>
#include <string>

#include "fuzz/generator.h"
#include "tools/common/toolchain.h"

namespace graphopt::fuzz {

/// How often each rule fired, by "Pass: rule", and each pass.
using Tally = std::map<std::string, size_t>;

/// How the case differs from the reference backend with no pass; empty if it does not.
std::string find_fault(const Case& tried, const tools::Toolchain& toolchain = {}, Tally* tally = nullptr);

/// A case with a fault, with as few passes and nodes as still show one.
Case shrunk(Case faulty, const tools::Toolchain& toolchain = {});

/// The fault, the passes, the inputs and the graph.
std::string report_on(const Case& faulty, const tools::Toolchain& toolchain = {});

}  // namespace graphopt::fuzz
