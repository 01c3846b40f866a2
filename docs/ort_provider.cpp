// A program of ONNX Runtime's, which runs a model on inputs of 0.5, with graphopt's provider and without.
//
//   ort_provider libgraphopt_ort_provider.so MODEL [RUNS]

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

namespace {

void add_graphopt(Ort::Env& env, const char* library, Ort::SessionOptions& options) {
  env.RegisterExecutionProviderLibrary("graphopt", library);
  std::vector<Ort::ConstEpDevice> devices = env.GetEpDevices();
  std::erase_if(devices, [](const auto& device) {
    return device.EpName() != std::string("GraphoptExecutionProvider");
  });
  options.AppendExecutionProvider_V2(env, devices,
                                     std::unordered_map<std::string, std::string>{{"threads", "0"}});
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
}

/// Of float32 or int64. A free dimension gets the size 1.
Ort::Value make_input(const Ort::TypeInfo& type) {
  const auto info = type.GetTensorTypeAndShapeInfo();
  std::vector<int64_t> shape = info.GetShape();
  std::ranges::replace(shape, -1, 1);
  Ort::Value input = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(),
                                              info.GetElementType());
  const size_t count = input.GetTensorTypeAndShapeInfo().GetElementCount();
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64) {
    std::fill_n(input.GetTensorMutableData<int64_t>(), count, 1);
  } else {
    std::fill_n(input.GetTensorMutableData<float>(), count, 0.5F);
  }
  return input;
}

void report(const char* title, Ort::Session session, int runs) {
  Ort::IoBinding binding(session);
  for (size_t i = 0; const std::string& name : session.GetInputNames())
    binding.BindInput(name.c_str(), make_input(session.GetInputTypeInfo(i++)));
  for (const std::string& name : session.GetOutputNames())
    binding.BindOutput(name.c_str(), Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault));
  std::vector<std::chrono::duration<double, std::milli>> times;
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    session.Run(Ort::RunOptions(), binding);
    times.emplace_back(std::chrono::steady_clock::now() - start);
  }
  std::ranges::sort(times);
  const Ort::Value result = std::move(binding.GetOutputValues().front());
  const auto* first = result.GetTensorData<float>();
  std::printf("%s: sum %g in %.2f ms\n", title,
              std::accumulate(first, first + result.GetTensorTypeAndShapeInfo().GetElementCount(), 0.0),
              times[times.size() / 2].count());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  const int runs = argc > 3 ? std::max(std::stoi(argv[3]), 1) : 1;
  Ort::Env env;
  report("ONNX Runtime", Ort::Session(env, argv[2], Ort::SessionOptions()), runs);
  Ort::SessionOptions options;
  add_graphopt(env, argv[1], options);
  report("with graphopt", Ort::Session(env, argv[2], options), runs);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
