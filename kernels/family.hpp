#pragma once

#include "core/config.hpp"
#include "core/device.hpp"
#include "core/provider.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

/// A provider whose candidates are kernels of ours, compiled for the shape. A family lists and ranks configurations,
/// writes each one's source and launches it; this class adds the compiling and the search around the best ones.
class KernelFamily : public Provider {
 public:
  /// `name` is also the family's folder in kernels/. Raise `revision` when a configuration's text comes to mean
  /// something else; a change to the device code is noticed without it. That is the code of kernels/NAME/NAME.cuh and
  /// of `step_files`, with all that they include.
  KernelFamily(std::string name, int revision, Device device, Compiler& compiler,
               std::vector<std::string> step_files = {});

  /// About `count` configurations, best estimate first. Throws Unsupported, saying why, if there is none.
  virtual std::vector<std::string> rank(const Problem& problem, std::size_t count) const = 0;

  /// The whole text for the compiler. Throws Unsupported if the configuration is malformed or does not suit the
  /// problem.
  virtual std::string source(const Problem& problem, const std::string& config) const = 0;

  enum class Relaying { never, as_last_resort, always };

  /// The detours of providers/detour.hpp that are worth trying with this family.
  struct Needs {
    Relaying relaid = Relaying::never;
    bool winograd = false;
    bool folded = false;  ///< it takes strided data gradients
  };
  virtual Needs needs() const { return {}; }

  ProviderInfo info() const override;
  std::vector<Proposal> propose(const Problem& problem, Effort effort) final;
  std::vector<Proposal> refine(const Problem& problem, Effort effort, const Feedback& feedback,
                               TrialMemory& memory) final;
  void anticipate(const Problem& problem, Effort effort) final;
  void prepare(const Problem& problem, std::span<const std::string> configs) final;
  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& config) final;

 protected:
  const Device& device() const { return device_; }
  Compiler& compiler() { return compiler_; }

  /// How many of the ranked configurations a search starts with.
  virtual std::size_t first_round_size(const Problem& problem, Effort effort) const = 0;

  /// Valid configurations one step away, to try once `config` has proved fast.
  virtual std::vector<std::string> neighbours(const Problem& /*problem*/, const std::string& /*config*/) const {
    return {};
  }

  /// The configuration to compile for any size in place of this one. It must do the same work on this problem.
  virtual std::string generalised(const Problem& /*problem*/, const std::string& config) const { return config; }

  /// Other ways to launch the same cubin.
  virtual std::vector<std::string> launch_variants(const std::string& /*config*/) const { return {}; }

  /// The other kernels that the configuration's plan needs.
  virtual std::vector<std::string> step_sources(const Problem& /*problem*/, const std::string& /*config*/) const {
    return {};
  }

  /// `source` is the configuration's own.
  virtual std::unique_ptr<Plan> make_plan(const Problem& problem, const std::string& config,
                                          const std::string& source) = 0;

 private:
  /// With the best also for any size, so that a quick search too leaves a kernel to borrow.
  std::vector<std::string> first_round(const Problem& problem, Effort effort) const;
  /// The same configuration with the sizes as run-time arguments, if that is another one, and valid.
  std::vector<std::string> any_size_variants(const Problem& problem, const std::string& config) const;
  void start_compiling(const Problem& problem, std::span<const std::string> configs, Need need);

  std::string name_;
  int revision_;
  std::vector<std::string> files_;
  Device device_;
  Compiler& compiler_;
};

/// Throws Unsupported unless the problem has no prologue, and its slices are aligned as well as packed tensors would
/// be.
void require_fusable(const Problem& problem);

/// Throws Unsupported if the problem has an 8-bit type.
void require_wide_type(const Problem& problem);

/// Why the problem is not a forward pass in one or two dimensions; nothing if it is.
std::optional<std::string> find_pass_or_rank_obstacle(const Problem& problem);

/// Every family's last setting: its kernels take the height and width as arguments, and so serve other sizes.
inline constexpr std::string_view kAnySizeSetting = " any_size=1";

inline bool is_for_any_size(std::string_view config) { return config.ends_with(kAnySizeSetting); }

/// A configuration's text with its `overlap` setting, which turns on dependent launch, switched.
template <class Config>
std::string with_other_overlap(const std::string& text) {
  auto config = parse_config<Config>(text);
  config.overlap = 1 - config.overlap;
  return format_config(config);
}

constexpr bool has_tensor_core_type(const Problem& problem) {
  return problem.dtype != DataType::fp32 && problem.dtype != DataType::fp64;
}

/// The rounding of a direct algorithm that uses tensor cores wherever the type allows.
constexpr Numerics direct_numerics(DataType type) { return type == DataType::tf32 ? Numerics::tf32 : Numerics::direct; }

}  // namespace convtune
