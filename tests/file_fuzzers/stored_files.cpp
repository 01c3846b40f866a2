#include <graphopt/compile.h>

#include <filesystem>
#include <stdexcept>

#include "artifact/blob_file.h"
#include "common/graphs.h"
#include "common/small_network.h"
#include "file_fuzzers/exercise.h"
#include "file_fuzzers/target.h"
#include "platform/file.h"

// Digests stop nearly every change to these files. So bytes that do not begin as such a file does are taken
// for its index, and sealed with the right digests, to reach the code behind them.

namespace graphopt::fuzz {
namespace {

const std::string& model_path() {
  static const std::string path = [] {
    write_file(scratch("model.onnx"), {test::as_onnx(test::parse_graph(R"(
      input %x: float32[1,8,6,6]
      %a = Conv(%x, float32[8,8,3,3]{...}, float32[8]{...}) {pads=[1,1,1,1]}
      %b = Relu(%a)
      %c = Reshape(%b, int64[2]{8,-1})
      %d = MatMul(%c, float32[36,4]{...})
      %y = Softmax(%d)
      output %y)"))});
    return scratch("model.onnx");
  }();
  return path;
}

class Genuine {
 public:
  explicit Genuine(std::string path)
      : path_(std::move(path)),
        whole_(read_file(path_)),
        parts_(std::make_shared<InputFile>(path_)),
        blobs_(parts_.blob_count()) {
    for (size_t i = 0; i < blobs_.size(); ++i)
      parts_.stream(i, [&](std::string_view block) { blobs_[i] += block; });
    replace_with(parts_.index());
    if (read_file(path_) != whole_) throw std::logic_error("sealing does not give the genuine file");
  }

  const std::string& path() const { return path_; }
  std::vector<std::string> seeds() const { return {whole_, std::string(parts_.index())}; }

  void replace_with(std::string_view bytes) const {
    if (bytes.starts_with("graphopt")) return write_file(path_, {bytes});
    artifact::BlobWriter writer;
    for (const std::string& blob : blobs_) writer.add_whole(blob);
    write_file(path_, writer.finish(bytes, Workers()));
  }

 private:
  std::string path_;
  std::string whole_;
  artifact::BlobReader parts_;
  std::vector<std::string> blobs_;
};

SessionOptions cached_options() {
  SessionOptions options = tight_options();
  options.cache_dir = scratch("cache");
  return options;
}

const Genuine& entry() {
  static const Genuine genuine([] {
    const Session writer(model_path(), cached_options());
    return std::filesystem::directory_iterator(scratch("cache"))->path();
  }());
  return genuine;
}

void load_through_cache(std::string_view bytes) {
  entry().replace_with(bytes);
  exercise(artifact::ModelFile(model_path()), cached_options());
}

const Genuine& compiled() {
  static const Genuine genuine([] {
    compile_model(model_path(), scratch("compiled"), {tight_options(), {{{"x", {1, 8, 6, 6}}}}});
    return scratch("compiled");
  }());
  return genuine;
}

void load_compiled(std::string_view bytes) {
  compiled().replace_with(bytes);
  exercise(artifact::ModelFile(compiled().path()), tight_options());
}

std::vector<std::string> compiled_seeds() {
  std::vector<std::string> seeds = compiled().seeds();
  seeds.push_back(files_in("cli", ".graphopt").at(0));
  return seeds;
}

}  // namespace

constexpr Target kCache{"cache", load_through_cache, [] { return entry().seeds(); }};
constexpr Target kCompiledFile{"compiled_file", load_compiled, compiled_seeds};

}  // namespace graphopt::fuzz
