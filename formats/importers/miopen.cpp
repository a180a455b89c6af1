// MIOpenDriver command lines, alone or among the other lines of a log or script.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/importers/imported.hpp"
#include "formats/importers/importers.hpp"
#include "formats/text/cell_text.hpp"
#include "formats/text/shell_line.hpp"

namespace convtune {
namespace {

struct DriverFlag {
  char letter;
  std::string_view name;
  std::string_view fallback;
};

// clang-format off
constexpr auto kDriverFlags = std::to_array<DriverFlag>({
    {'n', "batchsize", "100"}, {'c', "in_channels", "3"}, {'k', "out_channels", "32"},
    {'!', "in_d", "32"}, {'H', "in_h", "32"}, {'W', "in_w", "32"},
    {'@', "fil_d", "3"}, {'y', "fil_h", "3"}, {'x', "fil_w", "3"},
    {'$', "pad_d", "0"}, {'p', "pad_h", "0"}, {'q', "pad_w", "0"},
    {'#', "conv_stride_d", "1"}, {'u', "conv_stride_h", "1"}, {'v', "conv_stride_w", "1"},
    {'^', "dilation_d", "1"}, {'l', "dilation_h", "1"}, {'j', "dilation_w", "1"},
    {'%', "trans_output_pad_d", "0"}, {'Y', "trans_output_pad_h", "0"}, {'X', "trans_output_pad_w", "0"},
    {'g', "group_count", "1"}, {'_', "spatial_dim", "2"}, {'F', "forw", "0"}, {'b', "bias", "0"},
    {'m', "mode", "conv"}, {'z', "pad_mode", "default"},
    {'I', "in_layout", "NCHW"}, {'f', "fil_layout", "NCHW"}, {'O', "out_layout", "NCHW"},
    {'Z', "tensor_vect", "0"}, {'L', "vector_length", "1"},
    {'U', "in_cast_type", "-1"}, {'R', "wei_cast_type", "-1"}, {'T', "out_cast_type", "-1"},
    // These say how the driver runs a convolution, and not which.
    {'i', "iter"}, {'V', "verify"}, {'C', "verification_cache"}, {'t', "time"}, {'w', "wall"}, {'s', "search"},
    {'P', "printconv"}, {'o', "dump_output"}, {'d', "in_data"}, {'e', "weights"}, {'a', "in_bias"}, {'D', "dout_data"},
    {'S', "solution"}, {'G', "gpualloc"}, {'r', "pad_val"}});
// clang-format on

/// The verb and what follows it; nothing if the line is no command. Lists of commands may leave the program out.
std::span<const std::string> driver_arguments(std::span<const std::string> words) {
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i].ends_with("MIOpenDriver") || words[i].ends_with("MIOpenDriver.exe")) return words.subspan(i + 1);
  }
  if (words.size() < 3 || words[1].size() < 2 || !words[1].starts_with('-')) return {};
  const std::string_view stem = std::string_view(words[0]).substr(0, words[0].find_first_of("0123456789"));
  return stem == "conv" || stem == "convfp" || stem == "convbfp" || stem == "convint" ? words : words.first(0);
}

class DriverCommand {
 public:
  DriverCommand(std::span<const std::string> words, ImportedLayers& layers) {
    for (const DriverFlag& flag : kDriverFlags) values_[flag.name] = flag.fallback;
    for (std::size_t i = 0; i < words.size(); i += 2) {
      const std::string_view word = words[i];
      if (!word.starts_with('-')) throw InputError(fmt::format("expected a flag, not {}", excerpt(word)));
      if (i + 1 == words.size()) throw InputError(fmt::format("{} has no value", excerpt(word)));
      const auto* flag = std::ranges::find_if(kDriverFlags, [&](const DriverFlag& known) {
        return word.starts_with("--") ? word.substr(2) == known.name : word.size() == 2 && word[1] == known.letter;
      });
      if (flag == kDriverFlags.end()) {
        layers.remark("ignored the unknown flag " + excerpt(word));
      } else {
        values_[flag->name] = words[i + 1];
      }
    }
  }

  std::string_view text(std::string_view name) const { return values_.at(name); }

  std::int64_t number(std::string_view name) const { return read_extent(name, text(name)); }

  std::int64_t positive(std::string_view name) const {
    const std::int64_t value = number(name);
    if (value < 1) throw InputError(fmt::format("{} ({}) must be at least 1", name, value));
    return value;
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

DataType driver_dtype(std::string_view verb, const DriverCommand& command) {
  for (const std::string_view cast : {"in_cast_type", "wei_cast_type", "out_cast_type"}) {
    if (command.text(cast) != "-1") throw Indescribable("a cast to " + excerpt(command.text(cast)));
  }
  if (verb == "conv") return DataType::fp32;
  if (verb == "convfp16") return DataType::fp16;
  if (verb == "convbfp16") return DataType::bf16;
  if (verb == "convint8") return DataType::int8;
  if (verb == "convfp8") return DataType::fp8;
  throw Indescribable("the data type of " + excerpt(verb));
}

Layout driver_layout(const DriverCommand& command) {
  const auto layout_of = [&](std::string_view flag) {
    const std::string name = lower_case(command.text(flag));
    // rocMLIR's names place the groups too, in either order for a filter.
    const bool is_filter = flag == "fil_layout";
    if (name == "nchw" || name == "ncdhw" || name == "ngc01" || (is_filter && name == "gnc01")) return Layout::nchw;
    if (name == "nhwc" || name == "ndhwc" || name == "n01gc" || (is_filter && name == "gn01c")) return Layout::nhwc;
    throw Indescribable("the layout " + excerpt(command.text(flag)));
  };
  if (command.number("tensor_vect") != 0 || command.number("vector_length") != 1) {
    throw Indescribable("vectorised tensors");
  }
  const Layout layout = layout_of("in_layout");
  if (layout_of("fil_layout") != layout || layout_of("out_layout") != layout) throw Indescribable("mixed layouts");
  return layout;
}

/// A transposed convolution's output is the input of the forward geometry.
Axis driver_axis(const DriverCommand& command, const std::string& letter, bool transposed) {
  Axis axis{.size = command.positive("in_" + letter),
            .taps = command.positive("fil_" + letter),
            .pad = command.number("pad_" + letter),
            .stride = command.positive("conv_stride_" + letter),
            .dilation = command.positive("dilation_" + letter)};
  if (axis.pad < 0) throw Indescribable("negative padding");
  axis.pad_end = axis.pad;
  if (transposed) {
    const std::int64_t output = axis.size;
    axis.size = (output - 1) * axis.stride + axis.reach() - 2 * axis.pad + command.number("trans_output_pad_" + letter);
    fit_end_padding(axis, output);
  }
  return axis;
}

/// The driver's `same` rounds an odd padding down. It applies neither mode to a transposed or dilated convolution.
void apply_pad_mode(Problem& problem, std::string_view mode, bool transposed) {
  if (mode == "default") return;
  if (mode != "same" && mode != "valid") {
    throw InputError(fmt::format("unknown pad_mode {}: use default, same or valid", excerpt(mode)));
  }
  const std::array axes{&problem.d, &problem.h, &problem.w};
  const bool dense = std::ranges::all_of(axes, [](const Axis* axis) { return axis->dilation == 1; }) ||
                     std::ranges::all_of(axes, [](const Axis* axis) { return axis->taps == 1; });
  if (transposed || !dense) return;
  for (Axis* axis : axes) {
    const std::int64_t last_step = (axis->size - 1) % axis->stride + 1;
    axis->pad = axis->pad_end = mode == "same" ? std::max<std::int64_t>(axis->taps - last_step, 0) / 2 : 0;
  }
}

Problem driver_geometry(const DriverCommand& command, bool transposed) {
  const std::int64_t rank = command.number("spatial_dim");
  if (rank != 2 && rank != 3) throw InputError(fmt::format("spatial_dim ({}) must be 2 or 3", rank));
  Problem problem{.n = command.positive("batchsize"),
                  .c = command.positive("in_channels"),
                  .k = command.positive("out_channels"),
                  .groups = std::max<std::int64_t>(command.number("group_count"), 1),
                  .d = rank == 3 ? driver_axis(command, "d", transposed) : Axis{},
                  .h = driver_axis(command, "h", transposed),
                  .w = driver_axis(command, "w", transposed)};
  if (transposed) std::swap(problem.c, problem.k);
  apply_pad_mode(problem, command.text("pad_mode"), transposed);
  return problem;
}

void add_driver_command(std::span<const std::string> arguments, std::int64_t count, ImportedLayers& layers) {
  const std::string& verb = arguments.front();
  if (!verb.starts_with("conv")) {
    layers.remark(fmt::format("ignored {}, which is not a plain convolution", excerpt(verb)));
    return;
  }
  const std::vector<std::string> flags = without_redirections(arguments.subspan(1));
  const DriverCommand command(flags, layers);
  const std::string_view mode = command.text("mode");
  if (mode != "conv" && mode != "trans") {
    throw InputError(fmt::format("unknown mode {}: use conv or trans", excerpt(mode)));
  }
  const std::int64_t mask = command.number("forw");
  if (mask < 0 || mask > 7) throw InputError(fmt::format("forw ({}) must be from 0 to 7", mask));
  Problem problem = driver_geometry(command, mode == "trans");
  problem.dtype = driver_dtype(verb, command);
  problem.layout = driver_layout(command);
  if (problem.dtype == DataType::int8) {
    problem.output_dtype = DataType::fp32;
    layers.remark(kInt32OutputRemark);
  }
  if (command.number("bias") != 0) layers.remark("ignored the bias, which the driver adds in a call of its own");
  std::array passes{Pass::fwd, Pass::dgrad, Pass::wgrad};
  if (mode == "trans") std::swap(passes[0], passes[1]);
  for (std::size_t bit = 0; bit < passes.size(); ++bit) {
    if (mask != 0 && (mask >> bit) % 2 == 0) continue;
    problem.pass = passes.at(bit);
    layers.add({.count = count, .stated = {problem, true, true, true}});
  }
}

void add_driver_line(std::string_view line, std::size_t number, ImportedLayers& layers) {
  const auto commands = shell_commands(line);
  if (commands.empty()) return;
  const auto& words = commands.front();
  // `uniq -c` puts a count and one space before the line. `cat -n` puts a tab, and a log's time stamp has no indent.
  const bool counted = line.starts_with(' ') && trim_spaces(line).starts_with(words[0] + ' ');
  bool has_driver = false;
  for (const auto& command : commands) {
    const auto arguments = driver_arguments(command);
    if (arguments.empty()) continue;
    has_driver = true;
    layers.read_at(number,
                   [&] { add_driver_command(arguments, counted ? to_integer(words[0]).value_or(1) : 1, layers); });
  }
  if (!has_driver) layers.read_at(number, [&] { layers.remark("ignored a line with no MIOpenDriver command"); });
}

bool looks_like_miopen(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    const bool worth_a_look = line.find("MIOpenDriver") != std::string_view::npos || line.starts_with("conv");
    const auto is_driver = [](const ShellCommand& command) { return !driver_arguments(command).empty(); };
    return worth_a_look && std::ranges::any_of(shell_commands(line), is_driver);
  });
}

std::vector<StatedLayer> parse_miopen(std::string_view text, std::string_view source, std::vector<std::string>& notes) {
  ImportedLayers layers(source);
  const auto lines = split(text, '\n');
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::size_t number = i + 1;
    std::string line(lines[i]);
    while (trim_spaces(lines[i]).ends_with('\\') && i + 1 < lines.size()) line.append(" ").append(lines[++i]);
    add_driver_line(line, number, layers);
  }
  return layers.finish(notes);
}

}  // namespace

const Importer kMiopen{.kind = "MIOpenDriver commands", .recognises = looks_like_miopen, .parse = parse_miopen};

}  // namespace convtune
