#pragma once

#include "core/error.hpp"
#include "kernels/family.hpp"
#include "kernels/kernel.hpp"
#include "kernels/ranking.hpp"
#include "kernels/source.hpp"
#include "kernels/steps/join_parts.hpp"

namespace convtune {

/// What follows from a configuration and a problem.
struct KernelLayout {
  LaunchShape launch;
  Constants constants;  ///< the kernel's `Layout`
  Tiling tiling;
  int parts = 1;  ///< of a weight gradient. With several, the kernel's output is the workspace
};

/// A kernel whose parameters are the pass's two inputs, its output, the sizes, and the steps' operands.
class PointerPlan : public Plan {
 public:
  PointerPlan(const Problem& problem, const KernelLayout& layout, bool any_size, const std::string& source,
              Compiler& compiler)
      : Plan({.workspace_bytes = layout.parts > 1 ? layout.parts * PartsJoin::part_bytes(problem) : 0,
              .numerics = direct_numerics(problem.dtype),
              .dependent_launch = layout.launch.dependent_launch,
              .any_size = any_size}),
        pass_(problem.pass),
        sizes_(kernel_sizes(problem, layout.tiling)),
        shape_(layout.launch),
        kernel_(compiler.kernel(source, layout.launch.shared_bytes)) {
    if (layout.parts > 1) join_.emplace(problem, layout.parts, compiler);
  }

  void launch(const Operands& operands, cudaStream_t stream) const override {
    void* output = pointer_to(operands, output_of(pass_));
    kernel_->launch(shape_, stream, pointer_to(operands, input_of(pass_)),
                    pass_ == Pass::wgrad ? operands.y : operands.w, join_ ? operands.workspace : output,
                    ordered_as(sizes_, operands), step_tensors_of(operands));
    if (join_) join_->launch(operands.workspace, output, stream, shape_.dependent_launch);
  }

 private:
  Pass pass_;
  KernelSizes sizes_;
  LaunchShape shape_;
  std::shared_ptr<const Kernel> kernel_;
  std::optional<PartsJoin> join_;
};

/// A family of such kernels, in kernels/NAME/NAME.cuh, described by pure functions. `Config` has an `overlap` setting,
/// which turns on dependent launch where the GPU has it, and then `any_size`.
template <class Config>
struct PointerKernels {
  const char* name;
  int revision;
  std::array<std::size_t, 3> first_round_sizes;  ///< by effort
  /// Why the family does not take the problem; nothing if it does.
  std::optional<std::string> (*find_obstacle)(const Problem&);
  /// Nothing if the configuration does not suit the problem or fit the device.
  std::optional<KernelLayout> (*lay_out)(const Problem&, const Device&, const Config&);
  /// The cost model, for a configuration that has a layout.
  double (*clocks)(const Problem&, const Device&, const Config&);
  /// Every valid configuration worth compiling.
  std::vector<Estimated<Config>> (*estimate)(const Problem&, const Device&);
  /// What to try once a configuration has proved fast, valid or not. May be null.
  std::vector<Config> (*neighbours)(Config) = nullptr;
  /// Whether fp32 and fp64 depend on this family. It then searches more widely there, and also through Winograd.
  bool carries_wide_types = false;
  /// Whether `find_obstacle` is asked about every pass and rank. Otherwise the family takes only 2-D forward passes.
  bool judges_pass_and_rank = false;
  bool takes_eight_bits = false;
  /// A configuration that does the same work on this problem, and suits other sizes better. May be null.
  Config (*generalised)(const Problem&, Config) = nullptr;
};

template <class Config>
class PointerFamily : public KernelFamily {
 public:
  PointerFamily(const PointerKernels<Config>& kernels, const Device& device, Compiler& compiler)
      : KernelFamily(
            kernels.name, kernels.revision, device, compiler,
            kernels.judges_pass_and_rank ? std::vector<std::string>{PartsJoin::kFile} : std::vector<std::string>{}),
        kernels_(kernels) {}

  std::vector<std::string> rank(const Problem& problem, std::size_t count) const override {
    require_no_obstacle(problem);
    auto texts = cheapest(kernels_.estimate(problem, device()), count);
    if (texts.empty()) throw Unsupported("no tile of this problem fits a multiprocessor");
    return texts;
  }

  Needs needs() const override {
    return {
        .relaid = Relaying::always, .winograd = kernels_.carries_wide_types, .folded = kernels_.judges_pass_and_rank};
  }

  std::string source(const Problem& problem, const std::string& text) const override {
    auto config = parse_config<Config>(text);
    const KernelLayout layout = checked_layout(problem, config);
    config.overlap = 0;  // the launch decides it, so both share one cubin
    const std::string name = kernels_.name;
    return shape_definition(problem, config.any_size != 0, layout.tiling) + config_definition(config) +
           constants_definition("Layout", layout.constants) + include_line("kernels/" + name + "/" + name + ".cuh");
  }

  /// Only between sizes. Between batches a tile keeps its fit to the image, and the recorded times serve as they are.
  std::optional<double> scaling(const Problem& problem, const Problem& other, const std::string& text) const override {
    if (has_same_size(problem, other)) return std::nullopt;
    try {
      const auto config = parse_config<Config>(text);
      checked_layout(problem, config);
      checked_layout(other, config);
      return kernels_.clocks(other, device(), config) / kernels_.clocks(problem, device(), config);
    } catch (const Unsupported&) {
      return std::nullopt;  // plan says why
    }
  }

 protected:
  std::size_t first_round_size(const Problem& problem, Effort effort) const override {
    const std::size_t breadth = kernels_.carries_wide_types && !has_tensor_core_type(problem) ? 3 : 1;
    return breadth * kernels_.first_round_sizes.at(static_cast<std::size_t>(effort));
  }

  std::vector<std::string> neighbours(const Problem& problem, const std::string& text) const override {
    if (kernels_.neighbours == nullptr) return {};
    std::vector<std::string> texts;
    for (const Config& config : kernels_.neighbours(parse_config<Config>(text))) {
      if (kernels_.lay_out(problem, device(), config)) texts.push_back(format_config(config));
    }
    return texts;
  }

  std::string generalised(const Problem& problem, const std::string& text) const override {
    if (kernels_.generalised == nullptr) return text;
    return format_config(kernels_.generalised(problem, parse_config<Config>(text)));
  }

  std::vector<std::string> launch_variants(const std::string& text) const override {
    if (!has_dependent_launch()) return {};
    return {with_other_overlap<Config>(text)};
  }

  std::vector<std::string> step_sources(const Problem& problem, const std::string& text) const override {
    const int parts = checked_layout(problem, parse_config<Config>(text)).parts;
    return parts > 1 ? std::vector{PartsJoin::source(problem, parts)} : std::vector<std::string>{};
  }

  std::unique_ptr<Plan> make_plan(const Problem& problem, const std::string& text, const std::string& source) override {
    const auto config = parse_config<Config>(text);
    KernelLayout layout = checked_layout(problem, config);
    layout.launch.dependent_launch = config.overlap != 0 && has_dependent_launch();
    return std::make_unique<PointerPlan>(problem, layout, config.any_size != 0, source, compiler());
  }

 private:
  bool has_dependent_launch() const { return device().capability >= 90; }

  void require_no_obstacle(const Problem& problem) const {
    if (const auto obstacle = find_pass_or_rank_obstacle(problem); obstacle && !kernels_.judges_pass_and_rank)
      throw Unsupported(*obstacle);
    if (!kernels_.takes_eight_bits) require_wide_type(problem);
    require_fusable(problem);
    if (device().capability < 80) throw Unsupported("needs compute capability 8.0 or later");
    if (device().capability < 89 && problem.dtype == DataType::fp8)
      throw Unsupported("needs compute capability 8.9 or later for fp8");
    if (problem.epilogue.statistics != Per::none) throw Unsupported("fuses no statistics");
    if (const auto obstacle = kernels_.find_obstacle(problem)) throw Unsupported(*obstacle);
  }

  KernelLayout checked_layout(const Problem& problem, const Config& config) const {
    require_no_obstacle(problem);
    if (auto layout = kernels_.lay_out(problem, device(), config)) return std::move(*layout);
    throw Unsupported("this configuration does not suit the problem or the GPU");
  }

  PointerKernels<Config> kernels_;
};

}  // namespace convtune
