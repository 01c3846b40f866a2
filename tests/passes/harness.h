#pragma once

#include <graphopt/options.h>

#include <source_location>
#include <string>
#include <string_view>

// The harness that every rule is tested with. Graphs are in the text form, with two shorthands: a graph that
// names no output returns %y, and an expected graph that declares no input has those of the original.

namespace graphopt::passes {
struct PassRun;
}

namespace graphopt::target {
class Backend;
}

namespace graphopt::test {

/// One pass, run alone to its fixed point. The graph is verified after each round.
struct PassUnderTest {
  /// By its name in the catalogue.
  PassUnderTest(const char* name);
  PassUnderTest(void (*step)(passes::PassRun&)) : run(step) {}

  void (*run)(passes::PassRun&);
  SessionOptions options;
  const target::Backend* backend = nullptr;  ///< The reference backend if null.
};

/// Expects the pass to turn `before` into `after`, in which {...} matches any elements and names do not
/// matter. Both must give equal numbers, at several sizes of any free dimension. Then it tries variants:
///   - each inner value is also an output: the numbers stay equal, and no op runs more often than before;
///   - each commutative node has its operands swapped: the same ops result, and the numbers stay equal.
void expect_rewrite(const PassUnderTest& pass, std::string_view before, std::string_view after,
                    std::source_location where = std::source_location::current());

/// Expects the pass to leave a near miss alone and, if `reason` is given, to decline it with those words.
void expect_untouched(const PassUnderTest& pass, std::string_view graph, std::string_view reason = {},
                      std::source_location where = std::source_location::current());

// What the two above report; empty if all is well.
std::string find_rewrite_fault(const PassUnderTest& pass, std::string_view before, std::string_view after);
std::string find_near_miss_fault(const PassUnderTest& pass, std::string_view graph,
                                 std::string_view reason = {});

}  // namespace graphopt::test
