#pragma once

#include <cstdint>
#include <string_view>

#include "onnx/translate/translation.h"

namespace graphopt::importer {

inline constexpr int64_t kOldestOpset = 6;
inline constexpr int64_t kNewestOpset = 27;
inline constexpr std::string_view kPreviewDomain = "ai.onnx.preview";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

/// The default domain has two names; this is the empty one.
inline std::string canonical_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

/// Whether the op is an IR op, has a translator, or has been registered by the program.
bool can_translate(const std::string& domain, const std::string& op);

/// Adds what the node means to the graph, and returns at least its outputs. An unsupported output is null.
Values translate(const std::string& domain, SourceNode node, ir::Graph& graph);

}  // namespace graphopt::importer
