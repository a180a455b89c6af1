#include "providers/cudnn/errata.hpp"

#include <cudnn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "core/cuda.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/tensors.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

/// A list such as ["k2=4", "k3=0"].
std::map<int, std::int64_t> erratum_knobs(const std::vector<std::string>& words) {
  std::map<int, std::int64_t> knobs;
  for (const std::string& word : words) {
    const auto parts = split(word, '=');
    const bool is_pair = parts.size() == 2 && word.starts_with('k');
    const auto type = is_pair ? to_integer(parts[0].substr(1)) : std::nullopt;
    const auto value = is_pair ? to_integer(parts[1]) : std::nullopt;
    if (!type || !value) throw InputError(fmt::format("the knob '{}' is not like 'k2=4'", word));
    knobs[static_cast<int>(*type)] = *value;
  }
  return knobs;
}

Erratum erratum_from(const Json& rule) {
  using Shape = std::vector<std::int64_t>;
  Erratum erratum{.fault = rule.value("rule_id", ""),
                  .operation = rule.at("operation"),
                  .engine = rule.at("engine"),
                  .first_version = rule.value("cudnn_version_start", std::int64_t{0}),
                  .knobs = erratum_knobs(rule.value("knob", std::vector<std::string>{})),
                  .input_shape = rule.value("input_shape", Shape{}),
                  .filter_shape = rule.value("filter_shape", Shape{})};
  if (const auto end = rule.value("cudnn_version_end", std::int64_t{-1}); end >= 0) erratum.end_version = end;
  if (Shape& shape = erratum.input_shape; !shape.empty()) {
    const std::string order = rule.at("shape_format");
    if (shape.size() < 4 || (order != "NCHW" && order != "NHWC"))
      throw InputError("input_shape takes four sizes or five, and a shape_format of NCHW or NHWC");
    if (order == "NHWC") std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  }
  return erratum;
}

bool is_for_operation(const Erratum& erratum, const Problem& problem, GraphForm form) {
  const std::string_view core =
      form == GraphForm::matmul
          ? "Matmul"
          : std::array{"ConvFwd", "ConvBwdData", "ConvBwdFilter"}.at(static_cast<std::size_t>(problem.pass));
  const auto parts = split(erratum.operation, '_');
  const bool is_fused = problem.epilogue != Epilogue{} || problem.prologue != Prologue{};
  return std::ranges::count(parts, core) > 0 && is_fused == (parts.size() > 1);
}

/// cudnn-frontend compares only as many sizes as the rule has.
bool has_shape(const Problem& problem, Tensor tensor, const std::vector<std::int64_t>& wanted) {
  const auto sizes = shape_of(problem, tensor).sizes(problem.is_3d());
  const auto agree = [](std::int64_t asked, std::int64_t size) { return asked == -1 || asked == size; };
  return std::ranges::mismatch(wanted, sizes, agree).in1 == wanted.end();
}

}  // namespace

CudnnPlatform current_platform() {
  int gpu_index = 0;
  check_cuda(cudaGetDevice(&gpu_index), "asking for the current GPU");
  return {static_cast<std::int64_t>(cudnnGetVersion()),
          10 * gpu_attribute(cudaDevAttrComputeCapabilityMajor, gpu_index) +
              gpu_attribute(cudaDevAttrComputeCapabilityMinor, gpu_index)};
}

std::vector<Erratum> parse_errata(std::string_view text) {
  try {
    std::vector<Erratum> errata;
    std::ranges::transform(Json::parse(text).at("rules").get<std::vector<Json>>(), std::back_inserter(errata),
                           erratum_from);
    return errata;
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("it is no errata file of cudnn-frontend's: {}", error.what()));
  }
}

const Erratum* find_erratum(std::span<const Erratum> errata, const Problem& problem, const EngineConfig& config,
                            CudnnPlatform platform) {
  const auto found = std::ranges::find_if(errata, [&](const Erratum& erratum) {
    return erratum.engine == config.engine.index && is_for_operation(erratum, problem, config.engine.form) &&
           erratum.first_version <= platform.version && platform.version < erratum.end_version &&
           (erratum.capability == 0 || erratum.capability == platform.capability) &&
           (!erratum.only_3d || problem.is_3d()) && std::ranges::includes(config.knobs, erratum.knobs) &&
           has_shape(problem, Tensor::x, erratum.input_shape) && has_shape(problem, Tensor::w, erratum.filter_shape);
  });
  return found == errata.end() ? nullptr : &*found;
}

// As PyTorch 2.16 has them. It allows the first three with cuBLAS 13.6.1 or newer; this does not wait to load cuBLAS.
std::span<const Erratum> known_errata() {
  static const std::vector<Erratum> kErrata{
      {.fault = "illegal accesses", .operation = "ConvFwd", .engine = 58, .first_version = 92300, .capability = 120},
      {.fault = "illegal accesses",
       .operation = "ConvBwdData",
       .engine = 63,
       .first_version = 92300,
       .capability = 120},
      {.fault = "illegal accesses",
       .operation = "ConvBwdFilter",
       .engine = 63,
       .first_version = 92300,
       .capability = 120},
      {.fault = "results that differ between runs",
       .operation = "ConvFwd",
       .engine = 5,
       .first_version = 92301,
       .end_version = 92400,
       .capability = 86},
      {.fault = "wrong results",
       .operation = "ConvFwd",
       .engine = 23,
       .first_version = 90800,
       .end_version = 91500,
       .only_3d = true},
      {.fault = "numerical errors", .operation = "ConvBwdData", .engine = 23, .only_3d = true}};
  return kErrata;
}

std::vector<Erratum> users_errata() {
  const char* path = std::getenv("CUDNN_ERRATA_JSON_FILE");
  if (path == nullptr || *path == '\0') return {};
  try {
    return parse_errata(read_file(path));
  } catch (const InputError& error) {
    throw MachineError(
        fmt::format("CUDNN_ERRATA_JSON_FILE is '{}': {}. Mend the file, or unset it", path, error.what()));
  }
}

std::string doubt_about(const Problem& problem, const EngineConfig& config, const EngineTraits& traits,
                        CudnnPlatform platform) {
  const std::int64_t engine = config.engine.index;
  if (traits.reduces_in_lower_precision()) return fmt::format("engine {} adds in less than fp32", engine);
  const Erratum* erratum = find_erratum(known_errata(), problem, config, platform);
  return erratum == nullptr ? "" : fmt::format("engine {} is known for {}", engine, erratum->fault);
}

}  // namespace convtune
