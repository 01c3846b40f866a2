#pragma once

#include <graphopt/passes.h>
#include <graphopt/verify.h>

#include <string>
#include <vector>

#include "compare.h"
#include "results.h"

// Programs depend on these documents: add fields, but rename none. docs/cli.md lists them.

namespace graphopt::cli {

void print_json(const RunResult& result);
void print_json(const TestResult& result);
void print_json(const InspectResult& result);
void print_json(const std::vector<PassInfo>& passes);
void print_json(const BenchResult& result);
void print_json(const ProfileResult& result);
void print_json(const TuneResult& result);
void print_json(const OptimizeResult& result);
void print_json(const CompileResult& result);
void print_json(const QuantizeResult& result);
void print_json(const Verification& result);

/// The "rtol" and "atol" of a test's data.json, with the defaults for those that it lacks.
Tolerance read_tolerance(const std::string& path);

}  // namespace graphopt::cli
