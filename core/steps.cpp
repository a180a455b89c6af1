#include "core/steps.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

constexpr double kUsualSlope = 0.01;
// Kernels take the slope in fp32, and the verifier's outputs must stay within the range of fp16.
constexpr double kLargestSlope = 16;

// By Per.
constexpr std::array<std::string_view, 3> kAffineWords{"", "affine", "imageaffine"};
constexpr std::array<std::string_view, 3> kStatisticsWords{"", "stats", "imagestats"};

constexpr std::string_view kUpsampleWord = "up2";
constexpr std::string_view kAxisLetters = "dhw";

std::string activation_word(Activation activation, double slope) {
  if (activation == Activation::none) return "";
  const ActivationRow& row = row_of(activation);
  return row.has_slope ? fmt::format("{}{}", row.name, slope + 0.0) : row.name;  // the sum turns -0 into 0
}

std::string joined_steps(std::vector<std::string> words) {
  std::erase(words, "");
  return words.empty() ? "none" : fmt::format("{}", fmt::join(words, "+"));
}

/// Takes words off the front of a list of steps. Each method takes nothing if the next word is not its own.
class StepReader {
 public:
  explicit StepReader(std::string_view text) : words_(split(text, '+')) { take("none"); }

  bool is_done() const { return !words_.empty() && next_ == words_.size() && (next_ == 1 || words_[0] != "none"); }

  bool take(std::string_view word) { return taken_if(!word.empty() && peek() == word); }

  Per take_one_of(const std::array<std::string_view, 3>& words) {
    return take(words[1]) ? Per::channel : take(words[2]) ? Per::image : Per::none;
  }

  void take_activation(Activation& activation, double& slope) {
    for (std::size_t i = 1; i < kActivations.size(); ++i) {
      const ActivationRow& row = kActivations.at(i);
      if (!peek().starts_with(row.name)) continue;
      const std::string_view number = peek().substr(std::string_view(row.name).size());
      double value = row.has_slope ? kUsualSlope : 0;
      const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
      const bool is_slope = row.has_slope && error == std::errc{} && end == number.data() + number.size();
      if (!taken_if(number.empty() || is_slope)) continue;
      activation = static_cast<Activation>(i);
      slope = value;
      return;
    }
  }

  std::array<bool, 3> take_upsampling() {
    if (!peek().starts_with(kUpsampleWord)) return {};
    std::string_view letters = peek().substr(kUpsampleWord.size());
    std::array<bool, 3> axes{};
    for (std::size_t i = 0; i < axes.size(); ++i) {
      axes.at(i) = letters.starts_with(kAxisLetters[i]);
      letters.remove_prefix(axes.at(i) ? 1 : 0);
    }
    taken_if(letters.empty() && axes != std::array<bool, 3>{});
    return axes;
  }

 private:
  std::string_view peek() const { return next_ < words_.size() ? words_[next_] : ""; }

  bool taken_if(bool matches) {
    next_ += matches ? 1 : 0;
    return matches;
  }

  std::vector<std::string_view> words_;
  std::size_t next_ = 0;
};

std::string activation_choices() {
  std::vector<std::string> words;
  for (const ActivationRow& row : std::span(kActivations).subspan(1))
    words.push_back(fmt::format("{}{}", row.name, row.has_slope ? "0.1 or another slope" : ""));
  return fmt::format("{}", fmt::join(words, ", "));
}

std::optional<std::string> slope_defect(Activation activation, double slope) {
  if (!row_of(activation).has_slope && slope != 0)
    return fmt::format("a slope ({}) belongs to leakyrelu, not to {}", slope, name_of(activation));
  if (std::abs(slope) <= kLargestSlope) return std::nullopt;
  return fmt::format("the slope ({}) must lie between -{} and {}", slope, kLargestSlope, kLargestSlope);
}

}  // namespace

std::string to_text(const Prologue& prologue) {
  std::string axes;
  for (std::size_t i = 0; i < kAxisLetters.size(); ++i) axes.append(prologue.upsampled.at(i) ? 1 : 0, kAxisLetters[i]);
  return joined_steps({std::string(kAffineWords.at(static_cast<std::size_t>(prologue.affine))),
                       activation_word(prologue.activation, prologue.slope),
                       axes.empty() ? "" : std::string(kUpsampleWord) + axes});
}

std::string to_text(const Epilogue& epilogue) {
  return joined_steps({epilogue.tensor_scale ? "tensorscale" : "", epilogue.scale ? "scale" : "",
                       epilogue.bias ? "bias" : "", epilogue.residual && !epilogue.residual_last ? "residual" : "",
                       activation_word(epilogue.activation, epilogue.slope), epilogue.residual_last ? "residual" : "",
                       epilogue.output_scale ? "outscale" : "",
                       std::string(kStatisticsWords.at(static_cast<std::size_t>(epilogue.statistics)))});
}

Prologue parse_prologue(std::string_view text) {
  StepReader reader(text);
  Prologue prologue{.affine = reader.take_one_of(kAffineWords)};
  reader.take_activation(prologue.activation, prologue.slope);
  prologue.upsampled = reader.take_upsampling();
  if (!reader.is_done()) {
    throw InputError(
        fmt::format("unknown prologue '{}': use none, or affine or imageaffine, an activation, and up2 with its axes "
                    "(up2w, up2hw, up2dhw), in that order, joined by +. The activations are {}",
                    text, activation_choices()));
  }
  if (const auto defect = find_defect(prologue)) throw InputError(*defect);
  return prologue;
}

Epilogue parse_epilogue(std::string_view text) {
  StepReader reader(text);
  Epilogue epilogue{.tensor_scale = reader.take("tensorscale")};
  epilogue.scale = reader.take("scale");
  epilogue.bias = reader.take("bias");
  epilogue.residual = reader.take("residual");
  reader.take_activation(epilogue.activation, epilogue.slope);
  if (!epilogue.residual) epilogue.residual = epilogue.residual_last = reader.take("residual");
  epilogue.output_scale = reader.take("outscale");
  epilogue.statistics = reader.take_one_of(kStatisticsWords);
  if (!reader.is_done()) {
    throw InputError(
        fmt::format("unknown epilogue '{}': use none, or scale, bias, an activation with residual before or after it, "
                    "and stats or imagestats, in that order, joined by +. In fp8 and int8, tensorscale may open it, "
                    "and outscale come before the statistics. The activations are {}",
                    text, activation_choices()));
  }
  if (const auto defect = find_defect(epilogue)) throw InputError(*defect);
  return epilogue;
}

bool looks_like_epilogue(std::string_view text) {
  const auto opens = [&](std::string_view word) { return text.starts_with(word); };
  return std::ranges::any_of(enum_names(Activation{}), opens) ||
         std::ranges::any_of(std::array{"tensorscale", "scale", "bias", "residual", "outscale"}, opens) ||
         std::ranges::any_of(std::span(kStatisticsWords).subspan(1), opens);
}

std::optional<std::string> find_defect(const Prologue& prologue) {
  return slope_defect(prologue.activation, prologue.slope);
}

std::optional<std::string> find_defect(const Epilogue& epilogue) {
  if (epilogue.residual_last && (!epilogue.residual || epilogue.activation == Activation::none))
    return "a residual after the activation needs both a residual and an activation";
  return slope_defect(epilogue.activation, epilogue.slope);
}

}  // namespace convtune
