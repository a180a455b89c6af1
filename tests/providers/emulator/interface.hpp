// What a kernel that was compiled for the host needs of the emulator. It includes nothing, so kernels compile quickly.
#pragma once

namespace emulator {

struct Triple {
  unsigned x, y, z;
};

struct Builtins {
  Triple thread, block, threads, blocks;
};

/// A register or constant that an inline assembly statement names.
struct Operand {
  void* place;
  unsigned long bytes;
};

/// Of the thread that is running.
extern const Builtins* builtins;
extern char (*block_memory)[];

/// Dynamic shared memory starts here, after the part that the system keeps.
constexpr unsigned kFirstSharedAddress = 1024;

/// Runs one statement of inline PTX.
void execute(const char* text, const Operand* operands);

void sync_block();
void sync_warp();
unsigned shuffle(unsigned value, unsigned lane);

}  // namespace emulator
