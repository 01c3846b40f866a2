#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "tools/report/pictures.h"

namespace graphopt::tools {
namespace {

constexpr double kTimelineLeft = 72;
constexpr double kTimelineRight = kPictureWidth - 24;
constexpr double kTop = 12;
constexpr double kTimelineBottom = 200;
constexpr double kHeight = kTimelineBottom + 28;
constexpr double kThinnest = 0.05;

/// Where each step begins and the last one ends.
class TimeAxis {
 public:
  explicit TimeAxis(const Profile& profile) : unit_(" ms") {
    for (const StepReport& step : profile.steps) starts_.push_back(starts_.back() + step.milliseconds);
  }

  explicit TimeAxis(size_t steps) : unit_(" steps") {
    while (starts_.size() <= steps) starts_.push_back(starts_.back() + 1);
  }

  double operator()(size_t step) const { return x_of(starts_[std::min(step, starts_.size() - 1)]); }

  void draw(Drawing& drawing) const {
    const double step = round_step(starts_.back(), 10);
    for (int tick = 0; tick * step <= starts_.back(); ++tick) {
      const double x = x_of(tick * step);
      drawing.line({x, kTimelineBottom}, {x, kTimelineBottom + 5}, "stroke grey");
      drawing.label({x, kTimelineBottom + 19}, text("{:g}{}", tick * step, tick == 0 ? unit_ : ""),
                    "faint middle");
    }
  }

 private:
  double x_of(double time) const {
    return kTimelineLeft +
           (starts_.back() > 0 ? (kTimelineRight - kTimelineLeft) * time / starts_.back() : 0);
  }

  std::vector<double> starts_{0};
  std::string_view unit_;
};

std::string name_of(const StepReport& step) {
  return step.nodes.empty() ? step.op : text("{} ({})", step.nodes.front(), step.op);
}

}  // namespace

Drawing draw_steps(const Profile& profile) {
  Drawing drawing(kPictureWidth, kHeight);
  const TimeAxis x_of(profile);
  const Scale y_of(100, kTimelineBottom, kTop);
  y_of.draw(drawing, kTimelineLeft, kTimelineRight, "%");
  x_of.draw(drawing);
  for (size_t i = 0; i < profile.steps.size(); ++i) {
    const StepReport& step = profile.steps[i];
    if (x_of(i + 1) - x_of(i) < kThinnest) continue;
    const bool has_rate = step.peak_share > 0;
    const std::string rate = has_rate ? text(", {:.0f}% of the peak", 100 * step.peak_share) : "";
    drawing.box({x_of(i), kTimelineBottom}, {x_of(i + 1), y_of(has_rate ? 100 * step.peak_share : 100)},
                has_rate            ? "tile blue"
                : step.is_reference ? "tile red"
                                    : "tile grey",
                text("{}: {:.3f} ms{}", name_of(step), step.milliseconds, rate));
  }
  return drawing;
}

Drawing draw_arena(const Inspection& inspection, const Profile& profile, bool is_on_device) {
  std::vector<ArenaBlock> blocks = inspection.arena;
  std::erase_if(blocks, [&](const ArenaBlock& block) { return block.is_on_device != is_on_device; });
  std::ranges::stable_sort(blocks, std::greater(), &ArenaBlock::bytes);
  size_t end = 0;
  for (const ArenaBlock& block : blocks) end = std::max(end, block.offset + block.bytes);
  blocks.resize(std::min(blocks.size(), kMostRows));

  const bool is_large = end >= 1 << 20;
  const auto amount = [&](size_t bytes) {
    return std::ldexp(static_cast<double>(bytes), is_large ? -20 : -10);
  };
  const std::string_view unit = is_large ? " MiB" : " KiB";
  const bool is_timed =
      std::ranges::equal(inspection.steps, profile.steps, {}, &StepReport::op, &StepReport::op);
  const TimeAxis x_of = is_timed ? TimeAxis(profile) : TimeAxis(inspection.steps.size());
  const Scale y_of(amount(end), kTimelineBottom, kTop);

  Drawing drawing(kPictureWidth, kHeight);
  y_of.draw(drawing, kTimelineLeft, kTimelineRight, unit);
  x_of.draw(drawing);
  for (const ArenaBlock& block : blocks) {
    const std::string maker =
        block.first_step < inspection.steps.size() ? name_of(inspection.steps[block.first_step]) : "";
    drawing.box({x_of(block.first_step), y_of(amount(block.offset))},
                {x_of(block.last_step + 1), y_of(amount(block.offset + block.bytes))},
                block.is_scratch ? "tile orange" : "tile blue",
                text("{} of {}: {:.3g}{}", block.is_scratch ? "scratch" : "result", maker,
                     amount(block.bytes), unit));
  }
  return drawing;
}

}  // namespace graphopt::tools
