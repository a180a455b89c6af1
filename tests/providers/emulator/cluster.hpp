// One cluster of blocks, whose threads are fibers that take turns on one core.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "providers/emulator/interface.hpp"

namespace emulator {

/// Work that the hardware does at some time between its issue and the wait for it.
using Deferred = std::function<void()>;

/// Committed groups of such work, oldest first.
struct WorkGroups {
  std::vector<Deferred> open;
  std::deque<std::vector<Deferred>> committed;

  void commit();
  void finish_all_but(std::size_t pending);
};

/// A place where a number of threads meet.
struct Meeting {
  unsigned arrived = 0;
  unsigned round = 0;
};

struct TransactionBarrier {
  int arrivals;
  int awaited;
  std::int64_t bytes = 0;
  unsigned phase = 0;

  void update(int arriving, std::int64_t more_bytes);
};

struct Warp {
  unsigned alive = 0;
  Meeting meeting;
  /// What the lanes offer each other. There are two, since a lane may be one exchange ahead of the others.
  std::array<std::array<std::array<unsigned, 6>, 32>, 2> offers{};
};

struct Block {
  char* memory;
  unsigned bytes;
  unsigned alive;
  std::vector<Warp> warps;
  std::array<Meeting, 16> meetings{};
  std::map<unsigned, TransactionBarrier> barriers;
};

struct Thread {
  Builtins builtins;
  Block* block;
  Warp* warp;
  unsigned lane;
  WorkGroups copies;
  WorkGroups products;
  WorkGroups stores;
};

struct Launch {
  std::function<void()> kernel;
  Triple blocks;
  unsigned threads;
  unsigned shared_bytes;
  unsigned cluster;
};

/// Runs the clusters one after another. Returns what went wrong, or nothing.
std::string run(const Launch& launch);

// All that follows is for the thread that is running.

Thread& self();

/// Ends the launch with this fault.
[[noreturn]] void fault(const char* what);

/// Sleeps until `value` changes.
void await_change(const unsigned& value);
void meet(Meeting& meeting, unsigned expected, bool waits = true);
void sync_cluster();

/// Every lane's `offer`.
const std::array<std::array<unsigned, 6>, 32>& exchange(const std::array<unsigned, 6>& offer);

/// Does `work` now or adds it to `groups`. Each launch draws which, so that a missing wait on either side shows.
void issue(WorkGroups& groups, Deferred work);
/// The same for work that a transaction barrier counts: if not now, it is done once no thread can go on.
void issue(Deferred work);

/// An address in this block's shared memory or, with the bits of map_shared_rank, in another's.
unsigned map_shared_rank(unsigned address, unsigned rank);
char* shared_bytes_at(unsigned address, unsigned bytes, unsigned alignment);
TransactionBarrier& barrier_at(unsigned address);

}  // namespace emulator
