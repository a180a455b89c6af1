#include "providers/cudnn/engine_config.hpp"

#include <cudnn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/config.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

// In the order of cuDNN's enums.
constexpr auto kNumericalWords = std::to_array<std::string_view>(
    {"tensor cores", "converts inputs down", kLowerPrecisionNote, "FFT", "not deterministic", "Winograd",
     "4x4 Winograd tiles", "6x6 Winograd tiles", "13x13 Winograd tiles", "propagates NaN strictly"});
constexpr auto kBehaviourWords =
    std::to_array<std::string_view>({kCompiledNote, "needs a reordered int8 filter", "needs a reordered int8 bias",
                                     "can fill a CUDA graph directly", "uses cuBLASLt"});

bool has_note(const std::vector<int>& notes, int note) { return std::ranges::find(notes, note) != notes.end(); }

void add_words(std::vector<std::string>& words, const std::vector<int>& notes, std::span<const std::string_view> known,
               std::string_view kind) {
  for (const int note : notes) {
    words.push_back(note < std::ssize(known) ? std::string(known[static_cast<std::size_t>(note)])
                                             : fmt::format("{} note {}", kind, note));
  }
}

}  // namespace

std::string to_text(const EngineConfig& config) {
  std::vector<std::string> knobs;
  for (const auto& [type, value] : config.knobs) knobs.push_back(fmt::format("{}:{}", type, value));
  return fmt::format(
      "{}engine={}{}{}",
      config.engine.form == GraphForm::convolution ? "" : fmt::format("{} ", name_of(config.engine.form)),
      config.engine.index, knobs.empty() ? "" : " knobs=", fmt::join(knobs, ","));
}

EngineConfig parse_engine_config(std::string_view text) {
  const std::string_view whole = text;
  EngineConfig config;
  if (const auto form = find_enum<GraphForm>(text.substr(0, text.find(' ')))) {
    config.engine.form = *form;
    take_word(text);
  }
  config.engine.index = parse_setting(take_word(text), "engine", 0, 1 << 20);
  for (const auto knob : split(text.substr(text.find('=') + 1), ',')) {
    const auto colon = knob.find(':');
    const auto type = to_integer(knob.substr(0, colon)).value_or(0);
    config.knobs[static_cast<int>(std::clamp<std::int64_t>(type, 0, 1023))] =
        to_integer(knob.substr(colon + 1)).value_or(0);
  }
  if (to_text(config) != whole) throw Unsupported("bad configuration: expected one like 'engine=34 knobs=2:3,14:4'");
  return config;
}

bool EngineTraits::is_compiled_at_run_time() const {
  return has_note(behaviour_notes, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
}

bool EngineTraits::uses_tensor_cores() const { return has_note(numerical_notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE); }

bool EngineTraits::reduces_in_lower_precision() const {
  return has_note(numerical_notes, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
}

std::optional<std::string> EngineTraits::find_objection(DataType type) const {
  const bool converts = has_note(numerical_notes, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
  if (type == DataType::fp32 && (converts || uses_tensor_cores())) {
    return "this engine rounds its inputs, and fp32 is strict";
  }
  if (type == DataType::tf32 && converts) return "this engine converts to fp16, which has less range than tf32";
  return std::nullopt;
}

PlanInfo EngineTraits::describe(DataType type) const {
  PlanInfo info{.numerics = type == DataType::tf32 ? Numerics::tf32 : Numerics::direct,
                .deterministic = !has_note(numerical_notes, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)};
  if (has_note(numerical_notes, CUDNN_NUMERICAL_NOTE_FFT)) info.numerics = Numerics::fft;
  for (int note = CUDNN_NUMERICAL_NOTE_WINOGRAD; note <= CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13; ++note) {
    if (has_note(numerical_notes, note)) info.numerics = Numerics::winograd;
  }
  std::vector<std::string> words;
  add_words(words, numerical_notes, kNumericalWords, "numerical");
  add_words(words, behaviour_notes, kBehaviourWords, "behaviour");
  info.notes = fmt::format("{}", fmt::join(words, "; "));
  return info;
}

}  // namespace convtune
