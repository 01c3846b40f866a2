#include <graphopt/options.h>

#include "base/enum_names.h"

namespace graphopt {
namespace {

constexpr auto kPrecisions = std::to_array<EnumName<Precision>>({{"float32", Precision::Float32},
                                                                 {"tf32", Precision::TF32},
                                                                 {"float16", Precision::Float16},
                                                                 {"bfloat16", Precision::BFloat16},
                                                                 {"fp32", Precision::Float32},
                                                                 {"fp16", Precision::Float16},
                                                                 {"bf16", Precision::BFloat16}});

constexpr auto kReplays = std::to_array<EnumName<Replay>>({{"automatic", Replay::Automatic},
                                                           {"graph", Replay::Graph},
                                                           {"out-of-order", Replay::OutOfOrder},
                                                           {"in-order", Replay::InOrder}});

}  // namespace

std::string_view to_string(Precision precision) { return name_in(kPrecisions, precision); }
std::string_view to_string(Replay replay) { return name_in(kReplays, replay); }

Precision precision_named(std::string_view name) { return value_in(kPrecisions, name); }
Replay replay_named(std::string_view name) { return value_in(kReplays, name); }

}  // namespace graphopt
