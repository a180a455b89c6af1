#include <algorithm>
#include <cmath>

#include "layers.hpp"

namespace lenet {
namespace {

template <class T>
class CpuLayers : public Layers<T> {
 public:
  std::shared_ptr<T> allocate(std::size_t count) override { return {new T[count], std::default_delete<T[]>()}; }
  void copy(const T* from, std::size_t count, T* to) override { std::copy_n(from, count, to); }

  void pool(int planes, int side, const T* x, T* y) override {
    for (int row = 0; row < planes * side; row += 2) {
      for (int at = row * side; at < (row + 1) * side; at += 2)
        *y++ = std::max<float>({x[at], x[at + 1], x[at + side], x[at + side + 1]});
    }
  }

  void dense(int n, int inputs, int outputs, const T* x, const T* w, const T* bias, T* y) override {
    for (int image = 0; image < n; ++image, x += inputs) {
      for (int output = 0; output < outputs; ++output) {
        float sum = bias[output];
        for (int i = 0; i < inputs; ++i) sum += static_cast<float>(x[i]) * static_cast<float>(w[output * inputs + i]);
        *y++ = sum;
      }
    }
  }

  void relu(int n, int channels, T* x) override {
    for (int i = 0; i < n * channels; ++i) x[i] = std::max<float>(x[i], 0);
  }

  void lrn(int n, int channels, const T* x, T* y) override {
    for (int image = 0; image < n; ++image, x += channels) {
      for (int c = 0; c < channels; ++c) {
        double squares = 0;
        for (int i = std::max(c - kLrnSize / 2, 0); i <= std::min(c + kLrnSize / 2, channels - 1); ++i)
          squares += std::pow(static_cast<float>(x[i]), 2);
        *y++ = static_cast<float>(static_cast<float>(x[c]) / std::pow(1 + kLrnAlpha / kLrnSize * squares, kLrnBeta));
      }
    }
  }

  void softmax(int n, int channels, const T* x, T* y) override {
    for (int image = 0; image < n; ++image, x += channels) {
      const float largest = *std::max_element(x, x + channels, std::less<float>());  // NOLINT(*-transparent-functors)
      const auto weight = [&](int c) { return std::exp(static_cast<float>(x[c]) - largest); };
      float total = 0;
      for (int c = 0; c < channels; ++c) total += weight(c);
      for (int c = 0; c < channels; ++c) *y++ = weight(c) / total;
    }
  }
};

}  // namespace

template <class T>
std::unique_ptr<Layers<T>> make_cpu_layers() {
  return std::make_unique<CpuLayers<T>>();
}
template std::unique_ptr<Layers<float>> make_cpu_layers();
template std::unique_ptr<Layers<__half>> make_cpu_layers();

}  // namespace lenet
