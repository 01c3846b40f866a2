#include <algorithm>

#include "support/format.h"
#include "tools/report/pictures.h"

namespace graphopt::tools {
namespace {

constexpr double kLeft = 64;
constexpr double kRight = kPictureWidth - 150;
constexpr double kPanelHeight = 130;
constexpr double kPanelGap = 48;
constexpr double kLabelsHeight = 170;

struct Panel {
  std::string_view title;
  std::string_view colour;
  Estimate Level::* curve;
};

constexpr Panel kPanels[] = {{"Inference time, ms", "blue", &Level::inference_milliseconds},
                             {"Compile time, ms", "orange", &Level::compile_milliseconds},
                             {"Composite score, over the best", "green", &Level::score}};

constexpr double kBottom = std::size(kPanels) * (kPanelHeight + kPanelGap);

std::string name_of(const Level& level) {
  if (level.added.empty()) return "no pass";
  if (level.added.size() == 1) return level.added[0];
  if (level.added.size() == 2 && level.is_selected) return join(level.added, " + ");
  return text("{} {}", level.added.size(), level.is_selected ? "passes together" : "other passes");
}

/// The levels stand evenly apart, as the last one adds dozens of passes that do nothing.
class Curves {
 public:
  explicit Curves(const std::vector<Level>& levels)
      : levels_(levels), pitch_((kRight - kLeft) / static_cast<double>(levels.size())) {}

  Drawing draw() && {
    for (size_t i = 0; i < std::size(kPanels); ++i)
      draw_panel(kPanels[i], static_cast<double>(i + 1) * (kPanelHeight + kPanelGap));
    drawing_.label({kLeft - 8, kBottom + 18}, "passes", "faint end");
    for (size_t i = 0; i < levels_.size(); ++i) {
      const Level& level = levels_[i];
      const bool is_decisive = level.is_selected && i > 0;
      const std::string gain = is_decisive ? text(" −{:.0f}%", 100 * level.effect.gain.value) : "";
      drawing_.label({x_of(i), kBottom + 18}, text("{}", level.passes), "middle");
      drawing_.label({x_of(i) - 2, kBottom + 34}, name_of(level) + gain, is_decisive ? "bold" : "faint", 36);
    }
    return std::move(drawing_);
  }

 private:
  double x_of(size_t level) const { return kLeft + (static_cast<double>(level) + 0.5) * pitch_; }

  void draw_panel(const Panel& panel, double bottom) {
    const double top = bottom - kPanelHeight;
    double most = 0;
    for (const Level& level : levels_)
      most = std::max(most, std::min((level.*panel.curve).high, 1.5 * (level.*panel.curve).value));
    const Scale y_of(most, bottom, top);
    const auto selected = static_cast<double>(std::ranges::count_if(levels_, &Level::is_selected));
    if (selected > 1) drawing_.box({kLeft + pitch_, top}, {kLeft + selected * pitch_, bottom}, "band");
    y_of.draw(drawing_, kLeft, kRight);
    drawing_.label({kLeft, top - 16}, panel.title, text("bold {}", panel.colour));

    const auto point = [&](size_t i) { return Point{x_of(i), y_of((levels_[i].*panel.curve).value)}; };
    const std::string stroke = text("stroke {}", panel.colour);
    for (size_t i = 1; i < levels_.size(); ++i)
      drawing_.line(point(i - 1), point(i), stroke + (levels_[i].is_selected ? "" : " dashed"));
    for (size_t i = 0; i < levels_.size(); ++i) {
      const auto [value, low, high] = levels_[i].*panel.curve;
      drawing_.path(text("M{:.1f} {:.1f}h8m-4 0V{:.1f}m-4 0h8", x_of(i) - 4, y_of(high), y_of(low)), stroke);
      drawing_.dot(point(i), 3.5, text("{} {}", levels_[i].is_selected ? "solid" : "hollow", panel.colour),
                   text("{}: {:.3g} ({:.3g} to {:.3g})", name_of(levels_[i]), value, low, high));
      if (levels_[i].is_selected || i + 1 == levels_.size())
        drawing_.label({x_of(i), y_of(high) - 5},
                       value < 100 ? text("{:#.3g}", value) : text("{:.0f}", value), "middle");
    }
  }

  const std::vector<Level>& levels_;
  double pitch_;
  Drawing drawing_{kPictureWidth, kBottom + kLabelsHeight};
};

}  // namespace

Drawing draw_curves(const Selection& selection) {
  if (selection.curve_rounds > 0 && !selection.levels.empty()) return Curves(selection.levels).draw();
  Drawing drawing(kPictureWidth, kPanelGap);
  drawing.label({0, kPanelGap / 2}, "Time ran out before the levels were measured side by side.", "faint");
  return drawing;
}

}  // namespace graphopt::tools

std::string graphopt::to_svg(const Selection& selection) {
  return tools::draw_curves(selection).svg("Times and score against the number of passes",
                                           tools::kDrawingStyle);
}
