#include "cli/options/inputs.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/messages.hpp"
#include "core/problem_text.hpp"

namespace convtune {
namespace {

/// A flag takes one word, so that an INPUT may follow it. Given again, it lengthens its list.
CLI::Option* add_list_flag(CLI::App& app, const std::string& flag, const std::string& description,
                           const std::function<std::string&()>& list) {
  const auto store = [flag, list](const CLI::results_t& words) {
    for (const auto& word : words) {
      if (word.empty()) throw CLI::ValidationError(flag, "no value is given");
      list().append(list().empty() ? "" : ",").append(word);
    }
    return true;
  };
  return app.add_option(flag, CLI::callback_t(store), description)->type_name("LIST")->take_all();
}

void add_shape_flags(CLI::App& command, InputRequest& request) {
  // In a group of their own, which has no help flag: CLI11 2.4 and later refuse --h beside -h.
  CLI::App& group = *command.add_option_group(
      "Shape flags",
      "Every combination of their values is a problem. A LIST is 1,8,32 or 8:64:8 or 64:512:x2.\n"
      "One axis at a time: --pad-h, --pad-h-end, --stride-h, --dilation-h, and the same for w and d.");
  group.set_help_flag();
  group.set_help_all_flag();
  const auto add = [&](std::string column, const std::string& description) {
    std::string flag = "--" + column;
    std::ranges::replace(flag, '_', '-');
    return add_list_flag(group, flag, description,
                         [&request, column = std::move(column)]() -> std::string& { return request.shape[column]; });
  };
  add("n", "Batch size (default 1)");
  add("c", "Input channels, over all groups");
  add("h", "Input height");
  add("w", "Input width (default: as h)");
  add("k", "Output channels, over all groups; c for as many as the input");
  add("r", "Filter height");
  add("s", "Filter width (default: as r)");
  add("d", "Input depth, for 3-D");
  add("t", "Filter depth, for 3-D (default: as r)");
  add("pad", "Padding at both ends, or same (default 0)");
  add("stride", "Stride (default 1)");
  add("dilation", "Dilation (default 1)");
  add("groups", "Groups; c for depthwise (default 1)");
  add("epilogue", "Such as bias+relu (default none)");
  add("prologue", "Such as affine+silu+up2hw (default none)");
  add("x_channels", "Channels of the wider tensor that x is a slice of (default: packed)");
  add("y_channels", "The same for y");
  add("residual_channels", "The same for the residual");
  add("constant_filter", "true if a plan may prepare the filter once (default false)");
  add("output_dtype", "fp16, bf16 or fp32, for the output of an fp8 or int8 layer (default: as its input)");
  for (const std::string axis : {"d", "h", "w"}) {
    for (const auto& column : {"pad_" + axis, "pad_" + axis + "_end", "stride_" + axis, "dilation_" + axis}) {
      add(column, "")->group("");
    }
  }
}

}  // namespace

void add_input_options(CLI::App& command, InputRequest& request) {
  command
      .add_option("INPUT", request.inputs,
                  "A problem CSV, a results CSV, " + kinds_besides_csv() +
                      "; - for standard input; a built-in suite such as resnet50; or a problem such as "
                      "n32c64h56w56_k64r3s3_pad1")
      ->type_name("");
  const auto add = [&](const std::string& flag, std::string& list, const std::string& description) {
    add_list_flag(command, flag, description, [&list]() -> std::string& { return list; });
  };
  add("--dtype", request.dtypes, "fp16 (default), bf16, tf32, fp32, fp64, fp8 or int8, where the input states none");
  add("--layout", request.layouts, "nhwc (default) or nchw, where the input states none");
  add("--pass", request.passes, "fwd (default), dgrad or wgrad, where the input states none");
  add("--batch", request.batches, "Batch sizes, in place of the input's");
  add("--size", request.sizes,
      "Sizes of each input's largest image, such as 256, 288x352 or 60%; its other layers scale with it");
  add_shape_flags(command, request);
}

std::vector<Layer> load_layers(const InputRequest& request) {
  Inputs inputs = read_inputs(request);
  for (const auto& note : inputs.notes) print_line("note: {}", note);
  return std::move(inputs.layers);
}

std::vector<Layer> load_permitted_layers(const InputRequest& request) {
  const std::vector<Layer> asked = load_layers(request);
  std::vector<Layer> permitted = with_permitted_types(asked);
  if (!std::ranges::equal(asked, permitted, {}, &Layer::problem, &Layer::problem))
    print_line("note: {}", kTf32ForbiddenNote);
  return permitted;
}

}  // namespace convtune
