// XLA's HLO text after it was optimised for a GPU, in a dump or in the log of JAX or TensorFlow.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/text.hpp"
#include "formats/importers/imported.hpp"
#include "formats/importers/importers.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

constexpr std::string_view kHloTarget = "custom_call_target=\"__cudnn$conv";
constexpr std::string_view kHloCall = "custom-call(";

/// A call's name after `conv`, and the places of x, w and y among its result and then its operands.
struct HloOperation {
  std::string_view name;
  Pass pass;
  std::array<std::size_t, 3> tensors;
};

constexpr std::string_view kHloFused = "BiasActivationForward";
constexpr auto kHloOperations = std::to_array<HloOperation>({{"Forward", Pass::fwd, {1, 2, 0}},
                                                             {kHloFused, Pass::fwd, {1, 2, 0}},
                                                             {"BackwardInput", Pass::dgrad, {0, 2, 1}},
                                                             {"BackwardFilter", Pass::wgrad, {1, 0, 2}}});

/// Older releases write the enum's number, or leave out the default.
constexpr std::pair<std::string_view, Activation> kHloActivations[] = {{"", Activation::none},
                                                                       {"kNone", Activation::none},
                                                                       {"0", Activation::none},
                                                                       {"kRelu", Activation::relu},
                                                                       {"2", Activation::relu},
                                                                       {"kRelu6", Activation::relu6},
                                                                       {"kLeakyRelu", Activation::leakyrelu}};

/// From the end of `opening` to the first of `ends`; empty without `opening`.
std::string_view hlo_after(std::string_view text, std::string_view opening, std::string_view ends) {
  const auto start = text.find(opening);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + opening.size());
  return text.substr(0, text.find_first_of(ends));
}

/// JAX quotes its own operation's arguments there, some under the names of XLA's attributes and with other values.
std::string without_hlo_metadata(std::string_view line) {
  const std::size_t start = std::min(line.find("metadata={"), line.size());
  std::size_t end = start;
  for (bool is_quoted = false; end < line.size() && (is_quoted || line[end] != '}'); end += line[end] == '\\' ? 2 : 1)
    is_quoted = is_quoted != (line[end] == '"');
  return std::string(line).erase(start, end - start);
}

/// A value in backend_config, which is JSON that may be escaped within a string.
std::string_view hlo_setting(std::string_view line, std::string_view key) {
  std::string_view rest = hlo_after(line, key, ",}");
  rest.remove_prefix(std::min(rest.find_first_not_of("\\\": "), rest.size()));
  return rest.substr(0, rest.find_first_of("\\\""));
}

/// A shape such as `f16[6,20,28,24]{3,2,1,0}`, with its part of dim_labels, such as `b01f`.
class HloTensor {
 public:
  HloTensor(std::string_view shape, std::string_view labels) : type_(shape.substr(0, shape.find('['))) {
    const auto sizes = split(hlo_after(shape, "[", "]"), ',');
    const auto layout = split(hlo_after(shape, "]{", ":}"), ',');
    if (sizes.size() != labels.size() || (!layout.empty() && layout.size() != labels.size()))
      throw InputError(fmt::format("{} does not fit the dim_labels {}", excerpt(shape), excerpt(labels)));
    for (std::size_t i = 0; i < sizes.size(); ++i) sizes_[labels[i]] = read_extent("a size", sizes[i]);
    for (const auto minor_first : layout) {
      const auto dimension = static_cast<std::size_t>(read_extent("a dimension", minor_first));
      order_.insert(order_.begin(), dimension < labels.size() ? labels[dimension] : '?');
    }
    if (order_.empty()) order_ = labels;
  }

  std::string_view type() const { return type_; }
  /// Its labels as it lies in memory, the outermost first.
  const std::string& order() const { return order_; }
  std::int64_t size(char label) const { return sizes_.at(label); }

 private:
  std::string_view type_;
  std::map<char, std::int64_t> sizes_;
  std::string order_;
};

struct HloTensors {
  HloTensor x;
  HloTensor w;
  HloTensor y;
};

Layout hlo_layout(const HloTensors& tensors) {
  const auto& [x, w, y] = tensors;
  const std::string digits = std::string("012").substr(0, std::max<std::size_t>(x.order().size(), 3) - 2);
  if (x.order() == y.order() && x.order() == "bf" + digits && w.order() == "oi" + digits) return Layout::nchw;
  if (x.order() == y.order() && x.order() == "b" + digits + "f" && w.order() == "o" + digits + "i") return Layout::nhwc;
  throw Indescribable("the layout " + excerpt(fmt::format("{}_{}->{}", x.order(), w.order(), y.order())));
}

DataType hlo_dtype(const HloTensor& tensor) {
  const auto dtype = find_dtype(tensor.type());
  if (!dtype) throw Indescribable("the data type " + excerpt(tensor.type()));
  return *dtype;
}

/// In every pass the window is the forward convolution's: `size=3x3 stride=2x2 pad=1_1x0_1`.
Axis hlo_axis(const HloTensors& tensors, std::string_view window, std::size_t index) {
  const auto share = [&](std::string_view name, std::string_view usual) {
    const auto shares = split(hlo_after(window, name, " "), 'x');
    if (!shares.empty() && shares.size() + 2 != tensors.x.order().size())
      throw InputError(fmt::format("the window {} does not fit the tensors", excerpt(window)));
    return shares.empty() ? usual : shares[index];
  };
  if (share("lhs_dilate=", "1") != "1") throw Indescribable("a dilated input");
  if (share("rhs_reversal=", "0") != "0") throw Indescribable("a flipped filter");
  const char label = static_cast<char>('0' + index);
  const std::string_view pads = share("pad=", "0_0");
  const Axis axis{.size = tensors.x.size(label),
                  .taps = tensors.w.size(label),
                  .pad = read_extent("pad", pads.substr(0, pads.find('_'))),
                  .pad_end = read_extent("pad", pads.substr(pads.find('_') + 1)),
                  .stride = read_extent("stride", share("stride=", "1")),
                  .dilation = read_extent("rhs_dilate", share("rhs_dilate=", "1"))};
  if (axis.pad < 0 || axis.pad_end < 0) throw Indescribable("negative padding");
  if (axis.stride > 0 && axis.output() != tensors.y.size(label))
    throw Indescribable("an output whose size does not follow from the input's");
  return axis;
}

Problem hlo_problem(const HloTensors& tensors, std::string_view line) {
  const auto& [x, w, y] = tensors;
  Problem problem{.dtype = hlo_dtype(x), .layout = hlo_layout(tensors)};  // which shows that each label is there
  if (w.type() != x.type() || (y.type() != x.type() && !has_eight_bits(problem.dtype)))
    throw Indescribable("mixed data types");
  if (y.type() != x.type()) problem.output_dtype = hlo_dtype(y);
  problem.n = x.size('b');
  problem.c = x.size('f');
  problem.k = y.size('f');
  const std::string_view groups = hlo_after(line, "feature_group_count=", ", ");
  problem.groups = groups.empty() ? 1 : read_extent("feature_group_count", groups);
  if (y.size('b') != problem.n || w.size('o') != problem.k || w.size('i') * problem.groups != problem.c)
    throw Indescribable("tensors whose batches or channels do not fit together");
  const std::array all_axes{&problem.d, &problem.h, &problem.w};
  const auto axes = std::span(all_axes).last(x.order().size() - 2);
  for (std::size_t i = 0; i < axes.size(); ++i) *axes[i] = hlo_axis(tensors, hlo_after(line, "window={", "}"), i);
  return problem;
}

Epilogue hlo_epilogue(std::string_view line, bool has_side_input) {
  const std::string_view config = hlo_after(line, "backend_config=", "");
  if (config.find(':') == std::string_view::npos || std::ranges::count(config, '{') != std::ranges::count(config, '}'))
    throw Indescribable("a fused call without its whole backend_config");
  const std::string_view mode = hlo_setting(line, "activation_mode");
  const auto* known = std::ranges::find(kHloActivations, mode, &std::pair<std::string_view, Activation>::first);
  if (known == std::end(kHloActivations)) throw Indescribable("the activation " + excerpt(mode));
  Epilogue epilogue{.bias = true, .residual = has_side_input, .activation = known->second};
  if (row_of(epilogue.activation).has_slope)
    epilogue.slope = read_real("leakyrelu_alpha", hlo_setting(line, "leakyrelu_alpha"), DecimalMark::point);
  return epilogue;
}

class HloReader {
 public:
  explicit HloReader(std::string_view source) : layers_(source) {}

  void read_line(std::string_view line, std::size_t number) {
    if (line.find(kHloTarget) != std::string_view::npos)
      layers_.read_at(number, [&] { add_call(without_hlo_metadata(line)); });
    const auto equals = line.find(" = ");
    if (equals == std::string_view::npos) return;
    shapes_[last_word(line.substr(0, equals))] = hlo_after(line, " = ", " ");
  }

  std::vector<StatedLayer> finish(std::vector<std::string>& notes) {
    return layers_.finish(notes, "it has no call to cuDNN: give the HLO after XLA has optimised it for a GPU");
  }

 private:
  static std::string_view last_word(std::string_view text) { return text.substr(text.find_last_of(" %") + 1); }

  /// The result's and then the operands', which newer releases give only by name.
  std::vector<std::string_view> shapes_in(std::string_view line) const {
    const auto call = line.find(kHloCall);
    const auto tuple = call == std::string_view::npos ? call : line.rfind('(', call);
    if (tuple == std::string_view::npos) throw Indescribable("a call that is not on one line");
    const std::string_view result = hlo_after(line.substr(tuple), "(", " ");
    std::vector shapes{result.substr(0, result.find_last_not_of(',') + 1)};
    for (std::string_view rest = hlo_after(line, kHloCall, ")"); !rest.empty();) {
      const std::string_view operand = rest.substr(0, rest.find(", "));
      rest.remove_prefix(std::min(operand.size() + 2, rest.size()));
      const auto named = shapes_.find(last_word(operand));
      if (operand.find('[') != std::string_view::npos) {
        shapes.push_back(operand.substr(0, operand.find(' ')));
      } else if (named != shapes_.end()) {
        shapes.push_back(named->second);
      } else {
        throw InputError(fmt::format("no earlier line gives the shape of {}: give the whole module", excerpt(operand)));
      }
    }
    return shapes;
  }

  void add_call(std::string_view line) {
    const std::string_view name = hlo_after(line, kHloTarget, "\"");
    const auto* operation = std::ranges::find(kHloOperations, name, &HloOperation::name);
    if (operation == kHloOperations.end()) throw Indescribable("the call " + excerpt(fmt::format("conv{}", name)));
    const auto shapes = shapes_in(line);
    const std::string_view labels = hlo_after(line, "dim_labels=", ", ");
    if (shapes.size() < 3) throw InputError("a convolution needs two operands");
    const auto& [x, w, y] = operation->tensors;
    Problem problem = hlo_problem({{shapes[x], labels.substr(0, labels.find('_'))},
                                   {shapes[w], hlo_after(labels, "_", "-")},
                                   {shapes[y], hlo_after(labels, "->", "")}},
                                  line);
    problem.pass = operation->pass;
    if (name == kHloFused) problem.epilogue = hlo_epilogue(line, shapes.size() > 4);
    const auto scales = [&](std::string_view key) {
      const std::string_view value = hlo_setting(line, key);
      return !value.empty() && read_real(key, value, DecimalMark::point) != 1;
    };
    if (scales("conv_result_scale") || (problem.epilogue.residual && scales("side_input_scale")))
      layers_.remark("ignored a factor on the result or the side input");
    const bool is_float = problem.dtype == DataType::fp32;
    layers_.add({.stated = {problem, !is_float, true, true}});
    if (is_float) layers_.remark("took f32 as fp32; --dtype tf32 gives XLA's default precision");
  }

  ImportedLayers layers_;
  std::map<std::string_view, std::string_view> shapes_;  ///< by the instruction's name
};

bool looks_like_hlo(std::string_view text) {
  return text.starts_with("HloModule ") || text.find(kHloTarget) != std::string_view::npos;
}

/// Reads the custom calls to cuDNN's convolutions, each on one line.
std::vector<StatedLayer> parse_hlo(std::string_view text, std::string_view source, std::vector<std::string>& notes) {
  HloReader reader(source);
  std::size_t number = 0;
  for (const auto line : split(text, '\n')) reader.read_line(line, ++number);
  return reader.finish(notes);
}

}  // namespace

const Importer kHlo{.kind = "XLA's HLO text", .recognises = looks_like_hlo, .parse = parse_hlo};

}  // namespace convtune
