#include "kernels_cases.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/quantization/block_weights.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

std::string input(const Shape& shape, std::string_view type = "float32") {
  return text("?{}{}", type, shape);
}
std::string list(const Shape& values) { return ir::tensor_literal(make_list(values)); }

std::string input_or_constant(ShapeDice& dice, const Shape& shape) {
  return dice.chance(3) ? input(shape) : text("float32{}{{...}}", shape);
}

std::string epilogue(ShapeDice& dice, const Shape& result) {
  if (dice.chance(3)) return "";
  return text(
      " -> {}({}, _) -> {}", dice.one_of({"Add", "Sub", "Mul"}),
      input(dice.chance(2) ? result : dice.within(result)),
      dice.one_of({"LeakyRelu(_)", "QuickGelu(_) {alpha=1}", "Clip(_, float32[]{-1}, float32[]{6})"}));
}

Shape result_of(const std::string& call) { return Batch({call}).graph.outputs()[0].value->type().shape(); }

/// The attributes of a window over `image`, which is enlarged until it fits.
std::string window_over(ShapeDice& dice, Shape& image, const Shape& kernel) {
  const Shape dilations = dice.list_of(kernel.size(), 1, dice.chance(3) ? 2 : 1);
  Shape pads(2 * kernel.size());
  for (size_t i = 0; i < pads.size(); ++i) pads[i] = dice.between(0, kernel[i % kernel.size()] - 1);
  for (size_t i = 0; i < kernel.size(); ++i) image[i + 2] += (kernel[i] - 1) * dilations[i];
  return text("kernel_shape={}, strides={}, dilations={}, pads={}", kernel,
              dice.list_of(kernel.size(), 1, dice.between(1, 2)), dilations, pads);
}

Tensor tensor_for(const std::string& notation, Random& random) {
  const bool is_given = notation.ends_with('}');
  const ir::Graph graph = parse_graph(text("{}{} output %t", is_given ? "%t = " : "input %t: ", notation));
  const ir::Value& value = *graph.outputs()[0].value;
  return is_given ? value.constant()->tensor()
                  : random_tensor(value.type().element(), value.type().shape(), random);
}

}  // namespace

Batch::Batch(const Calls& calls) {
  Random random(5);
  std::string declarations;
  std::string statements;
  size_t results = 0;
  for (std::string call : calls) {
    for (size_t mark = call.find('?'); mark != std::string::npos; mark = call.find('?')) {
      size_t end = call.find(']', mark) + 1;
      if (call[end] == '{') end = call.find('}', end) + 1;
      const auto& [name, tensor] = inputs.emplace_back(
          text("x{}", inputs.size()), tensor_for(call.substr(mark + 1, end - mark - 1), random));
      declarations += text("input %{}: {}\n", name, ir::Type::of(tensor));
      call.replace(mark, end - mark, "%" + name);
    }
    const bool is_counted = std::isdigit(call[0]) != 0;
    std::vector<std::string> names(is_counted ? std::stoul(call) : 1);
    for (std::string& name : names) name = text("%y{}", results++);
    statements += text("{} = {}\noutput {}\n", join(names, ", "),
                       call.substr(is_counted ? call.find(':') + 1 : 0), join(names, "\noutput "));
  }
  graph = parse_graph(declarations + statements);
}

ShapeDice::ShapeDice(uint32_t stream) : Dice(1000 * GTEST_FLAG_GET(random_seed) + stream) {}

Shape ShapeDice::image(size_t rank) {
  Shape shape = list_of(rank, 2, rank > 4 ? 3 : 7);
  shape[0] = between(1, 2);
  shape[1] = one_of({1, 3, 9, 4, 8, 12});
  return shape;
}

Shape ShapeDice::within(Shape shape) {
  if (chance(3)) shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape)));
  for (int64_t& size : shape) size = chance(3) ? 1 : size;
  return shape;
}

Calls data_movements(ShapeDice& dice) {
  const auto data = [&] {
    return input(dice.image(), dice.one_of({"float32", "float32", "float32", "int8", "float16", "int64"}));
  };
  return {
      text("Transpose({}) {{perm={}}}", input({2, 9, 5, 7}),
           dice.one_of<Shape>({{0, 2, 3, 1}, {0, 3, 2, 1}, {2, 0, 3, 1}})),
      text("Transpose({})", input({37, 2, 35}, dice.one_of({"float32", "uint8"}))),
      text("Transpose({}) {{perm=[2,1,0,3]}}", data()),
      text("Slice({}, {}, int64[2]{{9,-9}}, int64[2]{{2,3}}, int64[2]{{2,-1}})", data(),
           list(dice.list_of(2, 0, 1))),
      text("Slice({}, int64[1]{{4}}, int64[1]{{8}}, int64[1]{{1}})", input({dice.between(1, 2), 12, 3, 2})),
      text("Gather({}, int64[2,2]{{1,0,-1,1}}) {{axis={}}}", data(), dice.between(2, 3)),
      text("Gather({}, int32[]{{-1}}) {{axis={}}}", data(), dice.between(0, 3)),
      text("Gather({}, ?int64[3,1]{{0,-2,1}}) {{axis={}}}", data(), dice.between(2, 3)),
      text("Gather(float32[9,8]{{...}}, ?int32[2,3])"),
      text("GatherElements({}, ?int64[1,2,3,2]{{0,-1,1,1,-2,0,1,0,0,-1,1,0}}) {{axis={}}}",
           input({2, 4, 3, 5}, dice.one_of({"float32", "bool"})), dice.between(-4, 3)),
      "GatherND(?float32[3,2,8], ?int64[2,2,2]{0,1,-1,-2,2,0,1,1})",
      "GatherND(?bool[2,5], ?int64[2,1,1,3,2]{0,0,0,1,0,4,1,0,1,1,1,4})",
      "GatherND(?float32[2,4,3,2], ?int64[2,3,1]{3,0,-1,1,1,2}) {batch_dims=1}",
      text("Pad({}, {}, float32[]{{-inf}})", input(dice.image()), list({0, 1, 2, -1, 0, 0, 1, 3})),
      text("Pad({}, {}, int16[]{{-3}})", input({3, 5}, "int16"), list(dice.list_of(4, -1, 2))),
      text(R"(Pad({}, {}) {{mode="{}"}})", data(), list({0, 0, 2, 1, 0, 0, 3, 4}),
           dice.one_of({"reflect", "edge", "wrap"})),
      text("Expand({}, {})", input(dice.within({2, 8, 3, 5})), list({2, 8, 3, 5})),
      text("Tile({}, {})", data(), list(dice.list_of(4, 1, 3))),
      text("Resize({}, none, float32[4]{{1,1,2,2}})", input(dice.image())),
      text("Resize({}, none, float32[4]{{1,1,0.7,2.3}})", data()),
  };
}

Calls joins_and_splits(ShapeDice& dice) {
  Calls calls;
  for (const size_t axis : {1, 1, 3}) {
    Shape shape = dice.image();
    Shape sizes = dice.list_of(3, 1, 3);
    const int64_t unit = dice.one_of({1, 4, 8});
    std::vector<std::string> parts;
    int64_t total = 0;
    for (int64_t& size : sizes) {
      total += shape[axis] = size *= unit;
      parts.push_back(input_or_constant(dice, shape));
    }
    parts.back() = input(shape);
    calls.push_back(text("Concat({}) {{axis={}}}", join(parts, ", "), axis));
    shape[axis] = total;
    calls.push_back(text("3:Split({}, {}) {{axis={}}}", input(shape), list(sizes), axis));
  }
  calls.emplace_back("Concat(?bool[2,3], ?bool[2,0], ?bool[2,1]) {axis=1}");
  calls.emplace_back("Concat(?float32[1,4,3], ?float32[1,8,3]) {axis=1}");
  calls.emplace_back("2:Split(?float32[1,16,3]) {axis=1, num_outputs=2}");
  calls.push_back(text("Concat({}) {{axis=1}}", join(std::vector(35, input({2, 1}, "float64")), ", ")));
  return calls;
}

Calls broadcasts(ShapeDice& dice) {
  Calls calls;
  for (const char* op : {"Add", "Sub", "Mul", "Min", "Max", "PRelu"}) {
    const Shape shape = dice.image(dice.between(3, 5));
    calls.push_back(text("{}({}, {}){}", op, input(shape), input_or_constant(dice, dice.within(shape)),
                         epilogue(dice, shape)));
  }
  const Shape shape = dice.image();
  calls.push_back(
      text("Where({}, {}, {})", input(dice.within(shape), "bool"), input(dice.within(shape)), input(shape)));
  calls.push_back(text("BatchNormalization({0}, {1}, {1}, {1}, {1}) {{epsilon=1.5}} -> Relu(_)", input(shape),
                       input_or_constant(dice, {shape[1]})));
  calls.emplace_back("Neg(?float32[3,1]) -> Mul(_, ?float32[2,1,4])");
  return calls;
}

Calls windows(ShapeDice& dice) {
  Calls calls;
  for (const size_t rank : {3, 4, 4, 5}) {
    for (const std::string_view op : {"MaxPool", "AveragePool"}) {
      Shape image = dice.image(rank);
      const std::string window = window_over(dice, image, dice.list_of(rank - 2, 1, 3));
      calls.push_back(text("{}({}) {{{}, ceil_mode={}{}}}", op, input(image), window, dice.between(0, 1),
                           op == "MaxPool" ? "" : text(", count_include_pad={}", dice.between(0, 1))));
    }
  }
  calls.push_back(
      text("LRN({}) {{size={}, alpha=0.7, beta=0.6, bias=2}}", input(dice.image()), dice.between(2, 7)));
  return calls;
}

Calls interpolations(ShapeDice& dice) {
  Calls calls;
  for (const char* mode : {"linear", "linear", "cubic"}) {
    const Shape image = dice.image();
    calls.push_back(text(
        R"(Resize({}, none, none, {}) {{mode="{}", coordinate_transformation_mode="{}", antialias={}}})",
        input(image), list({image[0], dice.chance(4) ? 4 : image[1], dice.between(1, 9), dice.between(2, 9)}),
        mode, dice.one_of({"half_pixel", "align_corners", "asymmetric"}), dice.between(0, 1)));
  }
  return calls;
}

Calls reductions(ShapeDice& dice) {
  Calls calls;
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax"}) {
    calls.push_back(text("{}({}, {}) {{keepdims={}}}", op, input(dice.image()),
                         list(dice.one_of<Shape>({{1}, {3}, {0, 2}, {1, 3}, {2, -1}})), dice.between(0, 1)));
  }
  calls.push_back(text("GlobalAveragePool({})", input({1, dice.one_of({12, 19}), 11, 13})));
  calls.push_back(text("GlobalMaxPool({})", input(dice.image(3))));
  // These two are folded in pieces.
  calls.emplace_back("ReduceMean(?float32[4201,1,9], int64[1]{0})");
  calls.emplace_back("ReduceMax(?int16[3,11003])");
  calls.push_back(text("{}(?{}[5,37], int64[1]{{1}})", dice.one_of({"ReduceSum", "ReduceProd", "ReduceMin"}),
                       dice.one_of({"int8", "uint32", "int64"})));
  for (const char* op : {"ReduceMin", "ReduceMax"})
    calls.push_back(text("{}(?bool[3,3]{{0,0,0,1,1,1,0,1,0}}, int64[1]{{1}})", op));
  calls.emplace_back("ReduceSum(?bool[2,600])");
  // Small integers tie.
  for (const int last : {0, 1}) {
    calls.push_back(text("{}(?int32[3,41,35]) {{axis={}, select_last_index={}}}",
                         dice.one_of({"ArgMax", "ArgMin"}), dice.between(1, 2), last));
  }
  calls.push_back(text("ArgMax({}) {{axis=1, keepdims=0}}", input(dice.image())));
  return calls;
}

Calls normalizations(ShapeDice& dice) {
  const Shape shape = dice.image();
  const int64_t axis = dice.between(1, 3);
  const Shape row(shape.begin() + axis, shape.end());
  return {text("Softmax({}) {{axis={}}}", input(dice.image()), dice.between(0, 3)),
          text("Softmax({}) {{axis=1}}", input({2, dice.between(16, 40), 3, 3})),
          text("LogSoftmax({})", input({3, dice.between(260, 300)})),
          text("3:LayerNormalization({}, {}, {}) {{axis={}}}", input(shape), input_or_constant(dice, row),
               input_or_constant(dice, dice.within(row)), axis),
          "LayerNormalization(?float32[3,1,259], float32[259]{...}) {epsilon=0.1}"};
}

Calls convolutions(ShapeDice& dice) {
  struct Form {
    int64_t groups;
    int64_t channels;  // These two in a group.
    int64_t filters;
    size_t rank;
    int64_t widest_kernel;
  };
  constexpr Form kForms[] = {{1, 8, 12, 4, 3}, {8, 1, 1, 4, 3}, {2, 5, 9, 4, 2},  {1, 20, 36, 4, 1},
                             {2, 72, 3, 3, 2}, {3, 1, 2, 5, 2}, {1, 3, 67, 3, 5}, {1, 4, 8, 5, 2},
                             {5, 1, 1, 3, 5},  {3, 2, 4, 4, 3}};
  Calls calls;
  for (const Form& form : kForms) {
    Shape image = dice.image(form.rank);
    image[1] = form.groups * form.channels;
    image.back() += 4;
    Shape weights = dice.list_of(form.rank - 2, std::min<int64_t>(2, form.widest_kernel), form.widest_kernel);
    const std::string window = window_over(dice, image, weights);
    weights.insert(weights.begin(), {form.groups * form.filters, form.channels});
    const std::string call =
        text("Conv({}, {}, {}) {{group={}, {}}}", input(image), input_or_constant(dice, weights),
             dice.chance(4) ? "none" : input_or_constant(dice, {weights[0]}), form.groups, window);
    calls.push_back(call + epilogue(dice, result_of(call)));
  }
  return calls;
}

Calls matmuls(ShapeDice& dice) {
  const auto size = [&] { return dice.one_of({9, 12, 20, 35}); };
  const auto gemm = [&](int64_t rows, int64_t depth, int64_t columns) {
    const int64_t transpose_a = dice.between(0, 1);
    const int64_t transpose_b = dice.between(0, 1);
    return text("Gemm({}, {}, {}) {{transA={}, transB={}, alpha=0.5, beta=-2}}",
                input(transpose_a == 1 ? Shape{depth, rows} : Shape{rows, depth}),
                input_or_constant(dice, transpose_b == 1 ? Shape{columns, depth} : Shape{depth, columns}),
                input_or_constant(dice, dice.within({rows, columns})), transpose_a, transpose_b);
  };
  const auto matmul = [&](const Shape& left, const Shape& right) {
    return text("MatMul({}, {})", input(left), input_or_constant(dice, right));
  };
  const int64_t depth = size();
  Calls calls{matmul({2, 1, 3, size(), depth}, {2, 3, depth, size()}),
              gemm(1, 131, size()),
              gemm(68, size(), size()),
              matmul({depth}, {3, depth, size()}),
              matmul({2, size(), 70}, {70}),
              matmul({3, size(), depth}, {depth, size()}),
              matmul({depth}, {depth})};
  for (std::string& call : calls) call += epilogue(dice, result_of(call));
  return calls;
}

Calls block_weights(ShapeDice& dice) {
  const auto bytes = [&](const Shape& shape) {
    return ir::tensor_literal(
        make_tensor(ElementType::UInt8, shape, dice.list_of(ops::size_of(shape), 0, 255)));
  };
  Calls calls;
  const auto add = [&](std::string_view op, const std::string& first, ops::BlockFormat format, int64_t rows) {
    const std::string reals = text("float32[{},{}]{{...}}", rows, format.blocks());
    const std::array<std::string, 3> zeros{"none", reals, bytes({rows, format.bytes_for(format.blocks())})};
    calls.push_back(text("{}({}, {}, {}, {}) {{bits={}, block_size={}, K={}}}", op, first,
                         bytes({rows, format.row_bytes()}), reals, zeros[calls.size() % 3], format.bits,
                         format.block_size, format.depth));
  };
  add("MatMulNBits", input({131}), {4, 32, 131}, 20);
  add("MatMulNBits", input({2, 1, 40}), {8, 16, 40}, 12);
  add("MatMulNBits", input({3, 11, 101}), {4, 16, 101}, 35);
  add("MatMulNBits", input({12, 64}), {2, 48, 64}, 1);
  for (std::string& call : calls) call += epilogue(dice, result_of(call));
  add("GatherNBits", "?int64[2,2]{0,6,-1,3}", {4, 16, 37}, 7);
  add("GatherNBits", "?int32[]{2}", {2, 16, 90}, 3);
  return calls;
}

}  // namespace graphopt::test
