#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/format.h"
#include "platform/library_call.h"
#include "tools/report/pictures.h"

namespace graphopt::tools {
namespace {

constexpr double kLeft = 64;
constexpr double kRight = kPictureWidth - 150;
constexpr double kPanelHeight = 130;
constexpr double kPanelGap = 48;
constexpr double kSlant = 36;

struct Panel {
  std::string_view title;
  std::string_view colour;
  Estimate Level::* curve;
};

constexpr Panel kPanels[] = {{"Inference time, ms", "blue", &Level::inference_milliseconds},
                             {"Compile time, ms", "orange", &Level::compile_milliseconds},
                             {"Composite score, over the best", "green", &Level::score}};

constexpr double kBottom = std::size(kPanels) * (kPanelHeight + kPanelGap);
constexpr double kLabels = kBottom + 34;

std::string name_of(const Level& level) {
  if (level.added.empty()) return "no pass";
  if (level.added.size() == 1) return level.added[0];
  if (level.added.size() == 2 && level.is_selected) return join(level.added, " + ");
  return text("{} {}", level.added.size(), level.is_selected ? "passes together" : "other passes");
}

std::string figure_of(double value) {
  return value < 1 ? text("{:#.2g}", value) : value < 100 ? text("{:#.3g}", value) : text("{:.0f}", value);
}

std::string label_of(const Level& level) {
  const bool is_decisive = level.is_selected && !level.added.empty();
  return name_of(level) + (is_decisive ? text(" −{:.0f}%", 100 * level.effect.gain.value) : "");
}

/// How far a level's slanted label reaches to the right and down, in the widest common font.
Point reach_of(const Level& level) {
  constexpr double kLetterWidth = 8;
  constexpr double kAngle = kSlant * std::numbers::pi / 180;
  const double length = kLetterWidth * static_cast<double>(label_of(level).size());
  return {length * std::cos(kAngle), length * std::sin(kAngle)};
}

/// The levels stand evenly apart, as the last one adds dozens of passes that do nothing.
class Curves {
 public:
  explicit Curves(const std::vector<Level>& levels)
      : levels_(levels), pitch_((kRight - kLeft) / static_cast<double>(levels.size())), drawing_(blank()) {}

  Drawing draw() && {
    for (size_t i = 0; i < std::size(kPanels); ++i)
      draw_panel(kPanels[i], static_cast<double>(i + 1) * (kPanelHeight + kPanelGap));
    drawing_.label({kLeft - 8, kBottom + 18}, "passes", "faint end");
    for (size_t i = 0; i < levels_.size(); ++i) {
      const Level& level = levels_[i];
      drawing_.label({x_of(i), kBottom + 18}, text("{}", level.passes), "middle");
      drawing_.label({x_of(i) - 2, kLabels}, label_of(level), level.is_selected && i > 0 ? "bold" : "faint",
                     kSlant);
    }
    return std::move(drawing_);
  }

 private:
  double x_of(size_t level) const { return kLeft + (static_cast<double>(level) + 0.5) * pitch_; }

  Drawing blank() const {
    Point corner{kPictureWidth, 0};
    for (size_t i = 0; i < levels_.size(); ++i) {
      const Point reach = reach_of(levels_[i]);
      corner = {std::max(corner.x, std::ceil(x_of(i) + reach.x)),
                std::max(corner.y, std::ceil(kLabels + reach.y + 8))};
    }
    return {corner.x, corner.y};
  }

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
        drawing_.label({x_of(i), y_of(high) - 5}, figure_of(value), "middle");
    }
  }

  const std::vector<Level>& levels_;
  double pitch_;
  Drawing drawing_;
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
  return library_call([&] {
    return tools::draw_curves(selection).svg("Times and score against the number of passes",
                                             tools::kDrawingStyle);
  });
}
