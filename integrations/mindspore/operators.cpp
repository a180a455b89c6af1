#include "operators.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <convtune/convtune.hpp>
#include <map>
#include <mutex>
#include <vector>

namespace convtune::mindspore {
namespace {

using Shape = std::array<std::int64_t, 4>;

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

Shape shape_at(const std::int64_t* sizes) { return {sizes[0], sizes[1], sizes[2], sizes[3]}; }

int type_named(const std::string& name) {
  static const std::map<std::string, int> types{
      {"float16", CONVTUNE_FP16}, {"bfloat16", CONVTUNE_BF16}, {"float32", CONVTUNE_FP32}, {"float64", CONVTUNE_FP64}};
  if (!types.contains(name))
    throw std::invalid_argument("the type " + name + " is not float16, bfloat16, float32 or float64");
  return types.at(name);
}

struct LayerPlan {
  api::Plan plan;
  int device;
  Shape y_shape;
  std::string description;
};

void use_device(int device) {
  require(device == CONVTUNE_DEVICE_CPU || cudaSetDevice(device) == cudaSuccess, "cannot use the layer's GPU");
}

class Registry {
 public:
  std::int64_t add_layer(const char* path, int device, const std::string& geometry) {
    // Any geometry fits this shape, whose sizes are replaced by the tensors'.
    api::Problem problem("n1c1h1000000w1000000_k1r1s1_nchw" + (geometry.empty() ? "" : "_" + geometry));
    // The operators' tensors are packed, and their gradients are those of the bare convolution.
    api::Problem bare;
    std::tie(bare.h, bare.w, bare.layout) = std::tie(problem.h, problem.w, problem.layout);
    require(bare.text() == problem.text(), "the geometry may have only the parts pad, padend, stride and dil");
    const std::scoped_lock lock(mutex_);
    const std::pair key(path == nullptr ? "" : std::string(path), device);
    if (!caches_.contains(key))
      caches_.emplace(key, path == nullptr ? api::Cache::empty(device) : api::Cache(path, device));
    layers_.push_back({&caches_.at(key), device, problem});
    return std::ssize(layers_);
  }

  const LayerPlan& plan(std::int64_t number, int pass, const Shape& x, const Shape& w, int type) {
    const std::scoped_lock lock(mutex_);
    const Key key{number, pass, x, w, type};
    if (const auto known = plans_.find(key); known != plans_.end()) return known->second;
    require(number >= 1 && number <= std::ssize(layers_), "this process has registered no such layer");
    auto [cache, device, problem] = layers_.at(static_cast<std::size_t>(number - 1));
    require(w[1] > 0 && x[1] % w[1] == 0, "the filter's channels do not divide the input's");
    std::tie(problem.n, problem.c, problem.h.size, problem.w.size) = std::tuple(x[0], x[1], x[2], x[3]);
    std::tie(problem.k, problem.groups, problem.h.taps, problem.w.taps) = std::tuple(w[0], x[1] / w[1], w[2], w[3]);
    problem.dtype = type;
    problem.pass = pass;
    const convtune_sizes sizes = problem.sizes();
    use_device(device);
    api::Plan plan = cache->plan(problem);
    std::string description = problem.text() + ": " + plan.info().provider + ", " + plan.info().notes;
    return plans_
        .emplace(key, LayerPlan{std::move(plan), device, {x[0], w[0], sizes.y_h, sizes.y_w}, std::move(description)})
        .first->second;
  }

  void set_error(const char* text) {
    const std::scoped_lock lock(mutex_);
    error_.at(std::string_view(text).copy(error_.data(), error_.size() - 1)) = '\0';
  }

  auto error() {
    const std::scoped_lock lock(mutex_);
    return error_;
  }

 private:
  struct Layer {
    const api::Cache* cache;
    int device;
    api::Problem problem;
  };
  using Key = std::tuple<std::int64_t, int, Shape, Shape, int>;

  std::mutex mutex_;
  std::map<std::pair<std::string, int>, api::Cache> caches_;
  std::vector<Layer> layers_;
  std::map<Key, LayerPlan> plans_;
  std::array<char, 4096> error_{};
};

/// Never destroyed: at exit, CUDA and MindSpore's threads may go before or after it.
Registry& registry() {
  static auto* const all = new Registry;
  return *all;
}

template <class Work>
int guarded(const Work& work) {
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    registry().set_error(error.what());
    return 1;
  }
}

int run_pass(int pass, int count, void** data, const int* ranks, std::int64_t** shapes, const char** dtypes,
             void* stream) {
  return guarded([&] {
    const bool is_forward = pass == CONVTUNE_FWD;
    require(count == (is_forward ? 5 : 6),
            "the operator takes x, w, the layer and for a gradient dy, and has two outputs");
    const int output = count - 2;
    const int workspace = count - 1;
    for (const int tensor : {0, 1, 3, output}) {
      require(ranks[tensor] == 4, "a tensor does not have four dimensions");
      require(std::string_view(dtypes[tensor]) == dtypes[0], "the tensors' types differ");
    }
    require(ranks[2] == 1 && ranks[workspace] == 1, "the layer and the workspace must have one dimension");
    const LayerPlan& layer =
        registry().plan(shapes[2][0], pass, shape_at(shapes[0]), shape_at(shapes[1]), type_named(dtypes[0]));
    require(shape_at(shapes[3]) == layer.y_shape, "y or its gradient has the wrong shape");
    require(is_forward || shape_at(shapes[output]) == shape_at(shapes[pass == CONVTUNE_DGRAD ? 0 : 1]),
            "the gradient has the wrong shape");
    require((stream == nullptr) == (layer.device == CONVTUNE_DEVICE_CPU),
            "the layer was made for another device target");
    use_device(layer.device);
    api::Operands operands;
    operands.x = data[0];
    operands.w = data[1];
    operands.y = data[3];
    operands.output = data[output];
    operands.workspace = data[workspace];
    operands.workspace_bytes = shapes[workspace][0];
    layer.plan.run(operands, stream);
  });
}

}  // namespace
}  // namespace convtune::mindspore

int convtune_mindspore_add_layer(const char* cache, int device, const char* geometry, std::int64_t* layer) {
  return convtune::mindspore::guarded(
      [&] { *layer = convtune::mindspore::registry().add_layer(cache, device, geometry); });
}

int convtune_mindspore_plan(std::int64_t layer, int pass, const std::int64_t* x_shape, const std::int64_t* w_shape,
                            const char* dtype, std::int64_t* y_shape, std::int64_t* workspace_bytes,
                            const char** description) {
  using namespace convtune::mindspore;
  return guarded([&] {
    const LayerPlan& made = registry().plan(layer, pass, shape_at(x_shape), shape_at(w_shape), type_named(dtype));
    std::copy_n(made.y_shape.begin(), made.y_shape.size(), y_shape);
    *workspace_bytes = made.plan.info().workspace_bytes;
    *description = made.description.c_str();
  });
}

const char* convtune_mindspore_last_error() {
  thread_local decltype(convtune::mindspore::registry().error()) text;
  text = convtune::mindspore::registry().error();
  return text.data();
}

int convtune_mindspore_forward(int count, void** data, int* ranks, std::int64_t** shapes, const char** dtypes,
                               void* stream, void* /*extra*/) {
  return convtune::mindspore::run_pass(CONVTUNE_FWD, count, data, ranks, shapes, dtypes, stream);
}

int convtune_mindspore_data_gradient(int count, void** data, int* ranks, std::int64_t** shapes, const char** dtypes,
                                     void* stream, void* /*extra*/) {
  return convtune::mindspore::run_pass(CONVTUNE_DGRAD, count, data, ranks, shapes, dtypes, stream);
}

int convtune_mindspore_filter_gradient(int count, void** data, int* ranks, std::int64_t** shapes, const char** dtypes,
                                       void* stream, void* /*extra*/) {
  return convtune::mindspore::run_pass(CONVTUNE_WGRAD, count, data, ranks, shapes, dtypes, stream);
}
