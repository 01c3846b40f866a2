#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(CastElimination, DropsACastToTheSameType) {
  expect_rewrite("CastElimination", R"(input %x: float32[N,4]  %y = Cast(%x) {to="float32"})",
                 "output y = %x");
  expect_untouched("CastElimination", R"(input %x: float32[N,4]  %y = Cast(%x) {to="float64"})");
  expect_untouched("CastElimination", R"(input %x: float8e5m2[4]  %y = Cast(%x) {to="float8e5m2"})",
                   "may saturate");
}

TEST(RemoveDuplicateCastTransformer, ReadsPastALosslessCast) {
  expect_rewrite("RemoveDuplicateCastTransformer",
                 R"(input %x: float32[N,4]  %a = Cast(%x) {to="float64"}  %y = Cast(%a) {to="float32"})",
                 "output y = %x");
  expect_rewrite("RemoveDuplicateCastTransformer",
                 R"(input %x: uint8[N,4]  %a = Cast(%x) {to="int16"}  %y = Cast(%a) {to="float32"})",
                 R"(%y = Cast(%x) {to="float32"})");
  expect_rewrite("RemoveDuplicateCastTransformer",
                 R"(input %x: bool[N,4]  %a = Cast(%x) {to="float16"}  %y = Cast(%a) {to="int64"})",
                 R"(%y = Cast(%x) {to="int64"})");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: float32[N,4]  %a = Cast(%x) {to="float16"}  %y = Cast(%a) {to="float32"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: float16[N,4]  %a = Cast(%x) {to="bfloat16"}  %y = Cast(%a) {to="float16"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: int32[N,4]  %a = Cast(%x) {to="float32"}  %y = Cast(%a) {to="int32"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: int8[N,4]  %a = Cast(%x) {to="uint64"}  %y = Cast(%a) {to="int8"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: float16[N,4]  %a = Cast(%x) {to="int64"}  %y = Cast(%a) {to="float16"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: uint8[N,4]  %a = Cast(%x) {to="bool"}  %y = Cast(%a) {to="uint8"})",
                   "may change a value");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: int16[N,4]  %a = Cast(%x) {to="float32"}  %y = Cast(%a) {to="int8"})",
                   "integers and floats");
  expect_untouched("RemoveDuplicateCastTransformer",
                   R"(input %x: float32[N,4]  %a = Cast(%x) {to="float64"}  %y = Cast(%a) {to="string"})",
                   "no plain number");
}

TEST(PropagateCastOps, CancelsAcrossMovement) {
  expect_rewrite("PropagateCastOps", R"(
    input %x: int8[N,4]  %a = Cast(%x) {to="float32"}  %t = Transpose(%a)  %m = Flatten(%t) {axis=0}
    %y = Cast(%m) {to="int8"})",
                 "%t = Transpose(%x)  %y = Flatten(%t) {axis=0}");
  expect_rewrite("PropagateCastOps", R"(
    input %z: int8[N,4]  input %x: int8[N,4]  %a = Cast(%x) {to="int32"}  %b = Cast(%z) {to="int32"}
    %m = Concat(%a, %b) {axis=1}  %y = Cast(%m) {to="int64"})",
                 R"(%m = Concat(%x, %z) {axis=1}  %y = Cast(%m) {to="int64"})");
  expect_untouched("PropagateCastOps", R"(
    input %x: float32[N,4]  %a = Cast(%x) {to="int8"}  %t = Transpose(%a)  %m = Flatten(%t) {axis=0}
    %y = Cast(%m) {to="float32"})",
                   "may change a value");
  expect_untouched("PropagateCastOps", R"(
    input %x: int8[N,4]  %a = Cast(%x) {to="int32"}  %m = Neg(%a)  %y = Cast(%m) {to="int8"})");
  expect_untouched("PropagateCastOps", R"(
    input %z: uint8[N,4]  input %x: int8[N,4]  %a = Cast(%x) {to="int32"}  %b = Cast(%z) {to="int32"}
    %m = Concat(%a, %b) {axis=1}  %y = Cast(%m) {to="int8"})",
                   "different types");
  expect_untouched("PropagateCastOps", R"(
    input %x: float16[N,4]  %a = Cast(%x) {to="float32"}  %t = Transpose(%a)  %m = Flatten(%t) {axis=0}
    %y = Cast(%m) {to="float16"})",
                   "put the Casts back");
}

}  // namespace
}  // namespace graphopt::test
