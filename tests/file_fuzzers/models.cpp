#include <graphopt/error.h>

#include "common/graphs.h"
#include "common/small_network.h"
#include "file_fuzzers/exercise.h"
#include "file_fuzzers/target.h"
#include "fuzz/generator.h"
#include "ir/print.h"
#include "platform/library_call.h"
#include "platform/memory.h"

namespace graphopt::fuzz {
namespace {

constexpr uint64_t kGeneratedSeeds = 60;

void import_and_run(std::string_view bytes) {
  exercise(artifact::ModelFile::in_memory(bytes), tight_options());
}

std::vector<std::string> onnx_seeds() {
  std::vector<std::string> seeds = files_in("conformance/traps", ".onnx");
  for (uint64_t seed = 0; seed < kGeneratedSeeds; ++seed) {
    try {
      seeds.push_back(test::as_onnx(generate(seed, "cpu").graph));
    } catch (const Error&) {
      continue;  // ONNX cannot state every graph of ours.
    }
  }
  return seeds;
}

void parse_and_run(std::string_view text) {
  const SessionOptions options = tight_options();
  const ScopedMemoryLimit limit(options.limits.max_memory_bytes);
  const ir::Graph graph = library_call([&] { return test::parse_graph(text); });
  ir::print(graph);
  exercise(*library_call([&] { return test::compile(graph, options); }));
}

std::vector<std::string> text_seeds() {
  std::vector<std::string> seeds(kGeneratedSeeds);
  for (uint64_t seed = 0; seed < kGeneratedSeeds; ++seed)
    seeds[seed] = ir::print(generate(seed, "cpu").graph);
  const std::string examples = files_in("passes", ".txt").at(0);
  for (size_t begin = examples.find("##"), end = 0; begin != std::string::npos; begin = end) {
    end = examples.find("##", begin + 2);
    seeds.push_back(examples.substr(begin, end - begin) + "output %y\n");
  }
  return seeds;
}

}  // namespace

constexpr Target kImporter{"importer", import_and_run, onnx_seeds};
constexpr Target kTextIr{"text_ir", parse_and_run, text_seeds};

}  // namespace graphopt::fuzz
