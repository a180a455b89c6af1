// Engines of cuDNN's that are known to be faulty.
#pragma once

#include <limits>
#include <span>

#include "providers/cudnn/engine_config.hpp"

namespace convtune {

/// One rule, in the terms of cudnn-frontend's errata files. What is left empty matches all.
struct Erratum {
  std::string fault;      ///< in words, or the rule's id
  std::string operation;  ///< `ConvFwd`, `ConvBwdData`, `ConvBwdFilter` or `Matmul`, and `_NAME` for each fused step
  std::int64_t engine = 0;
  std::int64_t first_version = 0;  ///< as cudnnGetVersion gives it
  std::int64_t end_version = std::numeric_limits<std::int64_t>::max();
  int capability = 0;
  bool only_3d = false;
  std::map<int, std::int64_t> knobs;
  std::vector<std::int64_t> input_shape;  ///< channels first, with -1 for any size
  std::vector<std::int64_t> filter_shape;
};

/// The cuDNN and the GPU that an engine would run on.
struct CudnnPlatform {
  std::int64_t version = 0;
  int capability = 0;
};

/// The loaded cuDNN, on this thread's GPU.
CudnnPlatform current_platform();

/// The text of an errata file. Throws InputError.
std::vector<Erratum> parse_errata(std::string_view text);

/// The first rule that matches, or null. A rule for one fused graph is applied to every fused graph of that pass.
const Erratum* find_erratum(std::span<const Erratum> errata, const Problem& problem, const EngineConfig& config,
                            CudnnPlatform platform);

/// Those that frameworks refuse. The tuner still tries them, since it verifies what it runs.
std::span<const Erratum> known_errata();

/// The rules in the file that CUDNN_ERRATA_JSON_FILE names, if it is set. Throws MachineError if they cannot be read.
std::vector<Erratum> users_errata();

/// Why the engine should run only on a problem that it was verified on; empty if there is no reason.
std::string doubt_about(const Problem& problem, const EngineConfig& config, const EngineTraits& traits,
                        CudnnPlatform platform);

}  // namespace convtune
