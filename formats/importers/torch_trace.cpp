// The Chrome trace that PyTorch's profiler exports, with `record_shapes=True`.
#include <fmt/format.h>

#include <algorithm>
#include <istream>
#include <nlohmann/json.hpp>
#include <span>

#include "core/text.hpp"
#include "formats/importers/imported.hpp"
#include "formats/importers/importers.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

using TraceJson = nlohmann::json;
using TracedSizes = std::vector<std::int64_t>;

class TraceBuffer : public std::streambuf {
 public:
  explicit TraceBuffer(const NextBlock& next_block) : next_block_(next_block) {}

  /// Of what has been read so far.
  std::size_t line() {
    line_ += static_cast<std::size_t>(std::count(counted_, gptr(), '\n'));
    counted_ = gptr();
    return line_;
  }

 protected:
  int_type underflow() override {
    line();
    block_ = next_block_();
    counted_ = block_.data();
    setg(counted_, counted_, counted_ + block_.size());
    return block_.empty() ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

 private:
  const NextBlock& next_block_;
  std::string block_;
  char* counted_ = nullptr;
  std::size_t line_ = 1;
};

/// The places of an operator's arguments. After the stride come the padding, the dilation, `transposed`, the output
/// padding and the groups; and in a backward call, which gradients it computes.
struct TracedSignature {
  std::size_t input;
  std::size_t weight;
  std::size_t stride;
};

constexpr auto kTracedOperators =
    std::to_array<std::string_view>({"aten::convolution", "aten::_convolution", "aten::convolution_backward",
                                     "aten::cudnn_convolution_relu", "aten::cudnn_convolution_add_relu"});
constexpr TracedSignature kTracedForward{0, 1, 3};
constexpr TracedSignature kTracedBackward{1, 2, 4};

class TracedCall {
 public:
  TracedCall(const TraceJson& arguments, TracedSignature places) : arguments_(arguments), places_(places) {
    if (!arguments.contains("Input Dims") || !arguments.contains("Concrete Inputs"))
      throw Indescribable("a call without its sizes and settings: profile with record_shapes=True");
  }

  bool is_transposed() const { return setting(3).at(0) == "True"; }
  bool computes(std::size_t gradient) const { return setting(6).at(gradient) == "True"; }

  /// All but its pass.
  StatedProblem stated() const {
    StatedProblem stated{.problem = geometry(), .has_pass = true};
    stated.problem.dtype = dtype();
    stated.has_dtype = stated.problem.dtype != DataType::fp32;  // a trace does not say whether TF32 was allowed
    stated.has_layout = arguments_.contains("Input Strides");
    const bool is_last = stated.has_layout && (has_channels_last(places_.input) || has_channels_last(places_.weight));
    stated.problem.layout = is_last ? Layout::nhwc : Layout::nchw;
    return stated;
  }

 private:
  /// The items of the argument that stands `offset` after the stride.
  std::vector<std::string> setting(std::size_t offset) const {
    auto text = arguments_.at("Concrete Inputs").at(places_.stride + offset).get<std::string>();
    std::erase_if(text, [](char letter) { return letter == '[' || letter == ']' || letter == ' '; });
    if (text.empty()) throw Indescribable("a call whose settings the trace leaves out");
    const auto items = split(text, ',');
    return {items.begin(), items.end()};
  }

  /// One value stands for every axis.
  std::int64_t along(std::size_t axis, std::size_t offset, std::string_view what) const {
    const auto items = setting(offset);
    return read_extent(what, items.at(items.size() == 1 ? 0 : axis));
  }

  TracedSizes sizes_of(std::size_t tensor) const {
    TracedSizes sizes;
    for (const TraceJson& size : arguments_.at("Input Dims").at(tensor))
      sizes.push_back(read_extent("a size", std::to_string(size.get<std::int64_t>())));
    return sizes;
  }

  /// As PyTorch decides it, which takes either tensor's word, and makes a 1-D input contiguous.
  bool has_channels_last(std::size_t tensor) const {
    const TracedSizes sizes = sizes_of(tensor);
    const auto strides = arguments_.at("Input Strides").at(tensor).get<TracedSizes>();
    if (sizes.size() < 4 || strides.at(1) <= 0) return false;
    // From the channels through the last axis to the batch, each stride must clear all that lies within it.
    double within = static_cast<double>(strides[1]) * static_cast<double>(sizes[1]);
    for (std::size_t axis = sizes.size() - 1; axis > 1; --axis) {
      if (static_cast<double>(strides.at(axis)) < within) return false;
      within = static_cast<double>(strides[axis]) * static_cast<double>(sizes[axis]);
    }
    return static_cast<double>(strides[0]) >= within && within > static_cast<double>(strides[1]);
  }

  DataType dtype() const {
    const auto name = arguments_.at("Input type").at(places_.weight).get<std::string>();
    if (const auto type = find_dtype(name.starts_with("c10::") ? name.substr(5) : name)) return *type;
    throw Indescribable("the data type " + excerpt(name));
  }

  /// A transposed convolution's output is the input of the forward geometry.
  Problem geometry() const {
    const TracedSizes x = sizes_of(places_.input);
    const TracedSizes w = sizes_of(places_.weight);
    if (x.size() < 3 || x.size() > 5 || w.size() != x.size())
      throw Indescribable(fmt::format("tensors of {} and {} dimensions", x.size(), w.size()));
    const std::int64_t groups = along(0, 5, "groups");
    Problem problem{.n = x[0], .c = w[1] * groups, .k = w[0], .groups = groups};
    const std::array all_axes{&problem.d, &problem.h, &problem.w};
    const auto axes = std::span(all_axes).last(x.size() - 2);
    for (std::size_t i = 0; i < axes.size(); ++i) {
      Axis& axis = *axes[i];
      const std::int64_t pad = along(i, 1, "padding");
      axis = {x[i + 2], w[i + 2], pad, pad, along(i, 0, "stride"), along(i, 2, "dilation")};
      if (!is_transposed() || axis.stride < 1) continue;
      axis.size = (x[i + 2] - 1) * axis.stride + axis.reach() - 2 * pad + along(i, 4, "output_padding");
      fit_end_padding(axis, x[i + 2]);
    }
    // A call is traced before it is checked, and a batch may be empty.
    if (x[1] != (is_transposed() ? problem.k : problem.c))
      throw Indescribable("a filter that does not fit the input's channels");
    if (const auto defect = find_defect(problem)) throw Indescribable("an impossible shape: " + *defect);
    return problem;
  }

  const TraceJson& arguments_;
  TracedSignature places_;
};

/// One call shows as several operators within each other: more under a dispatch mode or `vmap`, and fewer in a module
/// that TorchScript traced. The innermost has the sizes that ran, so each waits to see whether another lies within it.
class TraceReader {
 public:
  explicit TraceReader(std::string_view source) : layers_(source) {}

  void read_event(const TraceJson& event, TraceBuffer& buffer) {
    const auto name = event.find("name");
    if (name == event.end() || !name->is_string()) return;
    const auto& text = name->get_ref<const std::string&>();
    const bool is_compiling = text.ends_with(" (dynamo_timed)");
    if (!is_compiling && std::ranges::count(kTracedOperators, text) == 0) return;
    const auto time_us = [&](const char* key) {
      return event.contains(key) && event[key].is_number() ? event[key].get<double>() : 0.0;
    };
    const bool has_thread = event.contains("tid") && event["tid"].is_primitive();
    Waiting next{event, buffer.line(), has_thread ? event["tid"] : TraceJson(), time_us("ts"),
                 time_us("ts") + time_us("dur")};
    // The compiler traces on tensors that have no values.
    double& compiles_until_us = compiles_until_us_[next.thread];
    if (is_compiling) compiles_until_us = std::max(compiles_until_us, next.end_us);
    if (is_compiling || (compiles_until_us > 0 && next.start_us < compiles_until_us)) return;
    for (auto call = waiting_.begin(); call != waiting_.end();) {
      const bool is_own = call->thread == next.thread;
      const bool has_ended = call->end_us <= next.start_us;
      if (has_ended || (is_own && next.start_us < call->start_us)) read_call(*call);
      call = has_ended || is_own ? waiting_.erase(call) : call + 1;
    }
    waiting_.push_back(std::move(next));
  }

  std::vector<StatedLayer> finish(std::vector<std::string>& notes) {
    for (const Waiting& call : waiting_) read_call(call);
    return layers_.finish(notes, "it has no aten::convolution: profile the CPU's activity too");
  }

 private:
  struct Waiting {
    TraceJson event;
    std::size_t line;
    TraceJson thread;
    double start_us;
    double end_us;
  };

  void read_call(const Waiting& call) {
    const auto name = call.event["name"].get<std::string>();
    const auto malformed = [&] { return InputError(fmt::format("{} has malformed arguments", excerpt(name))); };
    layers_.read_at(call.line, [&] {
      try {
        read_operator(name, call.event);
      } catch (const TraceJson::exception&) {
        throw malformed();
      } catch (const std::out_of_range&) {
        throw malformed();
      }
    });
  }

  void read_operator(const std::string& name, const TraceJson& event) {
    if (name.ends_with("_relu")) throw Indescribable("the operator " + name);
    const bool is_backward = name.ends_with("_backward");
    const TracedCall call(event.at("args"), is_backward ? kTracedBackward : kTracedForward);
    StatedLayer layer{.stated = call.stated()};
    const auto add = [&](Pass pass) {
      layer.stated.problem.pass = pass;
      layers_.add(layer);
    };
    if (!is_backward || call.computes(0)) add(is_backward == call.is_transposed() ? Pass::fwd : Pass::dgrad);
    if (is_backward && call.computes(1)) add(Pass::wgrad);
    if (!layer.stated.has_dtype) layers_.remark("took float as fp32; --dtype tf32 gives PyTorch's default on a GPU");
  }

  ImportedLayers layers_;
  std::vector<Waiting> waiting_;                   ///< at most one a thread
  std::map<TraceJson, double> compiles_until_us_;  ///< by thread
};

bool looks_like_torch_trace(std::string_view start) {
  return trim_spaces(start.substr(0, 64)).starts_with('{') && start.find("\"traceEvents\"") != std::string_view::npos;
}

/// Holds one event at a time.
std::vector<StatedLayer> parse_torch_trace(const NextBlock& next_block, std::string_view source,
                                           std::vector<std::string>& notes) {
  TraceBuffer buffer(next_block);
  std::istream stream(&buffer);
  TraceReader reader(source);
  constexpr int kEventDepth = 2;
  const auto keeps = [&](int depth, TraceJson::parse_event_t what, const TraceJson& value) {
    if (depth != kEventDepth || what != TraceJson::parse_event_t::object_end) return true;
    reader.read_event(value, buffer);
    return false;
  };
  if (TraceJson::parse(stream, keeps, /*allow_exceptions=*/false).is_discarded())
    throw InputError(
        fmt::format("{}:{}: the trace is cut short or is not JSON here: export it again", source, buffer.line()));
  return reader.finish(notes);
}

}  // namespace

const Importer kTorchTrace{
    .kind = "a PyTorch profiler trace", .recognises = looks_like_torch_trace, .stream = parse_torch_trace};

}  // namespace convtune
