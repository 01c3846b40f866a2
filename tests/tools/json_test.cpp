#include <gmock/gmock.h>
#include <graphopt/selection.h>

#include <limits>

namespace graphopt::test {
namespace {

TEST(SelectionAsJson, IsValidWhateverItsNamesAndNumbers) {
  Selection selection;
  selection.model = "é\n\xff";
  selection.seconds = std::numeric_limits<double>::quiet_NaN();
  selection.warnings = {"one", "two"};
  const std::string json = to_json(selection);
  EXPECT_THAT(json, testing::HasSubstr(R"("model": "\u00e9\n\ufffd",)"));
  EXPECT_THAT(json, testing::HasSubstr(R"("seconds": null,)"));
  EXPECT_THAT(json, testing::HasSubstr("\"warnings\": [\n    \"one\",\n    \"two\"\n  ],"));
  EXPECT_THAT(json, testing::EndsWith("\"levels\": []\n}\n"));
}

}  // namespace
}  // namespace graphopt::test
