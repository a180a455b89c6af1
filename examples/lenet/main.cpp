// Classifies images of digits with LeNet, whose two convolutions come from a convtune cache. See README.md.
#include <algorithm>
#include <convtune/convtune.hpp>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <vector>

#include "layers.hpp"

namespace lenet {
namespace {

namespace ct = convtune::api;

constexpr int kBatch = 8;  // as in layers.csv
constexpr int kSide = 28;
constexpr int kDigits = 10;

template <class T>
class Network {
 public:
  Network(const ct::Cache& cache, std::unique_ptr<Layers<T>> layers, const std::string& weights_path)
      : layers_(std::move(layers)), conv1_(plan(cache, "c1h28w28_k20r5s5")), conv2_(plan(cache, "c20h12w12_k50r5s5")) {
    std::ifstream file(weights_path, std::ios::binary);
    for (const std::size_t count : {20 * 25, 20, 50 * 20 * 25, 50, 500 * 800, 500, kDigits * 500, kDigits}) {
      std::vector<float> values(count);
      file.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(count * sizeof(float)));
      upload(values, weights_.emplace_back(layers_->allocate(count)).get());
    }
    if (!file || file.peek() != EOF) throw std::runtime_error(weights_path + ": not the weights that train.py writes");
  }

  /// Takes kBatch images, and gives kDigits probabilities for each.
  std::vector<float> classify(const std::vector<float>& images) {
    T* a = a_.get();
    T* b = b_.get();
    upload(images, a);
    convolve(conv1_, a, weight(0), weight(1), b);
    layers_->pool(kBatch * 20, 24, b, a);
    convolve(conv2_, a, weight(2), weight(3), b);
    layers_->pool(kBatch * 50, 8, b, a);
    layers_->dense(kBatch, 800, 500, a, weight(4), weight(5), b);
    layers_->relu(kBatch, 500, b);
    layers_->lrn(kBatch, 500, b, a);
    layers_->dense(kBatch, 500, kDigits, a, weight(6), weight(7), b);
    layers_->softmax(kBatch, kDigits, b, a);
    std::vector<T> probabilities(kBatch * kDigits);
    layers_->copy(a, probabilities.size(), probabilities.data());
    return {probabilities.begin(), probabilities.end()};
  }

 private:
  static ct::Plan plan(const ct::Cache& cache, const std::string& shape) {
    const ct::Problem problem("n" + std::to_string(kBatch) + shape + (sizeof(T) == 2 ? "_fp16" : "_fp32") +
                              "_nchw_bias");
    ct::Plan made = cache.plan(problem);
    std::cerr << problem.text() << ": " << made.info().provider << ", " << made.info().notes << '\n';
    return made;
  }

  void upload(const std::vector<float>& values, T* to) {
    const std::vector<T> rounded(values.begin(), values.end());
    layers_->copy(rounded.data(), rounded.size(), to);
  }

  void convolve(const ct::Plan& convolution, const T* x, const T* w, const T* bias, T* y) {
    ct::Operands operands;
    operands.x = x;
    operands.w = w;
    operands.bias = bias;
    operands.output = y;
    operands.workspace = workspace_.get();
    operands.workspace_bytes = workspace_bytes_;
    convolution.run(operands);
  }

  const T* weight(std::size_t which) const { return weights_.at(which).get(); }

  std::unique_ptr<Layers<T>> layers_;
  ct::Plan conv1_;
  ct::Plan conv2_;
  std::int64_t workspace_bytes_ = std::max(conv1_.info().workspace_bytes, conv2_.info().workspace_bytes);
  std::shared_ptr<T> workspace_ = layers_->allocate(static_cast<std::size_t>(workspace_bytes_) / sizeof(T) + 1);
  // The layers write each in turn. The first convolution's output is the largest.
  std::shared_ptr<T> a_ = layers_->allocate(kBatch * 20 * 24 * 24);
  std::shared_ptr<T> b_ = layers_->allocate(kBatch * 20 * 24 * 24);
  std::vector<std::shared_ptr<T>> weights_;
};

void append_image(const std::string& path, std::vector<float>& pixels) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path + ": cannot read it");
  std::string magic;
  int width = 0;
  int height = 0;
  int white = 0;
  const auto next_field = [&]() -> std::istream& {
    for (std::string comment; (file >> std::ws).peek() == '#';) std::getline(file, comment);
    return file;
  };
  file >> magic;
  for (int* field : {&width, &height, &white}) next_field() >> *field;
  file.ignore();
  for (int i = 0; i < kSide * kSide; ++i) pixels.push_back(static_cast<float>(file.get()) / 255);
  if (!file || file.peek() != EOF || magic != "P5" || width != kSide || height != kSide || white != 255)
    throw std::runtime_error(path + ": not a binary PGM image of 28 x 28 pixels and 8 bits");
}

template <class T>
void classify_all(bool on_gpu, const std::string& cache_path, const std::string& weights_path,
                  const std::vector<std::string>& paths) {
  const ct::Cache cache(cache_path, on_gpu ? 0 : CONVTUNE_DEVICE_CPU);
  Network<T> network(cache, on_gpu ? make_gpu_layers<T>() : make_cpu_layers<T>(), weights_path);
  for (std::size_t first = 0; first < paths.size(); first += kBatch) {
    const std::size_t end = std::min(first + kBatch, paths.size());
    std::vector<float> images;
    for (std::size_t i = first; i < end; ++i) append_image(paths[i], images);
    images.resize(kBatch * kSide * kSide);
    const std::vector<float> probabilities = network.classify(images);
    auto own = probabilities.begin();
    for (std::size_t i = first; i < end; ++i, own += kDigits) {
      std::cout << paths[i] << ' ' << std::max_element(own, own + kDigits) - own;
      std::for_each(own, own + kDigits, [](float probability) { std::cout << ' ' << probability; });
      std::cout << '\n';
    }
  }
}

}  // namespace
}  // namespace lenet

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() < 5 || (words[0] != "gpu" && words[0] != "cpu") || (words[1] != "fp32" && words[1] != "fp16")) {
      std::cerr << "usage: lenet gpu|cpu fp32|fp16 CACHE WEIGHTS IMAGE.pgm...\n";
      return 2;
    }
    const auto classify = words[1] == "fp32" ? lenet::classify_all<float> : lenet::classify_all<__half>;
    classify(words[0] == "gpu", words[2], words[3], {words.begin() + 4, words.end()});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "lenet: " << error.what() << '\n';
    return 1;
  }
}
