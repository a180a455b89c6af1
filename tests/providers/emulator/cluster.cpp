#include "providers/emulator/cluster.hpp"

#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <utility>

namespace emulator {

const Builtins* builtins = nullptr;
char (*block_memory)[] = nullptr;

namespace {

constexpr std::size_t kStackBytes = std::size_t{96} * 1024;
constexpr unsigned kRankShift = 24;
constexpr std::size_t kBlockBytes = std::size_t{256} * 1024;

/// swapcontext makes a system call each time, so it only starts a fiber.
using JumpBuffer = std::array<void*, 5>;

[[gnu::noinline, noreturn]] void jump_to(JumpBuffer& target) { __builtin_longjmp(target.data(), 1); }

/// Called through a pointer, or the compiler would work out which registers the call leaves alone, and be wrong.
void (*volatile switch_fibers)(JumpBuffer&, JumpBuffer&) = [](JumpBuffer& from, JumpBuffer& to) {
  if (__builtin_setjmp(from.data()) == 0) jump_to(to);
};

struct Fiber {
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  JumpBuffer resume{};
  bool is_started = false;
  bool is_done = true;
  const unsigned* watched = nullptr;
  unsigned seen = 0;
  Thread thread{};
};

struct Machine {
  std::deque<Fiber> fibers;  ///< kept from launch to launch
  Fiber* running = nullptr;
  JumpBuffer scheduler{};
  const Launch* launch = nullptr;
  std::vector<Block> blocks;
  Meeting cluster_meeting;
  std::vector<Deferred> in_flight;
  bool is_eager = false;
  std::string failure;
  std::mt19937 random{1};
} machine;

void open_if_complete(Meeting& meeting, unsigned expected) {
  if (meeting.arrived == 0 || meeting.arrived < expected) return;
  meeting.arrived = 0;
  ++meeting.round;
}

unsigned alive_in_cluster() {
  unsigned alive = 0;
  for (const Block& block : machine.blocks) alive += block.alive;
  return alive;
}

void run_threads_forever() {
  while (true) {
    machine.launch->kernel();
    Thread& thread = self();
    if (!thread.stores.committed.empty() &&
        std::ranges::any_of(thread.stores.committed, [](const auto& group) { return !group.empty(); }))
      fault("a thread ended while its stores still read shared memory");
    // Nobody waits for a thread that has ended.
    open_if_complete(thread.warp->meeting, --thread.warp->alive);
    open_if_complete(thread.block->meetings[0], --thread.block->alive);
    open_if_complete(machine.cluster_meeting, alive_in_cluster());
    machine.running->is_done = true;
    switch_fibers(machine.running->resume, machine.scheduler);
  }
}

[[gnu::noinline]] void start_fiber(Fiber& fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&context, run_threads_forever, 0);
  if (__builtin_setjmp(machine.scheduler.data()) == 0) setcontext(&context);
}

void resume(Fiber& fiber) {
  machine.running = &fiber;
  builtins = &fiber.thread.builtins;
  block_memory = reinterpret_cast<char(*)[]>(fiber.thread.block->memory);
  fiber.watched = nullptr;
  if (std::exchange(fiber.is_started, true)) {
    switch_fibers(machine.scheduler, fiber.resume);
  } else {
    start_fiber(fiber);
  }
}

/// Whether any lane ran. The warp runs for as long as it can, so warps drift as far apart as the barriers let them.
bool run_warp(std::size_t first, std::size_t end) {
  bool has_run = false;
  for (bool may_go_on = true; may_go_on && machine.failure.empty();) {
    may_go_on = false;
    for (std::size_t i = first; i < end && machine.failure.empty(); ++i) {
      Fiber& fiber = machine.fibers[i];
      if (fiber.is_done || (fiber.watched != nullptr && *fiber.watched == fiber.seen)) continue;
      resume(fiber);
      has_run = may_go_on = true;
    }
  }
  return has_run;
}

/// Returns each warp's range of fibers.
std::vector<std::pair<std::size_t, std::size_t>> set_up_cluster(const Launch& launch, Triple first) {
  static const std::unique_ptr<char, void (*)(void*)> memory(
      static_cast<char*>(std::aligned_alloc(1024, 8 * kBlockBytes)), std::free);
  std::vector<std::pair<std::size_t, std::size_t>> warps;
  machine.blocks.assign(launch.cluster, {});
  machine.cluster_meeting = {};
  machine.fibers.resize(std::max<std::size_t>(machine.fibers.size(), std::size_t{launch.cluster} * launch.threads));
  for (unsigned rank = 0; rank < launch.cluster; ++rank) {
    Block& block = machine.blocks[rank];
    block = {memory.get() + rank * kBlockBytes, launch.shared_bytes, launch.threads,
             std::vector<Warp>((launch.threads + 31) / 32)};
    std::memset(block.memory, 0xff, launch.shared_bytes + 1024);
    for (unsigned i = 0; i < launch.threads; ++i) {
      const std::size_t index = std::size_t{rank} * launch.threads + i;
      Fiber& fiber = machine.fibers[index];
      fiber.thread = {{{i, 0, 0}, {first.x + rank, first.y, 0}, {launch.threads, 1, 1}, launch.blocks},
                      &block,
                      &block.warps[i / 32],
                      i % 32};
      fiber.is_done = false;
      fiber.watched = nullptr;
      ++fiber.thread.warp->alive;
      if (i % 32 == 0) warps.emplace_back(index, index + std::min(32U, launch.threads - i));
    }
  }
  return warps;
}

void run_cluster(const Launch& launch, Triple first) {
  auto warps = set_up_cluster(launch, first);
  while (alive_in_cluster() > 0 && machine.failure.empty()) {
    std::ranges::shuffle(warps, machine.random);
    bool has_run = false;
    for (const auto& [start, end] : warps) has_run = run_warp(start, end) || has_run;
    if (has_run) continue;
    if (machine.in_flight.empty()) {
      machine.failure = "every thread waits for another";
      return;
    }
    std::swap(machine.in_flight.back(), machine.in_flight[machine.random() % machine.in_flight.size()]);
    machine.in_flight.back()();
    machine.in_flight.pop_back();
  }
  if (!machine.failure.empty()) return;
  if (!machine.in_flight.empty()) machine.failure = "a block ended while data was on its way to it";
  for (const Block& block : machine.blocks) {
    if (std::count(block.memory + block.bytes, block.memory + block.bytes + 1024, '\xff') != 1024)
      machine.failure = "a write past the end of shared memory";
  }
}

Block& block_of(unsigned address) {
  const unsigned rank = address >> kRankShift;
  if (rank > machine.blocks.size()) fault("an address in a block outside the cluster");
  Block& block = rank == 0 ? *self().block : machine.blocks[rank - 1];
  if (block.alive == 0) fault("an access to a block that has ended");
  return block;
}

}  // namespace

void WorkGroups::commit() { committed.push_back(std::exchange(open, {})); }

void WorkGroups::finish_all_but(std::size_t pending) {
  for (; committed.size() > pending; committed.pop_front()) {
    for (const Deferred& work : committed.front()) work();
  }
}

void TransactionBarrier::update(int arriving, std::int64_t more_bytes) {
  awaited -= arriving;
  bytes += more_bytes;
  if (awaited != 0 || bytes != 0) return;
  awaited = arrivals;
  ++phase;
}

std::string run(const Launch& launch) {
  machine.launch = &launch;
  machine.is_eager = machine.random() % 3 == 0;
  for (unsigned y = 0; y < launch.blocks.y; ++y) {
    for (unsigned x = 0; x < launch.blocks.x && machine.failure.empty(); x += launch.cluster)
      run_cluster(launch, {x, y, 0});
  }
  if (!machine.failure.empty()) {
    machine.fibers.clear();
    machine.in_flight.clear();
  }
  return std::exchange(machine.failure, "");
}

Thread& self() { return machine.running->thread; }

void fault(const char* what) {
  machine.failure = what;
  jump_to(machine.scheduler);
}

void await_change(const unsigned& value) {
  machine.running->watched = &value;
  machine.running->seen = value;
  switch_fibers(machine.running->resume, machine.scheduler);
}

void meet(Meeting& meeting, unsigned expected, bool waits) {
  ++meeting.arrived;
  open_if_complete(meeting, expected);
  if (waits && meeting.arrived > 0) await_change(meeting.round);
}

void sync_cluster() { meet(machine.cluster_meeting, alive_in_cluster()); }
void sync_block() { meet(self().block->meetings[0], self().block->alive); }
void sync_warp() { meet(self().warp->meeting, self().warp->alive); }

const std::array<std::array<unsigned, 6>, 32>& exchange(const std::array<unsigned, 6>& offer) {
  auto& offers = self().warp->offers.at(self().warp->meeting.round % 2);
  offers.at(self().lane) = offer;
  sync_warp();
  return offers;
}

unsigned shuffle(unsigned value, unsigned lane) { return exchange({value}).at(lane)[0]; }

void issue(WorkGroups& groups, Deferred work) {
  if (machine.is_eager) {
    work();
  } else {
    groups.open.push_back(std::move(work));
  }
}

void issue(Deferred work) {
  if (machine.is_eager) {
    work();
  } else {
    machine.in_flight.push_back(std::move(work));
  }
}

unsigned map_shared_rank(unsigned address, unsigned rank) {
  return address % (1U << kRankShift) | (rank + 1) << kRankShift;
}

char* shared_bytes_at(unsigned address, unsigned bytes, unsigned alignment) {
  const Block& block = block_of(address);
  const unsigned offset = address % (1U << kRankShift) - kFirstSharedAddress;
  if (offset > block.bytes || offset + bytes > block.bytes) fault("an access outside shared memory");
  if (offset % alignment != 0) fault("a misaligned access to shared memory");
  return block.memory + offset;
}

TransactionBarrier& barrier_at(unsigned address) {
  shared_bytes_at(address, 8, 8);
  return block_of(address).barriers[address % (1U << kRankShift)];
}

}  // namespace emulator
