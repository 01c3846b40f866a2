#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graphopt::tools {

/// The colours for both themes, and the classes that drawings use.
extern const std::string_view kDrawingStyle;

struct Point {
  double x;
  double y;
};

/// An SVG picture. Every text is escaped here.
class Drawing {
 public:
  Drawing(double width, double height) : width_(width), height_(height) {}

  void line(Point from, Point to, std::string_view style);
  void path(std::string_view course, std::string_view style);
  void box(Point corner, Point opposite, std::string_view style, std::string_view tip = {});
  void dot(Point centre, double radius, std::string_view style, std::string_view tip = {});
  void label(Point at, std::string_view words, std::string_view style, double degrees = 0);

  /// `description` is for those who cannot see it.
  std::string svg(std::string_view description, std::string_view style_sheet = {}) const;

 private:
  double width_;
  double height_;
  std::string body_;
};

/// From 0 to a round number, upwards in a picture.
class Scale {
 public:
  Scale(double most, double bottom, double top);

  double operator()(double value) const;

  /// Grid lines from `left` to `right`, with their values.
  void draw(Drawing& drawing, double left, double right, std::string_view unit = {}) const;

 private:
  double step_;
  double end_;
  double bottom_;
  double top_;
};

/// 1, 2 or 5 times a power of ten, so that about `parts` of it cover `range`.
double round_step(double range, double parts);

}  // namespace graphopt::tools
