#include "base/markup.h"

#include <graphopt/printable.h>
#include <gtest/gtest.h>

namespace graphopt {
namespace {

TEST(Markup, ControlsAndBrokenTextAreSpelledOut) {
  EXPECT_EQ(printable("a\x1b[2J\n\xff é \"q\" \\"), R"(a\x1b[2J\n\xff é "q" \)");
}

TEST(Markup, HtmlHasNoTagOrEntityOfTheName) {
  EXPECT_EQ(as_html(R"(<b a="1">&lt;')"), "&lt;b a=&quot;1&quot;&gt;&amp;lt;&#39;");
}

TEST(Markup, ADotLabelCannotBeEnded) { EXPECT_EQ(as_dot(R"(\N"];&lt;\)"), R"(\\N\"];&amp;lt;\\)"); }

TEST(Markup, ACellIsOneCellAndNoFormula) {
  EXPECT_EQ(as_csv("plain"), "plain");
  EXPECT_EQ(as_csv("a,\"b\"\n"), R"("a,""b""\n")");
  for (const std::string start : {"=", "+", "-", "@"}) EXPECT_EQ(as_csv(start + "1"), "'" + start + "1");
  EXPECT_EQ(as_csv(" =1"), "\"' =1\"");
}

TEST(Markup, ShorteningKeepsWholeLettersAtTheEnd) {
  EXPECT_EQ(shortened("äöü", 3), "äöü");
  EXPECT_EQ(shortened("xäöü", 3), "…öü");
}

}  // namespace
}  // namespace graphopt
