#pragma once

#include "support/kernel_paths.hpp"

namespace convtune {

/// Every way in which a kernel sums, finishes and stores in 8 bits.
inline constexpr auto kEightBitPaths = std::to_array<KernelPath>({
    {"hopper", "n3c128h13w11_k128r1s1_int8_tensorscale+scale+bias+residual+silu+outscale",
     "tile_m=64 tile_n=128 tile_c=128 warpgroups=2 stages=3 pingpong=1 resident=1 bulk_store=1"},
    {"hopper", "n2c48h9w9_k112r3s2_fp8_scale+bias+relu+residual_xof64_yof128_residualof224",
     "tile_m=128 tile_n=112 warpgroups=2 stages=2 multicast=1 any_size=1"},
    {"hopper", "n2c24h9w9_k21r2s2_int8_bias+residual+relu", "tile_m=64 tile_n=16 tile_c=32 warpgroups=1 stages=2"},
    {"hopper", "n1c512h4w4_k24r3s3_pad1_int8_out:fp32", "tile_m=64 tile_n=32 tile_c=128 warpgroups=1 stages=3 split=3"},
    {"hopper", "n1c320h4w4_k16r3s3_pad1_fp8_scale+residual", "tile_m=64 tile_n=16 warpgroups=1 stages=3 split=2"},
    {"hopper", "n2c128d3h6w9_k32t2r3s3_pad1_fp8_out:bf16_scale+bias+residual+imagestats",
     "tile_m=64 tile_n=32 tile_c=128 warpgroups=2 stages=3 pingpong=1"},
    {"hopper", "n1c160h11w9_k32r3s3_pad1_fp8_tensorscale+outscale",
     "tile_m=128 tile_n=32 warpgroups=2 stages=2 halo=2"},
    {"hopper", "n2c64h7w7_k48r3s3_g2_int8_out:fp16_scale_const", "tile_m=64 tile_n=32 tile_c=32 warpgroups=1 stages=2"},
    {"hopper", "n2c32h7w7_k32r1s1_fp8_scale+residual+outscale_yof33", "unfused "},
    {"tiled", "n2c3h19w19_k24r7s7_pad3_stride2_int8_scale+bias+relu", "tile"},
    {"tiled", "n2c6d3h5w5_k7t2r2s2_fp8_out:fp16_bias+residual+gelu", "tile"},
    {"tiled", "n1c160h4w4_k16r3s3_pad1_fp8_scale+residual", "tile"},
    {"tiled", "n2c16h5w5_k8r3s3_int8_out:bf16_scale+stats_xof17", "unfused"},
});

/// Random problems, each with one of the configurations that a search would try. Their kernels start compiling.
inline std::vector<KernelCase> draw_eight_bit_cases(Provider& provider, std::size_t count, double max_flops) {
  AwkwardProblems problems(8, max_flops);
  RandomValues random(9);
  std::vector<KernelCase> cases;
  for (int drawn = 0; cases.size() < count && drawn < 100'000; ++drawn) {
    const Problem problem = random.in_eight_bits(problems.next_of_any_kind());
    if (find_defect(problem)) continue;
    error_of<Unsupported>([&] {
      const auto proposals = provider.propose(problem, Effort::normal);
      const auto chosen = static_cast<std::size_t>(random.between(0, std::ssize(proposals) - 1));
      cases.push_back({&provider, problem, proposals.at(chosen).config});
      provider.prepare(problem, {&cases.back().config, 1});
    });
  }
  return cases;
}

/// Products of one sign are the worst for the short accumulator: in one run, these 9216 would come out 14% short.
inline void expect_deep_fp8_sums_to_stay_accurate(Rig& rig, const Device& device, Compiler& compiler) {
  const Problem problem = parse_problem("n1c1024h3w3_k16r3s3_fp8_out:fp32").problem;
  for (const auto& [family, config] : {std::pair{"hopper", "tile_m=64 tile_n=16 tile_c=128 warpgroups=1 stages=3"},
                                       {"tiled", "tile_m=32 tile_n=16 tile_k=64 warps_m=2 warps_n=1 stages=2"}}) {
    const auto provider = take_named(make_own_providers(device, compiler), family);
    rig.arena.load(problem, 1);
    rig.arena.fill_inputs(0, {{.seed = 1, .largest = 4, .centre = 4}, {.seed = 2, .largest = 4, .centre = 4}});
    compute_reference_in(*rig.backend, rig.arena, 0);
    provider->plan(problem, config)->launch(rig.arena.operands(0), rig.backend->stream());
    const auto given = rig.download(rig.arena.operands(0).y, problem.y_bytes());
    const auto exact = rig.download(rig.arena.reference(0), 8 * problem.k);
    for (std::int64_t i = 0; i < problem.k; ++i)
      EXPECT_NEAR(load_element(given.data(), i, DataType::fp32) / load_element(exact.data(), i, DataType::fp64), 1,
                  0.025)
          << family;
  }
}

}  // namespace convtune
