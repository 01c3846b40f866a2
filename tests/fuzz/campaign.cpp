#include <algorithm>
#include <exception>
#include <iostream>
#include <string>

#include "base/format.h"
#include "fuzz/check.h"

// graphopt_fuzz BACKEND FIRST_SEED COUNT [LEAST_FIRINGS]

namespace graphopt::fuzz {
namespace {

/// Returns whether nothing differs, and each rule that the backend can use fired often enough.
bool run_campaign(const std::string& backend, uint64_t first_seed, uint64_t count, size_t least_firings) {
  constexpr size_t kMostReports = 10;
  Tally tally;
  size_t faults = 0;
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    Case tried = generate(seed, backend);
    if (find_fault(tried, {}, &tally).empty()) continue;
    std::cout << text("# seed {}\n", seed);
    if (++faults <= kMostReports) std::cout << report_on(shrunk(std::move(tried))) << '\n';
    std::cout.flush();
  }
  if (backend == "cpu") tally.erase("MemcpyTransformer");
  size_t idle = 0;
  for (const auto& [rule, firings] : tally) {
    std::cout << text("{:8} {}{}\n", firings, rule, firings < least_firings ? "  (too few)" : "");
    if (firings < least_firings) ++idle;
  }
  std::cout << text("{} graphs on {}: {} differ, and {} rules fired too seldom\n", count, backend, faults,
                    idle);
  return faults == 0 && idle == 0;
}

}  // namespace
}  // namespace graphopt::fuzz

int main(int argc, char** argv) {
  if (argc < 4 || argc > 5) {
    std::cerr << "usage: graphopt_fuzz BACKEND FIRST_SEED COUNT [LEAST_FIRINGS]\n";
    return 2;
  }
  try {
    return graphopt::fuzz::run_campaign(argv[1], std::stoull(argv[2]), std::stoull(argv[3]),
                                        argc > 4 ? std::stoull(argv[4]) : 0)
               ? 0
               : 1;
  } catch (const std::exception& error) {
    std::cerr << "graphopt_fuzz: " << error.what() << '\n';
    return 2;
  }
}
