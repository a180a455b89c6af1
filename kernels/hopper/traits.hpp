// What the pipeline needs to know of the GPU. The host compiler and NVRTC both build this file.
#pragma once

namespace convtune {

/// Compute capability 9.0.
struct Sm90 {
  static constexpr int kCapability = 90;

  static constexpr int kSharedBytes = 228 * 1024;    ///< of a multiprocessor
  static constexpr int kReservedSharedBytes = 1024;  ///< that the system keeps for each block
  static constexpr int kSchedulers = 4;
  static constexpr int kSchedulerRegisters = 512;  ///< a lane, for all of one scheduler's warps
  static constexpr int kMostRegisters = 248;       ///< of a thread, allocated 8 at a time

  static constexpr int kMmaRows = 64;        ///< of one wgmma, which four warps share
  static constexpr int kMmaDepthBytes = 32;  ///< of one wgmma
  static constexpr int kMostMmaColumns = 256;

  static constexpr int kSwizzleBytes = 128;       ///< the widest row of a TMA box
  static constexpr int kSwizzleAlignment = 1024;  ///< of a box in shared memory
  static constexpr int kMostBoxRows = 256;
  static constexpr int kMostClusterBlocks = 8;

  // One multiprocessor of an H100, in clocks. Beyond the first two, these are fitted to the times of some 4,000
  // configurations.
  static constexpr double kMmaBytesPerClock = 4096;  ///< 2048 products of 16-bit values, and so on
  static constexpr double kSharedBytesPerClock = 128;
  static constexpr double kLoadBytesPerClock = 80;
  static constexpr double kStoreBytesPerClock = 46;
  static constexpr double kMemoryBytesPerClock = 15;
  static constexpr double kLoadLatency = 1450;
  static constexpr double kShareForWideClusters = 0.91;  ///< of the multiprocessors, that clusters of over two can use
};

using HopperGpu = Sm90;

}  // namespace convtune
