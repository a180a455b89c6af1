#include "formats/inputs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "formats/importers/importers.hpp"
#include "formats/layer_list.hpp"
#include "formats/non_inputs.hpp"
#include "formats/problems/problem_csv.hpp"
#include "formats/problems/problem_table.hpp"
#include "formats/problems/suites.hpp"
#include "formats/problems/sweep_toml.hpp"
#include "formats/results/results_csv.hpp"
#include "formats/text/cell_text.hpp"
#include "formats/text/text_file.hpp"

namespace convtune {
namespace {

std::string suite_names() {
  std::vector<std::string_view> names;
  for (const Suite& suite : built_in_suites()) names.push_back(suite.alias.empty() ? suite.name : suite.alias);
  return fmt::format("{}", fmt::join(names, ", "));
}

bool is_blank_or_comment(std::string_view line) {
  line = trim_spaces(line);
  return line.empty() || line.starts_with('#');
}

bool looks_like_problem_list(std::string_view text) {
  const auto lines = split(text, '\n');
  const auto first = std::ranges::find_if_not(lines, is_blank_or_comment);
  return first != lines.end() && looks_like_problem(trim_spaces(*first)) && first->find(',') == std::string_view::npos;
}

/// A dot in a problem's text belongs to a slope, so a digit follows it. In a file's name, an extension does.
bool looks_like_path(std::string_view input) {
  const std::string extension = lower_case(std::filesystem::path(input).extension().string());
  return input.find('/') != std::string_view::npos ||
         (extension.size() > 1 && extension[1] >= 'a' && extension[1] <= 'z');
}

Sweep sweep_of_flags(const InputRequest& request) {
  Sweep sweep{.source = "the shape flags"};
  std::vector<std::string> flags;
  for (const auto& [name, list] : request.shape) {
    std::string& flag = flags.emplace_back("--" + name);
    std::ranges::replace(flag, '_', '-');
    with_place(flag, [&] {
      const auto field = parse_enum<Field>("shape flag", name);
      sweep.values[field] = expand_list(field, list);
    });
  }
  if (const auto missing = missing_sizes(sweep); !missing.empty()) {
    const std::string advice =
        request.inputs.empty()
            ? "--c, --h, --k and --r are required"
            : fmt::format(
                  "those given ({}) describe problems of their own and leave an INPUT alone; --batch changes its n, "
                  "and --size its image. For any other field, edit the CSV that `convtune shapes` makes of it",
                  fmt::join(flags, ", "));
    throw InputError(fmt::format("the shape flags lack --{}: {}", fmt::join(missing, ", --"), advice));
  }
  return sweep;
}

class InputReader {
 public:
  explicit InputReader(const InputRequest& request) : list_(request) {}

  /// A suite goes before a file of the same name, since `core` is also a common name for a folder or a crash dump.
  void add_input(const std::string& input) {
    std::error_code error;
    const auto type = std::filesystem::status(input, error).type();
    if (const auto suite = find_suite(input)) {
      if (type == std::filesystem::file_type::regular) {
        notes_.push_back(fmt::format("{0} is the built-in suite; for the file of that name, write ./{0}", input));
      }
      add_text(suite->csv, input);
    } else if (looks_like_problem(input) && error && !looks_like_path(input)) {
      list_.add({.stated = parse_problem(input, TypeIs::open)});
    } else if (input == "-" || type != std::filesystem::file_type::not_found) {
      add_file(input);
    } else {
      add_text(suite_for_missing_file(input).csv, input);
    }
    list_.end_input(source_name(input), notes_);
  }

  void add_flags(const Sweep& sweep) {
    add_sweep(sweep);
    list_.end_input(sweep.source, notes_);
  }

  Inputs finish() { return list_.finish(std::move(notes_)); }

 private:
  static Suite suite_for_missing_file(std::string_view input) {
    constexpr std::string_view kExtension = ".csv";
    if (input.ends_with(kExtension)) {
      if (const auto suite = find_suite(input.substr(0, input.size() - kExtension.size()))) return *suite;
    }
    throw InputError(fmt::format(
        "{}: no such file. An INPUT is a file, -, a problem such as n32c64h56w56_k64r3s3_pad1, or a built-in suite: {}",
        input.empty() ? "''" : input, suite_names()));
  }

  void add(const StatedLayer& layer) {
    list_.add(layer);
    ++added_;
  }

  void add_all(const std::vector<StatedLayer>& layers) {
    for (const StatedLayer& layer : layers) add(layer);
  }

  void add_sweep(const Sweep& sweep) {
    const auto layers = expand_sweep(sweep, notes_);
    list_.add_alternatives(layers);
    added_ += layers.size();
  }

  /// A log or a trace may be larger than the memory, so it is told by its start and never held whole.
  void add_file(const std::string& path) {
    InputFile file(path);
    std::string block = file.next_block();
    if (const auto advice = explain_non_input(block, path)) {
      throw InputError(fmt::format("{}: {}", source_name(path), *advice));
    }
    const bool ends_lines_with_cr = block.find('\n') == std::string::npos && block.find('\r') != std::string::npos;
    for (const Importer& importer : {CONVTUNE_IMPORTERS}) {
      if (importer.stream == nullptr || ends_lines_with_cr || !importer.recognises(block)) continue;
      const auto next_block = [&] { return block.empty() ? file.next_block() : std::exchange(block, ""); };
      add_all(importer.stream(next_block, source_name(path), notes_));
      return;
    }
    add_text(file.text(std::move(block)), source_name(path));
  }

  void add_text(std::string_view text, const std::string& source) {
    const std::size_t added_before = added_;
    if (has_problem_header(text) || !add_other_than_table(text, source)) add_table(text, source);
    if (added_ == added_before) throw InputError(fmt::format("{}: has a header but no problems", source));
  }

  /// Returns whether the text is of one of these kinds.
  bool add_other_than_table(std::string_view text, const std::string& source) {
    // A log comes here if it needed decoding, or stands after much of the program's own output.
    for (const Importer& importer : {CONVTUNE_IMPORTERS}) {
      if (!importer.recognises(text)) continue;
      add_all(importer.read(text, source, notes_));
      return true;
    }
    if (looks_like_toml(text)) {
      for_each_toml_sweep(text, source, [&](const Sweep& sweep) { add_sweep(sweep); });
    } else if (looks_like_problem_list(text)) {
      add_problem_list(text, source);
    } else {
      return false;
    }
    return true;
  }

  void add_table(std::string_view text, const std::string& source) {
    if (is_results_csv(text)) {
      add_results(text, source);
    } else if (trim_spaces(text).empty() || resembles_problem_table(text)) {
      add_all(parse_problem_csv(text, source, notes_));
    } else {
      throw InputError(fmt::format(
          "{}: found no header with the columns n,c,h,w,k,r,s, and it is no other kind of file that convtune reads: {}",
          source, kinds_besides_csv()));
    }
  }

  void add_problem_list(std::string_view text, std::string_view source) {
    std::size_t number = 0;
    for (const auto line : split(text, '\n')) {
      ++number;
      if (is_blank_or_comment(line)) continue;
      with_place(fmt::format("{}:{}", source, number),
                 [&] { add({.stated = parse_problem(trim_spaces(line), TypeIs::open)}); });
    }
  }

  /// A layer that was measured on two GPUs, or cold and warm, still occurs `count` times.
  void add_results(std::string_view text, std::string_view source) {
    std::set<std::pair<std::string, Problem>> seen;
    for (const LayerResult& result : parse_results(text, source, &notes_)) {
      const auto& [name, count, problem] = result.layer;
      if (!seen.emplace(name, problem).second) continue;
      add({name, count, {.problem = problem, .has_dtype = true, .has_layout = true, .has_pass = true}});
    }
  }

  LayerList list_;
  std::vector<std::string> notes_;
  std::size_t added_ = 0;
};

}  // namespace

std::string kinds_besides_csv() {
  std::string kinds = "a TOML sweep";
  for (const Importer& importer : {CONVTUNE_IMPORTERS}) kinds.append(", ").append(importer.kind);
  return kinds + " or a list of problems' texts";
}

Inputs read_inputs(const InputRequest& request) {
  if (request.inputs.empty() && request.shape.empty()) {
    throw InputError(fmt::format(
        "no input: give a file, a problem such as n32c64h56w56_k64r3s3_pad1, shape flags such as --c 64 --h 56 --k 64 "
        "--r 3, or a built-in suite: {}",
        suite_names()));
  }
  InputReader reader(request);
  for (const auto& input : request.inputs) reader.add_input(input);
  if (!request.shape.empty()) reader.add_flags(sweep_of_flags(request));
  return reader.finish();
}

std::vector<Layer> with_permitted_types(std::span<const Layer> asked) {
  std::vector<Layer> layers;
  std::map<Problem, std::size_t> places;
  for (const Layer& layer : asked) {
    const Problem problem = with_permitted_type(layer.problem);
    if (const auto [place, is_new] = places.emplace(problem, layers.size()); is_new) {
      layers.push_back({layer.name == to_text(layer.problem) ? to_text(problem) : layer.name, layer.count, problem});
    } else {
      layers[place->second].count += layer.count;
    }
  }
  return layers;
}

}  // namespace convtune
