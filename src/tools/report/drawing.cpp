#include "tools/report/drawing.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "base/markup.h"

namespace graphopt::tools {
namespace {

std::string title_of(std::string_view tip) {
  return tip.empty() ? "" : text("<title>{}</title>", as_html(tip));
}

}  // namespace

const std::string_view kDrawingStyle = R"(
:root { color-scheme: light dark; --paper: #fff; --shade: #f3f5f8; --grid: #dde2e8; --ink: #1b222b; --faint: #59636f;
  --blue: #1f66c1; --orange: #b85408; --green: #1a7a45; --red: #c02c33; --grey: #9aa5b1; }
@media (prefers-color-scheme: dark) {
  :root { --paper: #11161c; --shade: #1a212a; --grid: #2d3742; --ink: #e4e9ef; --faint: #9ba7b4;
    --blue: #62a5f7; --orange: #f0a055; --green: #57c785; --red: #f77d82; --grey: #5f6c7a; }
}
svg { font: 12px system-ui, sans-serif; background: var(--paper); color: var(--ink); }
text { fill: currentColor; }
.middle { text-anchor: middle; } .end { text-anchor: end; } .bold { font-weight: 600; }
.faint { color: var(--faint); } .blue { color: var(--blue); } .orange { color: var(--orange); }
.green { color: var(--green); } .red { color: var(--red); } .grey { color: var(--grey); }
.grid { stroke: var(--grid); } .band { fill: var(--shade); }
.stroke { fill: none; stroke: currentColor; stroke-width: 1.5; } .dashed { stroke-dasharray: 4 4; }
.solid { fill: currentColor; } .tile { fill: currentColor; stroke: var(--paper); stroke-width: .5; }
.tile:hover { color: var(--ink); } .hollow { fill: var(--paper); stroke: currentColor; stroke-width: 1.5; }
)";

void Drawing::line(Point from, Point to, std::string_view style) {
  path(text("M{:.1f} {:.1f}L{:.1f} {:.1f}", from.x, from.y, to.x, to.y), style);
}

void Drawing::path(std::string_view course, std::string_view style) {
  body_ += text("<path class=\"{}\" d=\"{}\"/>\n", style, course);
}

void Drawing::box(Point corner, Point opposite, std::string_view style, std::string_view tip) {
  body_ += text("<rect class=\"{}\" x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\">{}</rect>\n",
                style, std::min(corner.x, opposite.x), std::min(corner.y, opposite.y),
                std::abs(opposite.x - corner.x), std::abs(opposite.y - corner.y), title_of(tip));
}

void Drawing::dot(Point centre, double radius, std::string_view style, std::string_view tip) {
  body_ += text("<circle class=\"{}\" cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{}\">{}</circle>\n", style, centre.x,
                centre.y, radius, title_of(tip));
}

void Drawing::label(Point at, std::string_view words, std::string_view style, double degrees) {
  const std::string turn =
      degrees != 0 ? text(" transform=\"rotate({} {:.1f} {:.1f})\"", degrees, at.x, at.y) : "";
  body_ += text("<text class=\"{}\" x=\"{:.1f}\" y=\"{:.1f}\"{}>{}</text>\n", style, at.x, at.y, turn,
                as_html(words));
}

std::string Drawing::svg(std::string_view description, std::string_view style_sheet) const {
  return text(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
      "role=\"img\" "
      "aria-label=\"{2}\">\n{3}{4}</svg>\n",
      width_, height_, as_html(description),
      style_sheet.empty() ? "" : text("<style>{}</style>\n", style_sheet), body_);
}

double round_step(double range, double parts) {
  const double wanted = range > 0 && std::isfinite(range) ? range / parts : 1;
  const double power = std::pow(10, std::floor(std::log10(wanted)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= wanted) return factor * power;
  }
  return 10 * power;
}

Scale::Scale(double most, double bottom, double top)
    : step_(round_step(most, 5)),
      end_(step_ * (most > 0 && std::isfinite(most) ? std::ceil(most / step_) : 1)),
      bottom_(bottom),
      top_(top) {}

double Scale::operator()(double value) const {
  return bottom_ + (top_ - bottom_) * std::clamp(value / end_, 0.0, 1.0);
}

void Scale::draw(Drawing& drawing, double left, double right, std::string_view unit) const {
  for (int tick = 0; tick <= std::lround(end_ / step_); ++tick) {
    const double y = (*this)(tick * step_);
    drawing.line({left, y}, {right, y}, "grid");
    drawing.label({left - 8, y + 4}, text("{:g}{}", tick * step_, unit), "faint end");
  }
}

}  // namespace graphopt::tools
