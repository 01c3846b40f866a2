#include "options/table.h"

#include <set>
#include <sstream>

#include "common/expectations.h"
#include "common/generated.h"
#include "ir/type.h"
#include "options/file.h"
#include "options/option.h"
#include "platform/file.h"

namespace graphopt::test {
namespace {

using options::all_options;
using options::Option;
using testing::ElementsAre;

TEST(OptionTable, IsInTheManual) {
  std::string table = "\n| Name | Flag | Default | In files | Meaning |\n|---|---|---|---|---|\n";
  const auto as_code = [](std::string_view cell) {
    const auto escaped = [](char c) { return c == '|' ? "\\|" : std::string(1, c); };
    return cell.empty() ? "" : "`" + join(cell, "", escaped) + "`";
  };
  for (const Option& option : all_options()) {
    table += text("| `{}` | {} | {} | {} | {} |\n", option.field.name, as_code(option.flag),
                  as_code(option.spelled({})),
                  option.has(options::InFile)  ? "yes"
                  : option.has(options::InKey) ? "compiled only"
                                               : "",
                  option.help);
  }
  expect_generated("docs/options.md", table + "\n");
}

TEST(OptionTable, IsInPythonsStub) {
  constexpr std::string_view kTypes[] = {
      "", "bool", "int", "float", "str", "Sequence[Any]", "Mapping[str, Any]"};
  std::string attributes;
  for (const Option& option : all_options()) {
    const std::string_view type = kTypes[option.field.write({}).data.index()];
    if (type.empty() || option.field.name == "passes") continue;
    attributes += text("    {}: {}{}\n", option.field.name, type,
                       option.flag.ends_with(" DIR") ? " | PathLike[str]" : "");
  }
  expect_generated("src/python/graphopt/_core.pyi", attributes);
}

TEST(OptionTable, HasARowForEachMemberThatCanBeSpelled) {
  std::set<std::string> known{"tune_progress", "dump",   "opencl_context", "pool",
                              "initializers",  "limits", "tuned"};
  for (const Option& option : all_options()) known.insert(option.field.name);
  std::istringstream header(read_file(GRAPHOPT_SOURCE_DIR "/include/graphopt/options.h"));
  size_t members = 0;
  bool is_inside = false;
  for (std::string line; std::getline(header, line);) {
    is_inside = line == "struct SessionOptions {" || line == "struct Limits {" || (is_inside && line != "};");
    if (!is_inside || !line.ends_with(';') || line.starts_with("  //") || line.starts_with("  GRAPHOPT_API"))
      continue;
    line.resize(std::min(line.find(" = "), line.size() - 1));
    EXPECT_TRUE(known.contains(line.substr(line.rfind(' ') + 1))) << line;
    ++members;
  }
  EXPECT_GT(members, all_options().size());
}

TEST(OptionTable, KnowsEveryLayout) {
  EXPECT_EQ(join(options::layout_names(), ","), join(ir::kLayouts, ","));
}

/// Another value than the default.
std::string other_value(const Option& option) {
  const std::map<std::string, std::string> special{
      {"backend", "cuda:1"},
      {"precision", "fp16"},
      {"replay", "graph"},
      {"forced_algorithm", "fft"},
      {"forbidden_algorithms", "direct"},
      {"passes", "quick"},
      {"enable", "GeluApproximation"},
      {"disable", "ConvBNFusion,"},
      {"free_dimensions", "a=b=3"},
      {"frames", "{pixels = 'nv12', height = 2, width = 4, antialias = false}"},
      {"tuning",
       "{processor = 'p', threads = 0, kernels = [{algorithm = 'a', layout = 'nhwc', microseconds = 1, "
       "problem = 'x'}]}"}};
  if (special.contains(option.field.name)) return special.at(option.field.name);
  const std::string usual = option.spelled({});
  return usual == "true" ? "false" : usual == "false" ? "true" : "1";
}

TEST(OptionTable, EachRowReachesWhatItsTraitsSay) {
  for (const Option& option : all_options()) {
    const std::string& name = option.field.name;
    SCOPED_TRACE(name);
    SessionOptions changed;
    parse_option(changed, name, other_value(option));
    const bool edits_passes = option.spelled(changed).empty();
    EXPECT_EQ(options::compile_key(changed) != options::compile_key({}),
              option.has(options::InKey) || edits_passes);
    if (edits_passes) continue;
    EXPECT_FALSE(option.is_default(changed));

    SessionOptions copy;
    set_option(copy, name, get_option(changed, name));
    EXPECT_EQ(option.spelled(copy), option.spelled(changed));
    set_option(copy, name, get_option({}, name));
    EXPECT_TRUE(option.is_default(copy));

    options::read_toml(options::to_toml(changed), copy);
    EXPECT_EQ(option.spelled(copy) == option.spelled(changed), option.has(options::InFile));
  }
}

TEST(OptionsByName, TextAddsToAListAndAnErrorChangesNothing) {
  SessionOptions options{.extra_outputs = {"a"}};
  parse_option(options, "extra_outputs", "b,c");
  EXPECT_THAT(options.extra_outputs, ElementsAre("a", "b,c"));
  EXPECT_THAT([&] { parse_option(options, "disable", "ConvBNFusion,Magic"); },
              fails_with(ErrorCode::InvalidArgument, "Magic"));
  EXPECT_TRUE(options.passes.contains("ConvBNFusion"));
  EXPECT_THAT([&] { set_option(options, "tune", {int64_t{1}}); },
              fails_with(ErrorCode::InvalidArgument, "true or false"));
  EXPECT_THAT([&] { parse_option(options, "priority", "3000000000"); },
              fails_with(ErrorCode::InvalidArgument, "to 2147483647"));
  EXPECT_THAT([&] { get_option(options, "magic"); },
              fails_with(ErrorCode::InvalidArgument, "unknown option"));
}

TEST(CompileKey, TellsInitializersApart) {
  const auto key_with = [](float value) {
    return options::compile_key({.initializers = {{"w", Tensor::view(&value, {1})}}});
  };
  EXPECT_EQ(key_with(1), key_with(1));
  EXPECT_NE(key_with(1), key_with(2));
}

TEST(Inherit, TakesWhatIsUnsetUnlessItDefeatsWhatIsSet) {
  const SessionOptions stored{.backend = "opencl",
                              .threads = 1,
                              .forced_algorithm = "fft",
                              .max_cached_plans = 20,
                              .replay = Replay::InOrder,
                              .extra_outputs = {"t"}};
  EXPECT_EQ(options::to_toml(options::inherit({}, stored)), options::to_toml(stored));
  const SessionOptions merged =
      options::inherit({.backend = "cpu", .forbidden_algorithms = {"FFT"}, .max_cached_plans = 2}, stored);
  EXPECT_EQ(merged.backend, "cpu");
  EXPECT_EQ(merged.replay, Replay::Automatic);
  EXPECT_EQ(merged.forced_algorithm, "");
  EXPECT_EQ(merged.max_cached_plans, 2);
  EXPECT_THAT(merged.extra_outputs, ElementsAre("t"));
}

}  // namespace
}  // namespace graphopt::test
