// graphopt's side of cameras.py, which describes the modes. It sees what a user's program sees.

#include <graphopt/graphopt.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;
using Words = std::span<const std::string>;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// A strict session with its buffers.
class Camera {
 public:
  explicit Camera(const std::string& model, graphopt::SessionOptions options = {})
      : session_(model, (options.strict = true, options)) {
    const graphopt::TensorInfo& info = session_.inputs().at(0);
    graphopt::Tensor input(info.type, info.shape);
    std::mt19937 random(1);
    if (info.frame) {
      std::generate_n(input.data<uint8_t>(), input.size(), [&] { return static_cast<uint8_t>(random()); });
    } else {
      std::generate_n(input.data<float>(), input.size(),
                      [&] { return std::uniform_real_distribution<float>()(random); });
    }
    inputs_.emplace_back(info.name, input);
    for (const graphopt::TensorInfo& output : session_.outputs())
      outputs_.emplace_back(output.type, output.shape);
  }

  double run() {
    const Clock::time_point start = Clock::now();
    session_.run(inputs_, outputs_);
    return Milliseconds(Clock::now() - start).count();
  }

 private:
  graphopt::Session session_;
  graphopt::NamedTensors inputs_;
  std::vector<graphopt::Tensor> outputs_;
};

void paced(Milliseconds period, size_t frames, Words models) {
  std::vector<Camera> cameras(models.begin(), models.end());
  std::vector<std::vector<double>> latencies(cameras.size());
  const auto start = Clock::now() + period;
  const auto film = [&](size_t camera) {
    for (size_t frame = 0; frame < frames; ++frame) {
      const auto due = start + static_cast<double>(frame) * period;
      std::this_thread::sleep_until(due);
      cameras[camera].run();
      latencies[camera].push_back(Milliseconds(Clock::now() - due).count());
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(cameras.size());
  for (size_t camera = 0; camera < cameras.size(); ++camera) threads.emplace_back(film, camera);
  threads.clear();
  for (const std::vector<double>& own : latencies) {
    std::ranges::copy(own, std::ostream_iterator<double>(std::cout, " "));
    std::cout << '\n';
  }
}

double in_turn_over_apart(Words models) {
  std::vector<Camera> cameras(models.begin(), models.end());
  const auto in_turn = [&] {
    double sum = 0;
    for (Camera& camera : cameras) sum += camera.run();
    return sum;
  };
  std::vector<double> ratios(30);
  for (double& ratio : ratios) {
    double apart = 0;
    for (Camera& camera : cameras)
      apart += median({camera.run(), camera.run(), camera.run(), camera.run(), camera.run()});
    ratio = median({in_turn(), in_turn(), in_turn()}) / apart;
  }
  return median(ratios);
}

bool is_a_worker_awake() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/task"), [](const auto& task) {
    std::string number;
    std::string name;
    std::string state;
    std::ifstream(task.path() / "stat") >> number >> name >> state;
    return name == "(graphopt)" && state == "R";
  });
}

double share_asleep(const std::string& model) {
  constexpr int kRuns = 200;
  Camera camera(model);
  int asleep = 0;
  for (int run = 0; run < kRuns; ++run) {
    camera.run();
    // Sleeping would look later than that.
    for (const auto end = Clock::now() + std::chrono::milliseconds(1); Clock::now() < end;) {
    }
    asleep += is_a_worker_awake() ? 0 : 1;
  }
  return static_cast<double>(asleep) / kRuns;
}

/// Over several loads, as where a session's memory happens to lie moves its time by more than the frame does.
double frame_over_network(const std::string& model, graphopt::PixelFormat pixels) {
  graphopt::SessionOptions options;
  options.frames = {{{pixels, 720, 1280}, {.resize = graphopt::ResizeMode::Letterbox}}};
  std::vector<double> ratios;
  for (int load = 0; load < 10; ++load) {
    Camera network(model);
    Camera whole(model, options);
    for (int round = 0; round < 20; ++round) ratios.push_back(whole.run() / network.run());
  }
  return median(ratios);
}

double first_over_later(const std::string& model) {
  Camera camera(model);
  const double first = camera.run();
  std::vector<double> later(9);
  for (double& time : later) time = camera.run();
  return first / median(later);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string& mode = words.at(0);
  if (mode == "paced") {
    const size_t frames = std::stoul(words.at(2));
    paced(Milliseconds(std::stod(words[1])), frames, Words(words).subspan(3));
  } else if (mode == "in-turn") {
    std::cout << in_turn_over_apart(Words(words).subspan(1));
  } else if (mode == "asleep") {
    std::cout << share_asleep(words.at(1));
  } else if (mode == "first") {
    std::cout << first_over_later(words.at(1));
  } else {
    std::cout << frame_over_network(words.at(1), graphopt::pixel_format_named(mode));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "graphopt_bench_cameras: " << error.what() << '\n';
  return 1;
}
