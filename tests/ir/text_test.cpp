#include "common/expectations.h"
#include "common/graphs.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "tensor/elements.h"

namespace graphopt::ir {
namespace {

using test::parse_graph;

std::string bare_text(const Graph& graph) { return print(graph, {.show_types = false}); }

TEST(TextForm, KeepsBodiesContainersAndStrings) {
  const std::string printed = bare_text(parse_graph(R"(
      input %c: bool[]  input %s: sequence(string)  input %o: optional(sequence(int64))
      %y = If(%c, %s) graph { input %t: sequence(string)  output %t }
                      graph { input %t: sequence(string)  %u = SequenceInsert(%t, string[1]{"a b"})  output %u }
      output %y)"));
  EXPECT_THAT(printed, testing::HasSubstr(R"(SequenceInsert(%t, string[1]{"a b"}))"));
  EXPECT_THAT(printed, testing::HasSubstr("optional(sequence(int64))"));
  EXPECT_EQ(bare_text(parse_graph(printed)), printed);
}

TEST(TextForm, PrintsWhatItRead) {
  for (const char* source : {
           R"(input %x: float32[N,?,"batch size","3d"]
input %any: int8[*]
input %flag: bool[]
output %x
output again = %x
output "" = %any
)",
           R"(input %x: float32[4]
%half = float32[]{0.5}
%/block.0/y = Clip(%x, none, %half)
%0, %1 = Split(%/block.0/y, int64[2]{1,3})
%z = LeakyRelu(%1) {alpha=1e-07}
output %z
output %half
)",
           R"(input %x: float32[1,16,4,4]
input %skip: float32[1,16,4,4]
%a@nhwc = Reorder(%x)
%b@nChw8c = Reorder(%a)
%c@nChw16c = Conv(%b, float32[16,16,3,3]{...}) {auto_pad="SAME_UPPER"} -> Sub(%skip, _) -> Elu(_) {alpha=2}
%y = Reorder(%c)
output %y
)",
           R"(%a = ConstantOfShape(int64[2]{2,0}) {value=uint8[1]{255}}
%b = Cast(%a) {to="bfloat16"}
%c = Transpose(%b) {perm=[1,0]}
output %c
)"}) {
    EXPECT_EQ(bare_text(parse_graph(source)), source);
    EXPECT_EQ(bare_text(parse_graph(print(parse_graph(source)))), source);
  }
}

TEST(TextForm, KeepsAnyName) {
  for (const std::string& name : std::vector<std::string>{"a b",
                                                          "say \"hi\"",
                                                          "back\\slash",
                                                          "two\nlines\t",
                                                          "# no comment",
                                                          "%",
                                                          "_",
                                                          "none",
                                                          "größe",
                                                          "\xff\xc3",
                                                          "\u200b\U000e0001",
                                                          {'a', '\0', 'b'}}) {
    Graph graph;
    graph.add_output(name, graph.add_input(name, {ElementType::Float32, Dims{Dim::symbol(name)}}));
    const Graph again = parse_graph(print(graph));
    EXPECT_EQ(again.inputs()[0]->name, name);
    EXPECT_EQ(again.inputs()[0]->dims()[0].name(), name);
    EXPECT_EQ(again.outputs()[0].name, name);
  }
}

TEST(TextForm, KeepsEveryBitOfAConstant) {
  const std::vector<double> reals{0.1, -0.0, 1.0 / 3, 1e-40, 6e-8, 3e38, INFINITY, -INFINITY};
  for (const Tensor& tensor :
       {make_tensor(ElementType::Float32, {8}, reals), make_tensor(ElementType::Float64, {2, 4}, reals),
        make_tensor(ElementType::Float16, {8}, reals), make_tensor(ElementType::BFloat16, {8}, reals),
        make_list({INT64_MIN, INT64_MAX}), make_tensor<uint64_t>(ElementType::UInt64, {}, {UINT64_MAX}),
        make_tensor<int64_t>(ElementType::Bool, {2}, {1, 0}), Tensor(ElementType::Float32, {3, 0})}) {
    Graph graph;
    graph.add_output("c", graph.add_constant(tensor));
    EXPECT_TRUE(identical(parse_graph(print(graph)).outputs()[0].value->constant()->tensor(), tensor))
        << print(graph);
  }
}

TEST(TextForm, TellsValuesOfOneNameApart) {
  Graph graph = parse_graph("input %x: float32[N]  %a = Neg(%x)  %b = Sub(%x, %a)  output %b");
  graph.first()->output()->name = "x";
  EXPECT_EQ(print(graph), R"(input %x: float32[N]
%x.0 = Neg(%x)  # float32[N]
%b = Sub(%x, %x.0)  # float32[N]
output %b
)");
}

TEST(TextForm, AnErrorNamesItsLine) {
  for (const auto& [statement, cause] : std::vector<std::pair<std::string, std::string>>{
           {"%y = Relu(%z)", R"("z" is not defined)"},
           {"%x = Relu(%x)", R"("x" is defined twice)"},
           {"%y = Relu(%x", "expected \")\", but found the end"},
           {"%y Relu(%x)", R"(expected "=")"},
           {"%\"y = Relu(%x)", "expected a closing quote"},
           {R"(%"\xz" = Relu(%x))", "expected hexadecimal digits"},
           {"%y@nwhc = Relu(%x)", R"("nwhc" is no layout)"},
           {"input %y: float[2]", R"("float" is no supported type)"},
           {"%y = float32[3]{1,2}", "2 elements do not make a float32[3]"},
           {"%y = float32[N]{1}", "a constant cannot have the type float32[N]"},
           {"%y = int64[]{1.5}", R"("1.5" is not a number of the right kind)"},
           {"%y = Elu(%x) {alpha=[1]}", R"(the attribute "alpha" must be a number)"},
           {"%y = Relu(_)", "only an epilogue step can read _"},
           {"%y = Neg(%x) -> Relu(%x)", "an epilogue step must read _"},
           {"%y = Neg(%x) -> Flatten(_)", "Flatten is not elementwise"},
           {"%y = Add(%x, float32[3]{...})", R"(node "y" (Add) on float32[2], float32[3]: the shapes)"}}) {
    const std::string source = "input %x: float32[2]  # a comment\n\n" + statement;
    EXPECT_THAT([&] { parse_graph(source); }, fails_with(ErrorCode::InvalidModel, "line 3: " + cause));
  }
  EXPECT_THAT([] { parse("%w = float32[9]{...}", {}); }, fails_with(ErrorCode::InvalidModel, "left out"));
}

}  // namespace
}  // namespace graphopt::ir
