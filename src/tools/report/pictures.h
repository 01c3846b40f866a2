#pragma once

#include <graphopt/report.h>
#include <graphopt/selection.h>

#include <span>

#include "tools/report/drawing.h"

namespace graphopt::tools {

/// Past this many nodes, steps or blocks a picture or a table leaves some out, and says so.
inline constexpr size_t kMostRows = 3000;

inline constexpr double kPictureWidth = 1040;

Drawing draw_curves(const Selection& selection);

/// Each step is as wide as its time and as high as its share of the peak.
Drawing draw_steps(const Profile& profile);

/// Addresses against time, or against steps if the profile has other steps than the plan.
Drawing draw_arena(const Inspection& inspection, const Profile& profile, bool is_on_device);

inline constexpr double kRowHeight = 22;

/// The edges between nodes that stand in a column, one on each row, as version control draws its history.
Drawing draw_tracks(std::span<const OutlineNode> nodes);

}  // namespace graphopt::tools
