// Runs an exported header's choices through cuDNN alone, and compares each with a plain loop. It handles 2-D forward
// layers with one group and no epilogue, in fp16 and fp32.
//
//   run_choices                        on GPU 0
//   run_choices GPU MULTIPROCESSORS    only builds the descriptors of that GPU's choices, which needs no device
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "choices.hpp"

namespace header_consumer {
namespace {

namespace choices = convtune_choices;
using choices::DataType;
using choices::Layout;
using choices::Problem;
using Sizes = std::vector<std::int64_t>;

// As in tests/cli/test_cache_header_gpu.py.
constexpr std::array<std::pair<const char*, Problem>, 3> kProblems{{
    {"3x3 fp16 nhwc", {2, 64, 32, 1, {}, {14, 3, 1}, {18, 3, 1}}},
    {"3x3 fp32 nchw", {2, 16, 24, 1, {}, {15, 3, 1}, {17, 3, 1}, DataType::fp32, Layout::nchw}},
    {"1x1 fp16 nhwc", {1, 512, 256, 1, {}, {28, 1}, {28, 1}}},
}};
constexpr float kOne = 1;
constexpr float kZero = 0;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 1024> cause{};
  cudnnGetLastErrorString(cause.data(), cause.size());
  throw std::runtime_error(std::string(cudnnGetErrorString(status)) + ' ' + cause.data());
}

template <class Object>
std::shared_ptr<Object> create(cudnnStatus_t (*make)(Object**), cudnnStatus_t (*destroy)(Object*)) {
  Object* object = nullptr;
  check(make(&object));
  return {object, destroy};
}

/// In cuDNN's order, whatever the layout: images or filters, channels, height and width.
struct Shape {
  Sizes sizes;
  Sizes strides;

  std::size_t count() const { return static_cast<std::size_t>(sizes[0] * strides[0]); }
  std::size_t at(std::int64_t outer, std::int64_t c, std::int64_t h, std::int64_t w) const {
    return static_cast<std::size_t>(outer * strides[0] + c * strides[1] + h * strides[2] + w * strides[3]);
  }
};

struct Layer : Problem {
  explicit Layer(const Problem& problem) : Problem(problem) {}

  Shape packed(std::int64_t outer, std::int64_t channels, std::int64_t height, std::int64_t width) const {
    const std::int64_t each = channels * height * width;
    return {
        {outer, channels, height, width},
        layout == Layout::nhwc ? Sizes{each, 1, width * channels, channels} : Sizes{each, height * width, width, 1}};
  }

  static std::int64_t output_size(const choices::Axis& axis) {
    return (axis.size + axis.pad + axis.pad_end - (axis.taps - 1) * axis.dilation - 1) / axis.stride + 1;
  }

  cudnnDataType_t type = dtype == DataType::fp16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
  Shape x = packed(n, c, h.size, w.size);
  Shape filter = packed(k, c, h.taps, w.taps);
  Shape y = packed(n, k, output_size(h), output_size(w));
};

struct Pointers {
  void* x;
  void* filter;
  void* y;
  void* workspace;
};

void require_room(std::int64_t workspace_bytes, const choices::Measured& measured) {
  if (workspace_bytes > measured.workspace_bytes)
    throw std::runtime_error("cuDNN asks for " + std::to_string(workspace_bytes) + " bytes of workspace");
}

class LegacyCall {
 public:
  LegacyCall(const Layer& layer, const choices::LegacyChoice& choice) : choice_(choice) {
    const auto ints = [](const Sizes& sizes) { return std::vector<int>(sizes.begin(), sizes.end()); };
    check(
        cudnnSetTensorNdDescriptor(x_.get(), layer.type, 4, ints(layer.x.sizes).data(), ints(layer.x.strides).data()));
    check(
        cudnnSetTensorNdDescriptor(y_.get(), layer.type, 4, ints(layer.y.sizes).data(), ints(layer.y.strides).data()));
    const auto format = layer.layout == Layout::nhwc ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    check(cudnnSetFilterNdDescriptor(filter_.get(), layer.type, format, 4, ints(layer.filter.sizes).data()));
    check(cudnnSetConvolutionNdDescriptor(
        convolution_.get(), 2, ints({layer.h.pad, layer.w.pad}).data(), ints({layer.h.stride, layer.w.stride}).data(),
        ints({layer.h.dilation, layer.w.dilation}).data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    check(cudnnSetConvolutionMathType(convolution_.get(), static_cast<cudnnMathType_t>(choice.math_type)));
  }

  void run(cudnnHandle_t handle, const Pointers& pointers) const {
    const auto algorithm = static_cast<cudnnConvolutionFwdAlgo_t>(choice_.algorithm);
    std::size_t bytes = 0;
    check(cudnnGetConvolutionForwardWorkspaceSize(handle, x_.get(), filter_.get(), convolution_.get(), y_.get(),
                                                  algorithm, &bytes));
    require_room(static_cast<std::int64_t>(bytes), choice_.measured);
    check(cudnnConvolutionForward(
        handle, &kOne, x_.get(), pointers.x, filter_.get(), pointers.filter, convolution_.get(), algorithm,
        pointers.workspace, static_cast<std::size_t>(choice_.measured.workspace_bytes), &kZero, y_.get(), pointers.y));
  }

 private:
  choices::LegacyChoice choice_;
  std::shared_ptr<cudnnTensorStruct> x_ = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  std::shared_ptr<cudnnTensorStruct> y_ = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  std::shared_ptr<cudnnFilterStruct> filter_ = create(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  std::shared_ptr<cudnnConvolutionStruct> convolution_ =
      create(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
};

/// A backend descriptor, which keeps those that it was made of.
class Node {
 public:
  explicit Node(cudnnBackendDescriptorType_t kind) {
    cudnnBackendDescriptor_t descriptor = nullptr;
    check(cudnnBackendCreateDescriptor(kind, &descriptor));
    descriptor_.reset(descriptor, cudnnBackendDestroyDescriptor);
  }

  template <class Value>
  Node& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const std::vector<Value>& values) {
    check(cudnnBackendSetAttribute(get(), name, type, static_cast<std::int64_t>(values.size()), values.data()));
    return *this;
  }
  template <class Value>
  Node& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, Value value) {
    return set(name, type, std::vector<Value>{value});
  }
  Node& numbers(cudnnBackendAttributeName_t name, const Sizes& values) { return set(name, CUDNN_TYPE_INT64, values); }
  Node& parts(cudnnBackendAttributeName_t name, const std::vector<Node>& nodes) {
    std::vector<cudnnBackendDescriptor_t> descriptors;
    for (const Node& node : nodes) descriptors.push_back(parts_.emplace_back(node).get());
    return nodes.empty() ? *this : set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, descriptors);
  }

  Node finalize() const {
    check(cudnnBackendFinalize(get()));
    return *this;
  }
  cudnnBackendDescriptor_t get() const { return descriptor_.get(); }

 private:
  std::vector<Node> parts_;
  std::shared_ptr<void> descriptor_;
};

enum TensorId : std::int64_t { x_id = 1, filter_id, y_id };

Node tensor(TensorId id, const Shape& shape, const Layer& layer, const choices::GraphChoice& choice) {
  return Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, layer.type)
      .numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {choice.measured.alignment_bytes})
      .numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, shape.sizes)
      .numbers(CUDNN_ATTR_TENSOR_STRIDES, shape.strides)
      .finalize();
}

Node convolution(const Layer& layer, const choices::GraphChoice& choice) {
  const Node geometry = Node(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
                            .numbers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
                            .numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {layer.h.pad, layer.w.pad})
                            .numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {layer.h.pad_end, layer.w.pad_end})
                            .numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS, {layer.h.dilation, layer.w.dilation})
                            .numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {layer.h.stride, layer.w.stride})
                            .finalize();
  return Node(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      .parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, {tensor(x_id, layer.x, layer, choice)})
      .parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, {tensor(filter_id, layer.filter, layer, choice)})
      .parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, {tensor(y_id, layer.y, layer, choice)})
      .parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, {geometry})
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, kOne)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, kZero)
      .finalize();
}

/// y = x w', for channels last.
Node matmul(const Layer& layer, const choices::GraphChoice& choice) {
  const std::int64_t pixels = layer.n * layer.h.size * layer.w.size;
  const Shape x{{1, pixels, layer.c}, {pixels * layer.c, layer.c, 1}};
  const Shape transposed_filter{{1, layer.c, layer.k}, {layer.k * layer.c, 1, layer.c}};
  const Shape y{{1, pixels, layer.k}, {pixels * layer.k, layer.k, 1}};
  const Node product = Node(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                           .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                           .finalize();
  return Node(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      .parts(CUDNN_ATTR_OPERATION_MATMUL_ADESC, {tensor(x_id, x, layer, choice)})
      .parts(CUDNN_ATTR_OPERATION_MATMUL_BDESC, {tensor(filter_id, transposed_filter, layer, choice)})
      .parts(CUDNN_ATTR_OPERATION_MATMUL_CDESC, {tensor(y_id, y, layer, choice)})
      .parts(CUDNN_ATTR_OPERATION_MATMUL_DESC, {product})
      .finalize();
}

/// It is left to finalize, which is the first step that needs a device. `handle` may be null.
Node engine_config(cudnnHandle_t handle, const Layer& layer, const choices::GraphChoice& choice) {
  Node graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, {choice.matmul ? matmul(layer, choice) : convolution(layer, choice)});
  if (handle) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  const Node engine = Node(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
                          .parts(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph.finalize()})
                          .numbers(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {choice.engine})
                          .finalize();
  std::vector<Node> knobs;
  for (std::size_t i = 0; i < choice.knob_count; ++i) {
    knobs.push_back(Node(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
                        .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, choice.knobs[i].type)
                        .numbers(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, {choice.knobs[i].value})
                        .finalize());
  }
  return Node(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
      .parts(CUDNN_ATTR_ENGINECFG_ENGINE, {engine})
      .parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, knobs);
}

void run_graph(cudnnHandle_t handle, const Node& config, const choices::Measured& measured, const Pointers& pointers) {
  const Node plan = Node(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
                        .parts(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {config.finalize()})
                        .finalize();
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  check(cudnnBackendGetAttribute(plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count,
                                 &bytes));
  require_room(bytes, measured);
  const Node pack = Node(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                        .numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {x_id, filter_id, y_id})
                        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                             std::vector<void*>{pointers.x, pointers.filter, pointers.y})
                        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, pointers.workspace)
                        .finalize();
  check(cudnnBackendExecute(handle, plan.get(), pack.get()));
  check(cudaDeviceSynchronize());  // while the plan lives
}

/// Inputs of -1, 0 and 1, whose sums are exact in fp16, and the output that they should give.
class Example {
 public:
  explicit Example(const Layer& layer) : layer_(layer) {
    std::minstd_rand random;
    for (auto* values : {&x_, &filter_}) {
      for (float& value : *values) value = static_cast<float>(random() % 3) - 1;
    }
    for (std::int64_t n = 0; n < layer.n; ++n) {
      for (std::int64_t k = 0; k < layer.k; ++k) {
        for (std::int64_t p = 0; p < layer.y.sizes[2]; ++p) {
          for (std::int64_t q = 0; q < layer.y.sizes[3]; ++q) y_[layer.y.at(n, k, p, q)] = sum(n, k, p, q);
        }
      }
    }
  }

  /// Throws unless each element is nearer to its integer than to any other: Winograd and FFT round.
  template <class Run>
  float largest_error(const choices::Measured& measured, Run run) const {
    return layer_.dtype == DataType::fp16 ? error_in<__half>(measured, run) : error_in<float>(measured, run);
  }

 private:
  float sum(std::int64_t n, std::int64_t k, std::int64_t p, std::int64_t q) const {
    float total = 0;
    for (std::int64_t r = 0; r < layer_.h.taps; ++r) {
      for (std::int64_t s = 0; s < layer_.w.taps; ++s) {
        const std::int64_t h = p * layer_.h.stride + r * layer_.h.dilation - layer_.h.pad;
        const std::int64_t w = q * layer_.w.stride + s * layer_.w.dilation - layer_.w.pad;
        if (h < 0 || h >= layer_.h.size || w < 0 || w >= layer_.w.size) continue;
        for (std::int64_t c = 0; c < layer_.c; ++c)
          total += x_[layer_.x.at(n, c, h, w)] * filter_[layer_.filter.at(k, c, r, s)];
      }
    }
    return total;
  }

  template <class T>
  static std::shared_ptr<void> upload(const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    void* memory = nullptr;
    check(cudaMalloc(&memory, values.size() * sizeof(T)));
    std::shared_ptr<void> owner(memory, cudaFree);
    check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return owner;
  }

  template <class T, class Run>
  float error_in(const choices::Measured& measured, Run run) const {
    std::vector<T> output(y_.size(), T(NAN));
    const auto x = upload(std::vector<T>(x_.begin(), x_.end()));
    const auto filter = upload(std::vector<T>(filter_.begin(), filter_.end()));
    const auto y = upload(output);
    const auto workspace = upload(std::vector<char>(static_cast<std::size_t>(measured.workspace_bytes), '?'));
    run(Pointers{x.get(), filter.get(), y.get(), workspace.get()});
    check(cudaMemcpy(output.data(), y.get(), output.size() * sizeof(T), cudaMemcpyDeviceToHost));
    float largest = 0;
    for (std::size_t i = 0; i < y_.size(); ++i) {
      const auto value = static_cast<float>(output[i]);
      const float error = std::abs(value - y_[i]);
      if (std::isnan(error) || error >= 0.5F) {
        throw std::runtime_error("element " + std::to_string(i) + " is " + std::to_string(value) + ", not " +
                                 std::to_string(y_[i]));
      }
      largest = std::max(largest, error);
    }
    return largest;
  }

  const Layer& layer_;
  std::vector<float> x_ = std::vector<float>(layer_.x.count());
  std::vector<float> filter_ = std::vector<float>(layer_.filter.count());
  std::vector<float> y_ = std::vector<float>(layer_.y.count());
};

float try_choice(cudnnHandle_t handle, const Layer& layer, const Example& example,
                 const choices::LegacyChoice& choice) {
  std::cout << "algorithm " << choice.algorithm << ", math type " << choice.math_type;
  const LegacyCall call(layer, choice);
  if (!handle) return 0;
  return example.largest_error(choice.measured, [&](const Pointers& pointers) { call.run(handle, pointers); });
}

float try_choice(cudnnHandle_t handle, const Layer& layer, const Example& example, const choices::GraphChoice& choice) {
  std::cout << (choice.matmul ? "matmul" : "convolution") << " engine " << choice.engine;
  for (std::size_t i = 0; i < choice.knob_count; ++i)
    std::cout << ' ' << choice.knobs[i].type << ':' << choice.knobs[i].value;
  const Node config = engine_config(handle, layer, choice);
  if (!handle) return 0;
  return example.largest_error(choice.measured,
                               [&](const Pointers& pointers) { run_graph(handle, config, choice.measured, pointers); });
}

/// Prints a line for each choice, and goes on after a failure. With no handle it runs nothing.
bool try_all(cudnnHandle_t handle, const choices::Target& target) {
  bool passed = true;
  for (const auto& named : kProblems) {
    const Layer layer(named.second);
    const Example example(layer);
    const auto report = [&](const char* api, const auto* choice) {
      std::cout << named.first << ", " << api << ": ";
      try {
        if (!choice) throw std::runtime_error("no choice for cuDNN " + std::to_string(target.cudnn_version));
        const float error = try_choice(handle, layer, example, *choice);
        if (handle) std::cout << ", " << choice->measured.workspace_bytes << " bytes of workspace: within " << error;
      } catch (const std::runtime_error& error) {
        std::cout << " FAILED: " << error.what();
        passed = false;
      }
      std::cout << '\n';
    };
    report("legacy", choices::find_legacy(target, layer));
    report("graph", choices::find_graph(target, layer));
  }
  return passed;
}

bool try_on_gpu() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0));
  const auto handle = create(cudnnCreate, cudnnDestroy);
  return try_all(handle.get(), {properties.name, properties.multiProcessorCount, cudnnGetVersion()});
}

}  // namespace
}  // namespace header_consumer

int main(int argc, char** argv) {
  try {
    std::cout << std::unitbuf;
    const bool passed = argc == 3 ? header_consumer::try_all(nullptr, {argv[1], std::stoi(argv[2]), cudnnGetVersion()})
                                  : header_consumer::try_on_gpu();
    return passed ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "run_choices: " << error.what() << '\n';
    return 1;
  }
}
