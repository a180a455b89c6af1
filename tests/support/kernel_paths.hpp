#pragma once

#include "support/random_cases.hpp"

namespace convtune {

struct KernelPath {
  const char* family;
  const char* problem;
  const char* config;  ///< or, with no settings, the start of one that a search proposes
};

/// Small problems that between them reach every way in which a kernel loads, finishes and stores.
inline constexpr auto kKernelPaths = std::to_array<KernelPath>({
    {"hopper", "n3c64h13w11_k128r1s1_bias+residual+relu",
     "tile_m=64 tile_n=128 warpgroups=2 stages=3 pingpong=1 resident=1 bulk_store=1"},
    {"hopper", "n3c32h13w11_k152r3s1_bf16_residual+gelu",
     "tile_m=128 tile_n=80 tile_c=32 warpgroups=2 stages=2 multicast=2"},
    {"hopper", "n2c64h9w9_k21r1s2_bias+residual+relu6", "tile_m=192 tile_n=16 warpgroups=3 stages=2 multicast=1"},
    {"hopper", "n1c64h7w7_k24r3s3_pad1_bias+residual+silu", "tile_m=64 tile_n=32 warpgroups=1 stages=3 split=3"},
    {"hopper", "n2c64h5w5_k19r2s2_nchw_bias+residual", "tile_m=64 tile_n=32 warpgroups=1 stages=2 split=2"},
    {"hopper", "n3c24h8w8_k80r3s3_pad1_nchw_bias+relu", "tile_m=128 tile_n=80 tile_c=32 warpgroups=2 stages=4"},
    {"hopper", "n3c16h7w7_k19r1s1_bf16_nchw", "tile_m=64 tile_n=32 tile_c=16 warpgroups=1 stages=2"},
    {"hopper", "n2c36h9w9_k40r3s3_stride2_tf32_bias+residual+gelu",
     "tile_m=64 tile_n=48 tile_c=32 warpgroups=1 stages=4"},
    {"hopper", "n2c7h14w14_k19r3s3_tf32_nchw", "tile_m=128 tile_n=16 tile_c=8 warpgroups=2 stages=4 pingpong=1"},
    {"hopper", "n1c64h5w5_k16r3s3_tf32", "tile_m=64 tile_n=16 tile_c=16 warpgroups=1 stages=4 split=4"},
    {"hopper", "n3c80h12w14_k72r1s1_nchw_bias+residual+relu", "tile_m=192 tile_n=48 warpgroups=3 stages=2"},
    {"hopper", "n5c44h8w7_k64r1s1_bf16_nchw", "tile_m=256 tile_n=32 tile_c=32 warpgroups=2 stages=3 multicast=2"},
    {"hopper", "n1c64h8w8_k24r1s1_nchw_bias", "tile_m=64 tile_n=32 tile_c=16 warpgroups=1 stages=2 split=2"},
    {"hopper", "n3c72h14w14_k40r1s1_tf32_nchw_bias+residual+relu",
     "tile_m=128 tile_n=48 tile_c=32 warpgroups=2 stages=3 pingpong=1 resident=1"},
    {"hopper", "n3c21h6w10_k32r1s1_tf32_nchw", "tile_m=64 tile_n=16 tile_c=8 warpgroups=1 stages=2 multicast=2"},
    {"hopper", "n2c64h4w8_k16r1s1_tf32_nchw", "tile_m=128 tile_n=16 tile_c=16 warpgroups=2 stages=2 split=2"},
    {"hopper", "n3c72h19w22_k24r1s1_stride2x3_nchw", ""},
    {"hopper", "n2c72h7w7_k16r3s3_pad1_nchw", ""},
    {"hopper", "n2c72h8w8_k72r3s3_pad1_g3", ""},
    {"hopper", "n2c18h8w8_k32r3s2_pad1x0_padend2x1_dil2_dgrad", "flipped "},
    {"hopper", "n5c64h9w7_k152r3s3_pad1_scale+bias+silu+residual+stats_xof72_yof160_residualof304",
     "tile_m=64 tile_n=80 warpgroups=2 stages=3 pingpong=1 bulk_store=1 any_size=1"},
    {"hopper", "n3c32h13w11_k72r1s1_bf16_bias+leakyrelu0.1+imagestats",
     "tile_m=64 tile_n=80 tile_c=32 warpgroups=1 stages=2 multicast=1 bulk_store=1 any_size=1"},
    {"hopper", "n5c32h9w9_k21r2s2_bias+residual+hardswish+stats",
     "tile_m=128 tile_n=32 tile_c=32 warpgroups=2 stages=2 multicast=1"},
    {"hopper", "n3c32h20w20_k32r1s1_imagestats",
     "tile_m=128 tile_n=16 tile_c=32 warpgroups=2 stages=2 pingpong=1 multicast=2"},
    {"hopper", "n2c24h8w8_k40r1s1_nchw_scale+tanh+residual_xof30_yof41_residualof50_const",
     "tile_m=64 tile_n=48 tile_c=32 warpgroups=1 stages=2 any_size=1"},
    {"hopper", "n2c24h9w7_k40r1s1_stride2_nchw_bias", "tile_m=64 tile_n=48 tile_c=32 warpgroups=1 stages=2 any_size=1"},
    {"hopper", "n3c80h12w14_k24r1s1_nchw_sigmoid_xof90_yof25", "tile_m=64 tile_n=32 warpgroups=1 stages=2"},
    {"hopper", "n2c20h8w8_k12r3s3_pad1_dgrad_pre:affine+leakyrelu0.2_bias+gelutanh+stats_const", "flipped unfused"},
    {"hopper", "n2c24d5h6w7_k40t3r2s3_pad2x0x1_padend0x1x1_stride1x2x1_bias+silu+imagestats",
     "tile_m=128 tile_n=32 tile_c=32 warpgroups=2 stages=3 multicast=2 any_size=1"},
    {"hopper", "n1c16d4h5w6_k24t2r3s3_pad1_dil2x1x1_tf32_nchw",
     "tile_m=64 tile_n=32 tile_c=16 warpgroups=1 stages=3 split=2"},
    {"hopper", "n2c32d3h11w19_k32t2r3s3_pad1_stride2x1x1_bias+residual+relu",
     "tile_m=128 tile_n=32 tile_c=32 warpgroups=2 stages=3 pingpong=1 resident=1 halo=2 any_size=1"},
    {"hopper", "n2c72h19w13_k20r2s4_pad2x1_dil3x1_bf16_xof80", "tile_m=256 tile_n=32 warpgroups=2 stages=2 halo=2"},
    {"hopper", "n1c32h9w16_k6r3s3_pad1_g2_nchw_bias", "tile_m=192 tile_n=16 tile_c=16 warpgroups=3 stages=2 halo=3"},
    {"hopper", "n2c40h9w9_k24r3s2_tf32_residual", "tile_m=64 tile_n=32 tile_c=16 warpgroups=1 stages=2 split=2 halo=1"},
    {"hopper", "n3c136h7w9_k72r1s1_dgrad_bias+residual+relu+stats",
     "tile_m=64 tile_n=128 warpgroups=2 stages=3 pingpong=1 resident=1 bulk_store=1"},
    {"hopper", "n2c88h9w9_k40r3s2_pad1x3_dil1x2_bf16_dgrad_xof96_yof48",
     "tile_m=64 tile_n=96 tile_c=32 warpgroups=1 stages=3 multicast=1 any_size=1"},
    {"hopper", "n3c48h13w12_k64r3s1_pad1x0_stride2_dgrad_bias+residual+silu",
     "tile_m=64 tile_n=48 tile_c=32 warpgroups=2 stages=3 pingpong=1 any_size=1"},
    {"hopper", "n1c32d5h7w6_k32t2r4s3_pad0x1x2_stride2x3x2_dil1x2x2_g2_dgrad",
     "tile_m=64 tile_n=16 tile_c=16 warpgroups=1 stages=2 split=2"},
    {"hopper", "n2c32h9w9_k24r3s3_pad1_stride2_nchw_dgrad", "relaid "},
    {"hopper", "n3c72h9w11_k136r1s1_wgrad_xof80_yof144",
     "tile_m=128 tile_n=80 warpgroups=2 stages=2 parts=3 any_size=1"},
    {"hopper", "n3c64h9w9_k136r3s3_pad1_stride2x1_bf16_wgrad", "tile_m=64 tile_n=128 warpgroups=2 stages=3 pingpong=1"},
    {"hopper", "n2c64d4h5w6_k48t2r2s3_pad1_g2_wgrad",
     "tile_m=64 tile_n=160 tile_c=32 warpgroups=1 stages=3 split=3 parts=6 any_size=1"},
    {"hopper", "n2c128h8w16_k72r3s3_pad1_wgrad_xof136_yof80",
     "tile_m=128 tile_n=192 warpgroups=2 stages=3 halo=1 parts=2"},
    {"hopper", "n1c64d3h4w16_k48t2r2s5_pad1x1x4_padend0x0x4_stride2x1x1_dil1x1x2_g2_bf16_wgrad",
     "tile_m=64 tile_n=160 tile_c=32 warpgroups=1 stages=2 split=2 halo=2"},
    {"hopper", "n2c40d3h9w11_k48t2r3s2_pad1x2x0_dil1x2x1_dgrad_bias+relu",
     "tile_m=128 tile_n=48 tile_c=32 warpgroups=2 stages=2 pingpong=1 resident=1 halo=2 any_size=1"},
    {"hopper", "n2c16h8w8_k16r3s3_wgrad", "tile_m=64 tile_n=144 warpgroups=1 stages=2 split=2"},
    {"hopper", "n70c3d2h6w6_k24t2r6s6_stride2x6x6_bf16_nchw_bias", "reshaped"},
    {"hopper", "n2c3h32w48_k40r16s16_stride16_bias+stats", "reshaped"},
    {"window", "n2c16d3h9w9_k12t1r3s3_pad0x1x1_g4", "reshaped"},
    {"tiled", "n2c5d4h5w6_k7t2r3s3_pad1_stride2x1x3_dil1x2x1_nchw_bias+relu", "tile"},
    {"tiled", "n2c16h9w10_k24r3s4_pad1x2_stride2x3_dil1x2_dgrad_bias+residual+silu", "tile"},
    {"tiled", "n2c6d5h3w7_k4t3r1s2_stride2x5x2_g2_fp32_nchw_dgrad", "tile"},
    {"tiled", "n5c3h30w30_k24r3s3_pad1_wgrad", "tile_m=32 tile_n=32 tile_k=16 warps_m=2 warps_n=2 stages=3 parts=2"},
    {"tiled", "n3c10d3h4w4_k6t2r2s2_pad1_g2_fp64_wgrad",
     "tile_m=32 tile_n=32 tile_k=4 warps_m=2 warps_n=2 stages=2 parts=40 any_size=1"},
    {"tiled", "n3c20h4w6_k9r1s1_tf32_nchw_wgrad_xof21", "tile"},
    {"tiled", "n2c16h6w10_k20r3s3_pad1_fp32_nchw_pre:imageaffine+silu+up2hw_bias+hardsigmoid+imagestats_const",
     "unfused=input+statistics winograd tile_m=32 tile_n=32 tile_k=8 warps_m=2 warps_n=2 stages=2 any_size=1"},
    {"tiled", "n2c6h8w8_k10r3s2_g2_fp64_nchw_dgrad", "flipped tile"},
    {"tiled", "n2c5h9w9_k7r3s3_fp32_nchw_bias+residual+silu", "tile"},
    {"tiled", "n2c5h9w9_k8r3s3_fp64_bias+residual+gelu", ""},
    {"tiled", "n3c16h10w12_k20r3s3_pad1_fp32_nchw_bias+residual+relu", "winograd "},
    {"tiled", "n2c17h7w9_k16r3s3_fp64_dgrad", "flipped winograd "},
    {"tiled", "n3c8h6w6_k21r1s1_fp32_nchw_bias+residual", "tile_m=128 tile_n=32 tile_k=8 warps_m=4 warps_n=1 stages=2"},
    {"tiled", "n3c4h32w32_k1r16s16_stride3_fp32_nchw", "tile_m=256 tile_n=8 tile_k=16 warps_m=8 warps_n=1 stages=4"},
    {"stem", "n2c3h30w32_k64r7s7_pad3_stride2_bias+residual+relu", ""},
    {"stem", "n2c3h9w21_k24r3s3_pad1_bf16", ""},
    {"stem", "n2c3h19w21_k32r7s7_pad3_stride2_relu+residual_yof40",
     "tile_p=4 tile_q=8 tile_k=32 warps_m=2 warps_n=1 any_size=1"},
    {"stem", "n2c3h12w32_k32r3s3_pad1_nchw_bias", "tile_p=4 tile_q=16 tile_k=32 warps_m=2 warps_n=1 any_size=1"},
    {"hopper", "n2c64h10w12_k32r3s3_pad1_bf16_pre:up2hw_bias+residual", "folded "},
    {"hopper", "n2c16d3h6w8_k24t3r3s3_pad1_pre:imageaffine+silu+up2hw_bias+imagestats_const", "folded "},
    {"stem", "n2c3h20w20_k24r3s3_pad1_stride2_tf32_nchw_bias", "relaid "},
    {"stem", "n2c3h30w40_k64r7s7_pad3_stride2_nchw_bias+residual+relu", "tile"},
    {"stem", "n2c3h9w21_k32r3s3_pad1_dil2x1_tf32_nchw_residual", "tile"},
    {"plane", "n2c4h30w41_k4r9s21_pad4x3_g2_tf32_nchw_bias+residual+relu", "tile_p=16 tile_q=16 width=8 chunk=4"},
    {"head", "n2c72h11w19_k3r3s3_pad1_bias+residual+silu", ""},
    {"head", "n1c20h9w9_k4r3s2_dil2_tf32", ""},
    {"depthwise", "n2c24h9w9_k24r3s3_pad1_g24_nchw_bias+residual+relu6", "relaid "},
    {"depthwise", "n2c16h9w9_k16r3s3_pad1_g16_fp32_nchw_dgrad", "flipped relaid "},
    {"depthwise", "n2c16h7w9_k16r3s3_pad1_g16_nchw_residual_xof20_yof17_const",
     "relaid vector=4 tile_p=2 tile_q=3 lanes=4 tiles=16 any_size=1"},
    {"depthwise", "n2c16d5h7w6_k16t3r2s3_pad1_stride2x1x2_dil1x2x1_g16_bias+silu",
     "vector=4 tile_p=2 tile_q=2 lanes=4 tiles=16"},
    {"depthwise", "n2c24h11w9_k24r3s5_pad1x3_stride2x3_g24_dgrad_bias+residual+relu",
     "vector=8 tile_p=1 tile_q=2 lanes=3 tiles=20 any_size=1"},
    {"depthwise", "n1c8d7h5w6_k8t3r1s3_pad2x0x1_stride2_dil2x1x1_g8_fp32_dgrad", "vector"},
    {"depthwise", "n3c24h11w9_k24r3s3_pad1_g24_bf16_wgrad_yof32",
     "vector=2 tile_p=3 tile_q=4 lanes=6 tiles=10 parts=2 any_size=1"},
    {"depthwise", "n2c6d4h9w9_k6t2r2s3_pad1_stride1x2x1_dil1x1x2_g6_fp64_wgrad",
     "vector=2 tile_p=2 tile_q=2 lanes=3 tiles=21"},
    {"depthwise", "n2c8h15w19_k8r13s11_pad6x5_g8_bias+silu", "vector=2 tile_p=3 tile_q=4 lanes=4 tiles=16 rolled=1"},
    {"depthwise", "n1c4d2h17w14_k4t2r12s12_pad1x5x6_stride1x2x1_g4_fp32_dgrad",
     "vector=1 tile_p=2 tile_q=3 lanes=4 tiles=32 rolled=1 any_size=1"},
    {"depthwise", "n2c8h17w13_k8r5s3_pad2x1_dil2x1_g8_bias+residual+relu_xof16",
     "vector=2 tile_p=4 tile_q=5 lanes=4 tiles=16 sliding=2 any_size=1"},
    {"depthwise", "n2c6h12w14_k6r7s7_pad3_g6_bf16_dgrad", "vector=1 tile_p=12 tile_q=7 lanes=6 tiles=5 sliding=1"},
    {"depthwise", "n5c8h11w9_k8r3s4_pad4x1_dil1x2_g8_wgrad",
     "vector=4 tile_p=10 tile_q=2 lanes=2 tiles=8 sliding=4 parts=2"},
    {"stem", "n2c3d5h9w12_k24t3r3s3_pad2x1x1_padend0x1x1_stride2x1x2_bias+residual+relu", "tile"},
    {"stem", "n2c1d6h8w9_k32t3r3s3_pad1_dil2x1x1_bf16_nchw_residual",
     "tile_p=4 tile_q=16 tile_k=32 warps_m=2 warps_n=1 any_size=1"},
    {"narrow", "n3c32h9w11_k32r3s3_pad1_g8_bf16_wgrad",
     "tile_p=4 tile_q=8 tile_k=8 bundles=2 warps_m=1 warps_p=2 stages=3 parts=3"},
    {"narrow", "n2c3h21w24_k32r7s7_pad3_stride2_wgrad",
     "tile_p=2 tile_q=16 tile_k=16 bundles=1 warps_m=3 warps_p=1 stages=2"},
    {"narrow", "n2c10d3h6w7_k6t2r2s3_pad1_dil1x2x1_g2_tf32_wgrad_xof12_yof10",
     "tile_p=3 tile_q=8 tile_k=3 bundles=2 warps_m=2 warps_p=1 stages=2 parts=2 any_size=1"},
    {"strip", "n2c5h10w16_k5r3s3_pad1_g5_nchw_bias+residual+relu6", "tile_p=4 tile_q=8 tiles=16 channels=2"},
    {"strip", "n2c6d3h9w11_k6t2r3s4_pad1_stride1x2x3_g6_fp32_nchw_dgrad_bias_xof7",
     "tile_p=1 tile_q=2 tiles=32 channels=2 any_size=1"},
    {"strip", "n5c3h1w70_k3r1s5_pad0x4_dil1x2_g3_bf16_nchw_wgrad", "tile_p=1 tile_q=4 tiles=64 channels=2 parts=2"},
    {"expand", "n3c16h9w7_k21r1s1_tf32_nchw_scale+bias+residual+silu", "width=2 tile_k=2 classes=8 warps=4"},
    {"expand", "n2c5d3h5w7_k3t1r1s1_nchw_yof5", "width=1 tile_k=3 classes=16 warps=3 any_size=1"},
    {"window", "n2c3h19w19_k32r3s3_pad1_stride2_bias+residual+relu", ""},
    {"window", "n8c32h12w12_k32r3s3_pad1_g4", "tile_p=3 tile_q=4 tile_k=16 warps_m=1 warps_n=2 buffers=2"},
    {"window", "n2c16h9w9_k12r3s3_pad1_g4_bf16_bias+residual+silu", ""},
    {"window", "n2c48h13w17_k48r3s4_pad1_stride2x3_dil1x2_g2", ""},
    {"window", "n1c128h32w64_k3r3s3_pad1", "tile_p=2 tile_q=32 tile_k=3 warps_m=2 warps_n=1 chunks=2"},
});

/// Runs them all, on a GPU of compute capability 9.0 imagined to be so small that blocks take several tiles.
inline void expect_kernel_paths_to_verify(Rig& rig, Device device, Compiler& compiler,
                                          std::span<const KernelPath> paths = kKernelPaths) {
  device.multiprocessors = 2;
  const Providers providers = make_own_providers(device, compiler);
  std::vector<KernelCase> cases;
  for (const auto& [family, text, start] : paths) {
    KernelCase made{
        std::ranges::find(providers, family, [](const auto& provider) { return provider->info().name; })->get(),
        parse_problem(text).problem, start};
    for (const Proposal& proposal : made.provider->propose(made.problem, Effort::quick)) {
      if (made.config.find('=') == std::string::npos && proposal.config.starts_with(made.config))
        made.config = proposal.config;
    }
    made.provider->prepare(made.problem, {&made.config, 1});
    cases.push_back(std::move(made));
  }
  expect_cases_to_verify(rig, cases);
}

}  // namespace convtune
