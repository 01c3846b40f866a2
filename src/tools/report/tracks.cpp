#include <algorithm>

#include "base/format.h"
#include "tools/report/pictures.h"

namespace graphopt::tools {
namespace {

constexpr double kWidestPitch = 12;
constexpr double kWidestTracks = 132;

/// A node's result runs down its track as far as its last reader. A node takes over the track of an input
/// that ends with it, or else the first that is free.
std::vector<size_t> assign_tracks(std::span<const OutlineNode> nodes) {
  std::vector<size_t> last_readers(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    last_readers[i] = i;
    for (const size_t input : nodes[i].inputs) {
      if (input < i) last_readers[input] = i;
    }
  }
  std::vector<size_t> tracks;
  std::vector<size_t> taken_until;
  for (size_t i = 0; i < nodes.size(); ++i) {
    auto track = std::ranges::find(taken_until, i);
    if (track == taken_until.end())
      track = std::ranges::find_if(taken_until, [&](size_t row) { return row < i; });
    if (track == taken_until.end()) track = taken_until.insert(track, i);
    *track = last_readers[i];
    tracks.push_back(track - taken_until.begin());
  }
  return tracks;
}

}  // namespace

Drawing draw_tracks(std::span<const OutlineNode> nodes) {
  const std::vector<size_t> tracks = assign_tracks(nodes);
  const double count = tracks.empty() ? 1 : static_cast<double>(std::ranges::max(tracks) + 1);
  const double pitch = std::min(kWidestPitch, kWidestTracks / count);
  const auto place = [&](size_t node) {
    return Point{kWidestPitch + pitch * static_cast<double>(tracks[node]),
                 kRowHeight * (static_cast<double>(node) + 0.5)};
  };
  Drawing drawing(2 * kWidestPitch + pitch * (count - 1), kRowHeight * static_cast<double>(nodes.size()));
  std::string edges;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const size_t input : nodes[i].inputs) {
      if (input >= i) continue;
      const Point from = place(input);
      const Point to = place(i);
      edges += text("M{0:.1f} {1}V{2}Q{0:.1f} {4} {3:.1f} {4}", from.x, from.y, to.y - 0.75 * kRowHeight,
                    to.x, to.y);
    }
  }
  drawing.path(edges, "stroke grey");
  for (size_t i = 0; i < nodes.size(); ++i) {
    const OutlineNode& node = nodes[i];
    const bool is_inserted = node.names.empty();
    drawing.dot(place(i), 3.5,
                node.kind != OutlineNode::Kind::Op ? "hollow"
                : is_inserted                      ? "solid orange"
                                                   : "solid blue");
  }
  return drawing;
}

}  // namespace graphopt::tools
