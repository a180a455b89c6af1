// The steps around a convolution. docs/steps.md says what each computes.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/activation.hpp"
#include "core/names.hpp"

namespace convtune {

struct ActivationRow {
  const char* name;
  bool keeps_whole_numbers;  ///< so the verifier can demand an exact result
  bool has_slope = false;
};

inline constexpr auto kActivations = std::to_array<ActivationRow>({{"none", true},
                                                                   {"relu", true},
                                                                   {"relu6", true},
                                                                   {"silu", false},
                                                                   {"gelu", false},
                                                                   {"leakyrelu", false, true},
                                                                   {"hardswish", false},
                                                                   {"hardsigmoid", false},
                                                                   {"sigmoid", false},
                                                                   {"tanh", false},
                                                                   {"gelutanh", false}});

constexpr const ActivationRow& row_of(Activation activation) {
  return kActivations.at(static_cast<std::size_t>(activation));
}

constexpr auto enum_names(Activation /*tag*/) {
  std::array<const char*, kActivations.size()> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names.at(i) = kActivations.at(i).name;
  return names;
}

/// Whether a step is there, and if so, whether it has its values for each channel, or for each image and channel.
enum class Per { none, channel, image };
constexpr auto enum_names(Per /*tag*/) { return std::array{"none", "channel", "image"}; }

/// On the input of a forward pass or a data gradient: upsample(activation(input * scale + shift)). The result is
/// rounded to the problem's type, and only then padded with zeros.
struct Prologue {
  Per affine = Per::none;
  Activation activation = Activation::none;
  double slope = 0;                 ///< 0 unless the activation has one
  std::array<bool, 3> upsampled{};  ///< along d, h and w: each position comes twice

  auto operator<=>(const Prologue&) const = default;
};

/// On the sums of a forward pass or a data gradient, and rounded once:
///
///   activation(sum * tensor_scale * scale + bias + residual * residual_scale) * output_scale
///
/// Only 8-bit problems have the three scales of one value each. A residual has its own wherever it has 8 bits.
struct Epilogue {
  bool bias = false;
  bool residual = false;
  Activation activation = Activation::none;
  double slope = 0;            ///< 0 unless the activation has one
  bool residual_last = false;  ///< it is added after the activation instead. Only where there are both
  bool scale = false;
  Per statistics = Per::none;  ///< a second output: the mean and the variance of the output as it is stored
  bool tensor_scale = false;
  bool output_scale = false;

  auto operator<=>(const Epilogue&) const = default;
};

/// `none`, or the steps in their order, joined by `+`: `imageaffine+silu+up2hw`.
std::string to_text(const Prologue& prologue);

/// The same: `scale+bias+leakyrelu0.1+residual+stats`.
std::string to_text(const Epilogue& epilogue);

/// Both throw InputError. A `leakyrelu` with no number has a slope of 0.01.
Prologue parse_prologue(std::string_view text);
Epilogue parse_epilogue(std::string_view text);

/// Whether the text opens with the name of one of an epilogue's steps.
bool looks_like_epilogue(std::string_view text);

/// Why the fields contradict each other; nothing if they do not.
std::optional<std::string> find_defect(const Prologue& prologue);
std::optional<std::string> find_defect(const Epilogue& epilogue);

}  // namespace convtune
