#include <graphopt/options.h>
#include <graphopt/output_files.h>

#include <algorithm>

#include "common/expectations.h"
#include "platform/file.h"

namespace graphopt::test {
namespace {

using testing::ElementsAre;

// As the first release wrote it. Every later one must read this.
constexpr std::string_view kFormatOne = R"(# Options for graphopt: --options FILE, or SessionOptions::load().
format = 1

backend = "cpu"
precision = "bfloat16"
threads = 3
replay = "in-order"
max_cached_plans = 5
forced_algorithm = "direct"
forbidden_algorithms = [
  "fft",
]
passes = [
  "ConvBNFusion",
]

[free_dimensions]
"batch \"size\"\u000a" = 4

# These hold for this processor and number of threads alone.
[tuning]
processor = "Some processor"
threads = 3
kernels = [
  {algorithm = "lowering", layout = "nhwc", block_scale = 0.5, microseconds = 12.25, problem = "Conv 1"},
]
)";

class OptionsFile : public TestWithFolder {
 protected:
  SessionOptions read(std::string_view contents, SessionOptions options = {}) const {
    write_file(path("options.toml"), {contents});
    return options.load(path("options.toml"));
  }

  std::string written(const SessionOptions& options) const {
    options.save(path("saved.toml"));
    return InputFile(path("saved.toml")).head(1 << 20);
  }

  void expect_refusal(const std::string& contents, const std::string& cause) const {
    EXPECT_THAT([&] { read(contents); }, fails_with(ErrorCode::InvalidArgument, cause)) << contents;
  }
};

TEST_F(OptionsFile, FormatOneOpensWhole) {
  const SessionOptions options = read(kFormatOne);
  EXPECT_EQ(options.precision, Precision::BFloat16);
  EXPECT_EQ(options.threads, 3);
  EXPECT_THAT(options.passes.names(), ElementsAre("ConvBNFusion"));
  EXPECT_EQ(options.free_dimensions.at("batch \"size\"\n"), 4);
  EXPECT_EQ(options.tuned.choices.at(0).block_scale, 0.5);
  EXPECT_EQ(written(options), kFormatOne);
}

TEST_F(OptionsFile, SurvivesAnEditor) {
  std::string edited = "\xef\xbb\xbf";
  for (const char c : kFormatOne) edited += c == '\n' ? std::string(" # a remark\r\n") : std::string(1, c);
  edited.resize(edited.size() - 2);
  EXPECT_EQ(written(read(edited)), kFormatOne);
}

TEST_F(OptionsFile, NamesTakeAnyLetterCase) {
  const SessionOptions options = read(
      "FORMAT = 1\nBackend = 'OpenCL:1'\nPasses = 'NONE'\nEnable = ['convbnfusion']\nMax-Cached-Plans = 2\n"
      "precision = 'FP16'\nForced_Algorithm = 'FFT'\n[Free_Dimensions]\nN = 1\nn = 2");
  EXPECT_EQ(options.backend, "opencl:1");
  EXPECT_THAT(options.passes.names(), ElementsAre("ConvBNFusion"));
  EXPECT_EQ(options.max_cached_plans, 2);
  EXPECT_EQ(options.precision, Precision::Float16);
  EXPECT_EQ(options.forced_algorithm, "fft");
  EXPECT_EQ(options.free_dimensions.size(), 2) << "a model's own names keep their case";
}

TEST_F(OptionsFile, HoldsFrames) {
  const std::string frames = "format = 1\n[[frames]]\npixels = 'NV12'\nheight = 720\nwidth = 1280\n";
  const SessionOptions options =
      read(written(read(frames + "resize = 'Letterbox'\nmean = [1, 2.5, 3]\nborder = 0")));
  const auto& [format, image, name] = options.frames.at(0);
  EXPECT_EQ(format.byte_size(), 1280 * 1080);
  EXPECT_EQ(image.resize, ResizeMode::Letterbox);
  EXPECT_THAT(image.mean, ElementsAre(1, 2.5, 3));
  EXPECT_EQ(image.scale, ImageOptions().scale);
  EXPECT_EQ(image.border, 0);
  expect_refusal(frames + "pitch = 1000", "line 2: the pitch is 1000");
  expect_refusal(frames + "mean = [1, 2]", R"(line 6: "mean" must be one number or three)");
}

TEST_F(OptionsFile, WhatItDoesNotSayStays) {
  const SessionOptions options = read("format = 1\ndisable = 'ConvBNFusion'", {.threads = 7});
  EXPECT_EQ(options.threads, 7);
  EXPECT_EQ(options.passes.names().size(), PassSet::defaults().names().size() - 1);
}

TEST_F(OptionsFile, DisableComesLastWhereverItStands) {
  EXPECT_FALSE(
      read("format = 1\ndisable = ['ConvBNFusion']\npasses = 'default'").passes.contains("ConvBNFusion"));
}

TEST_F(OptionsFile, AFaultIsNamedWithItsLine) {
  const std::string head = "# Mine\r\nformat = 1\r\n";
  expect_refusal(head + "treads = 2", R"(line 3: unknown key "treads"; did you mean "threads"?)");
  expect_refusal(head + "[tunning]\nthreads = 1", R"(line 3: unknown key "tunning")");
  expect_refusal(head + "[tuning]\nprocesor = ''", R"(line 4: unknown key "procesor" in "tuning")");
  expect_refusal(head + "[tuning]\nthreads = 1", R"(line 3: "tuning" lacks "processor")");
  expect_refusal(head + "threads = 1\nThreads = 2", R"(line 4: "Threads" was given in line 3)");
  expect_refusal(head + "threads = 1\nthreads = 2", "line 4");
  expect_refusal(head + "threads = -1", R"(line 3: "threads" must be a whole number)");
  expect_refusal(head + "threads = '2'", R"(line 3: "threads" must be a whole number)");
  expect_refusal(head + "passes = [\n'ConvBNFusion',\n'Magic']", R"(line 5: unknown pass "Magic")");
  expect_refusal(head + "passes = 'fast'", R"(line 3: unknown preset "fast")");
  expect_refusal(head + "backend = cpu", R"(line 3: "backend = cpu" is not TOML)");
  expect_refusal(head + "backend = 'tpu'", R"(line 3: "backend" must be one of)");
}

TEST_F(OptionsFile, NeedsAFormatThatItKnows) {
  expect_refusal("", "no format version");
  expect_refusal("novelty = 1\nformat = 99", "line 2: the format 99 is from a later release");
}

TEST_F(OptionsFile, RefusesWhatIsPastItsLimits) {
  expect_refusal(std::string((1 << 20) + 1, '#'), "more than 1048576 bytes");
  expect_refusal("a = " + std::string(100'000, '['), "nests deeper");
  expect_refusal(std::string("\xff\xfe"
                             "f\0o\0",
                             6),
                 "save it as UTF-8");
}

TEST_F(OptionsFile, TakesAnyLetterInACommentAndNothingElse) {
  const auto with_comment = [](const std::string& comment) {
    return "#\r\n# " + comment + " \n#\nformat = 1\nthreads = 2";
  };
  EXPECT_EQ(read(with_comment("\t\u0080\u00e9\u0800\ud7ff\ue000\U00010000\U0010ffff")).threads, 2);
  for (const char* bytes :
       {"\xe9", "\x80", "\xc1\xbf", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"})
    expect_refusal(with_comment(bytes),
                   "line 2: it has an unprintable character or another encoding; save it as UTF-8");
  expect_refusal(with_comment("\f"), "line 2: it has an unprintable character");
  expect_refusal(with_comment("\r"), "is not TOML");
  expect_refusal("# \xe2\x82", "another encoding");
  expect_refusal("format = 1\nbackend = 'caf\xe9'",
                 "line 2: it has an unprintable character or another encoding");
}

TEST_F(OptionsFile, AnErrorChangesNothing) {
  write_file(path("options.toml"), {"format = 1\nthreads = 5\npasses = 'fast'"});
  SessionOptions options;
  EXPECT_THROW(options.load(path("options.toml")), Error);
  EXPECT_EQ(options.threads, 0);
}

TEST_F(OptionsFile, EveryCutIsReadOrRefused) {
  size_t refused = 0;
  for (size_t length = 0; length < kFormatOne.size(); ++length) {
    try {
      read(kFormatOne.substr(0, length));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::InvalidArgument) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, kFormatOne.size() / 2);
}

TEST_F(OptionsFile, AnUpdateReplacesWholeValuesAndKeepsTheRest) {
  const std::string head = "# Mine\r\nformat = 1\r\n";
  const std::string tail = "# Stays\r\n[free_dimensions]\r\n'n # ]' = 2\r\n";
  SessionOptions options = read(head + "forbidden_algorithms = [ # ]\r\n  'fft',\r\n]\r\n" + tail);
  options.forbidden_algorithms.clear();
  options.threads = 2;
  update_options_file(path("options.toml"), options);
  EXPECT_EQ(read_file(path("options.toml")), head + "threads = 2\n" + tail);
}

TEST_F(OptionsFile, IsNotWrittenWithANameThatTomlCannotHold) {
  EXPECT_THAT([&] { written({.free_dimensions = {{"caf\xe9", 1}}}); },
              fails_with(ErrorCode::InvalidArgument, "cannot be written as TOML"));
}

TEST(Presets, EachHoldsTheNextSmallerOne) {
  for (const auto& [more, fewer] :
       {std::pair("default", "quick"), std::pair("quick", "minimal"), std::pair("minimal", "none"),
        std::pair("all", "extended"), std::pair("extended", "basic")}) {
    const std::vector<std::string> larger = PassSet::preset(more).names();
    const std::vector<std::string> smaller = PassSet::preset(fewer).names();
    EXPECT_THAT(smaller, testing::IsSubsetOf(larger));
    EXPECT_LT(smaller.size(), larger.size());
  }
}

}  // namespace
}  // namespace graphopt::test
