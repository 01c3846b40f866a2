#pragma once

#include <graphopt/export.h>
#include <graphopt/options.h>
#include <graphopt/report.h>
#include <graphopt/selection.h>
#include <graphopt/session.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// Reports and pictures. A model's names stay text in each of them.

namespace graphopt {

/// By how many nodes of each op a pass has changed the graph.
struct PassChange {
  std::string pass;
  std::map<std::string, int64_t> ops;
};

/// What a session does not keep of the way from the file to the plan.
struct History {
  std::string model;
  std::string backend;
  std::string machine;
  int threads = 0;

  Outline imported;
  std::vector<PassChange> changes;  ///< In the order in which they first came.
};

/// Imports the model and runs the passes again. Those that need the input shapes run if these are known.
GRAPHOPT_API History trace_passes(const std::string& path, const SessionOptions& options = {},
                                  const InputShapes& shapes = {});

/// One page that needs no other file, and has no script.
GRAPHOPT_API std::string to_html(const History& history, const Inspection& inspection, const Profile& profile,
                                 const Selection* selection = nullptr);

/// For Perfetto and chrome://tracing: each run with its steps, end to end.
GRAPHOPT_API std::string to_chrome_trace(const Profile& profile);

/// For Graphviz.
GRAPHOPT_API std::string to_dot(const Outline& outline);

}  // namespace graphopt
