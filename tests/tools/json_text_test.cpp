#include "tools/json_text.h"

#include <gtest/gtest.h>

#include <limits>
#include <nlohmann/json.hpp>

namespace graphopt::test {
namespace {

using tools::JsonText;

TEST(JsonText, SpellsEachKindOfValue) {
  const std::vector<JsonText> values{
      {},       true, -3, std::numeric_limits<uint64_t>::max(), 2.0, std::numeric_limits<double>::quiet_NaN(),
      "é\n\xff"};
  EXPECT_EQ(JsonText::array(values).in_one_line(),
            R"([null,true,-3,18446744073709551615,2.0,null,"\u00e9\n\ufffd"])"
            "\n");
}

TEST(JsonText, IndentsTheStructureAndLeavesStringsAlone) {
  const std::vector<std::string> names{"a\",[b]:{", "\\", "", ",", "{}"};
  const JsonText json = JsonText::object({{"na\"me:s", JsonText::array(names)},
                                          {"none", JsonText::array(std::vector<int>())},
                                          {"inner", JsonText::object({{"empty", JsonText::object({})}})}});
  const auto parsed = nlohmann::ordered_json::parse(json.in_one_line());
  EXPECT_EQ(parsed.at("na\"me:s").get<std::vector<std::string>>(), names);
  EXPECT_EQ(json.indented(), parsed.dump(2) + '\n');
}

}  // namespace
}  // namespace graphopt::test
