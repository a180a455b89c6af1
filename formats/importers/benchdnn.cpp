// The shape files of oneDNN's benchdnn: descriptors such as `mb1ic3ih224oc64oh112kh7sh2ph3n"conv1*2"`.
#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/importers/imported.hpp"
#include "formats/importers/importers.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

/// The key that `text` opens with, if a number follows it; else nothing.
std::string_view descriptor_key(std::string_view text) {
  const std::string_view key = text.substr(0, text.starts_with('g') ? 1 : 2);
  if (text.size() == key.size() || text.substr(key.size(), 1).find_first_of("-0123456789") != 0) return {};
  const bool of_axis = key.find_first_of("iokspd") == 0 && key.find_first_of("dhw", 1) == 1;
  return of_axis || key == "g" || key == "mb" || key == "ic" || key == "oc" ? key : std::string_view{};
}

/// Takes the next descriptor off a line; empty at its end or its comment. A quoted name may hold spaces and `#`.
std::string_view take_descriptor(std::string_view& line) {
  line = trim_spaces(line);
  bool quoted = false;
  std::size_t end = 0;
  for (; end < line.size() && (quoted || (line[end] != ' ' && line[end] != '\t' && line[end] != '#')); ++end) {
    if (line[end] == '"') quoted = !quoted;
  }
  const std::string_view word = line.substr(0, end);
  line.remove_prefix(end);
  return word;
}

class BenchdnnDescriptor {
 public:
  explicit BenchdnnDescriptor(std::string_view text) {
    while (!text.empty() && !text.starts_with('n')) {
      if (text.starts_with('_')) {
        text.remove_prefix(1);
        continue;
      }
      const std::string key(descriptor_key(text));
      if (key.empty()) {
        throw InputError(fmt::format("expected a benchdnn key and its number, such as ic64, at {}", excerpt(text)));
      }
      text.remove_prefix(key.size());
      const std::string_view number = text.substr(0, text.find_first_not_of("0123456789", 1));
      values_[key] = read_extent(key, number);
      text.remove_prefix(number.size());
    }
    if (!text.empty()) read_name(text.substr(1));
  }

  StatedLayer layer() const {
    Problem problem{.n = positive("mb", 2), .c = positive("ic"), .k = positive("oc"), .groups = positive("g", 1)};
    if (has_axis('d')) {
      const bool cube = !has_axis('h') && !has_axis('w');
      problem.d = axis('d');
      problem.h = axis(cube ? 'd' : 'h');
      problem.w = axis(cube ? 'd' : 'w');
    } else if (has_axis('h') || !has_axis('w')) {
      problem.h = axis('h');
      problem.w = axis(has_axis('w') ? 'w' : 'h');
    } else {
      problem.w = axis('w');
    }
    return {.name = name_, .count = count_, .stated = {.problem = problem}};
  }

 private:
  void read_name(std::string_view text) {
    if (text.starts_with('"')) {
      if (text.find('"', 1) != text.size() - 1) {
        throw InputError(fmt::format("the name {} must come last, and end with a quote", excerpt(text)));
      }
      text = text.substr(1, text.size() - 2);
    }
    const auto star = text.rfind('*');
    const auto after = star == std::string_view::npos ? std::string_view{} : text.substr(star + 1);
    if (!after.empty() && after.find_first_not_of("0123456789") == std::string_view::npos) {
      count_ = read_extent("count", after);
      text = text.substr(0, star);
    }
    name_ = text;
  }

  std::optional<std::int64_t> find(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  std::int64_t positive(const std::string& key, std::optional<std::int64_t> fallback = std::nullopt) const {
    const auto value = values_.contains(key) ? find(key) : fallback;
    if (!value) throw InputError(fmt::format("the descriptor lacks {}", key));
    if (*value < 1) throw InputError(fmt::format("{} ({}) must be at least 1", key, *value));
    return *value;
  }

  /// A stride, padding or dilation that is the default does not make an axis.
  bool has_axis(char letter) const {
    const auto value = [&](char kind, std::int64_t fallback) { return find({kind, letter}).value_or(fallback); };
    return value('i', 0) != 0 || value('k', 0) != 0 || value('o', 0) != 0 || value('s', 1) != 1 || value('p', 0) != 0 ||
           value('d', 0) != 0;
  }

  Axis axis(char letter) const {
    const std::int64_t gaps = find({'d', letter}).value_or(0);  // benchdnn counts the gaps between taps
    if (gaps < 0) throw InputError(fmt::format("d{} ({}) must be at least 0", letter, gaps));
    Axis result{.size = positive({'i', letter}),
                .taps = positive({'k', letter}),
                .stride = positive({'s', letter}, 1),
                .dilation = gaps + 1};
    const auto pad = find({'p', letter});
    if (pad.value_or(0) < 0) throw Indescribable("negative padding");
    result.pad = result.pad_end = pad.value_or(0);
    if (find({'o', letter}).value_or(0) == 0) return result;
    const std::int64_t output = positive({'o', letter});
    if (!pad) result.pad = ((output - 1) * result.stride - result.size + result.reach()) / 2;
    fit_end_padding(result, output);
    return result;
  }

  std::map<std::string, std::int64_t> values_;
  std::string name_;
  std::int64_t count_ = 1;
};

void add_descriptor(std::string_view word, ImportedLayers& layers) {
  if (word.starts_with("--")) {
    throw InputError(fmt::format(
        "{} is an option of benchdnn: give a file of shapes alone, and use --dtype, --layout, --pass and --batch",
        excerpt(word)));
  }
  layers.add(BenchdnnDescriptor(word).layer());
}

bool looks_like_benchdnn(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    std::string_view word = take_descriptor(line);
    while (word.starts_with("--")) word = take_descriptor(line);
    return !descriptor_key(word).empty() && word.find("ic") < word.find_first_of(",;|=n");
  });
}

std::vector<StatedLayer> parse_benchdnn(std::string_view text, std::string_view source,
                                        std::vector<std::string>& notes) {
  ImportedLayers layers(source);
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    for (auto word = take_descriptor(line); !word.empty(); word = take_descriptor(line)) {
      layers.read_at(number, [&] { add_descriptor(word, layers); });
    }
  }
  return layers.finish(notes);
}

}  // namespace

const Importer kBenchdnn{.kind = "benchdnn shapes", .recognises = looks_like_benchdnn, .parse = parse_benchdnn};

}  // namespace convtune
