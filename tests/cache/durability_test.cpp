// Writers that are killed, or run out of disk, at any moment. CONVTUNE_TEST_KILLS sets how many are killed.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <random>

#include "cache/cache.hpp"
#include "cache/format.hpp"
#include "core/error.hpp"
#include "samples.hpp"
#include "support/scratch.hpp"

namespace convtune::samples {
namespace {

constexpr int kWriterProcesses = 8;

/// A forked process, which exits with what `work` returns and does not outlive this object.
class ForkedChild {
 public:
  explicit ForkedChild(const std::function<int()>& work) : pid_(fork()) {
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      _exit(work());
    } catch (...) {
      _exit(99);
    }
  }
  ForkedChild(const ForkedChild&) = delete;
  ForkedChild& operator=(const ForkedChild&) = delete;
  ~ForkedChild() {
    if (pid_ > 0) end(SIGKILL);
  }

  /// Sends the signal, or none for 0, and waits. Gives the exit status, or minus the signal that ended it.
  int end(int signal) {
    kill(pid_, signal);
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

 private:
  pid_t pid_;
};

CacheEntry writers_entry(int writer, int number) { return full_entry(1 + number * kWriterProcesses + writer); }

/// Goes on from the entries that it has finished, as a run that is started again does.
int write_for_ever(const std::filesystem::path& path, int writer, std::atomic<int>& finished) {
  Cache cache = Cache::read(path);
  while (true) {
    cache.add(writers_entry(writer, finished));
    if (++finished % 4 == 0) cache.compact();
  }
}

void expect_all_finished(const std::filesystem::path& path, std::span<const std::atomic<int>> finished) {
  const Cache cache = Cache::read(path);
  for (int writer = 0; writer < kWriterProcesses; ++writer) {
    for (int number = 0; number < finished[static_cast<std::size_t>(writer)]; ++number) {
      const CacheEntry* entry = cache.find(writers_entry(writer, number).key());
      ASSERT_NE(entry, nullptr) << "writer " << writer << ", entry " << number;
      ASSERT_EQ(*entry, writers_entry(writer, number));
    }
  }
}

TEST(CacheDurability, EightProcessesKilledAtRandomLoseNoFinishedEntry) {
  const char* wanted = std::getenv("CONVTUNE_TEST_KILLS");
  const int kills = wanted ? std::stoi(wanted) : 250;
  const Scratch scratch;
  const auto path = scratch / "cache.jsonl";
  Cache::open(path).rewrite([](CacheContents&) {});
  using Counts = std::array<std::atomic<int>, kWriterProcesses>;
  void* shared = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(shared, MAP_FAILED);
  Counts& finished = *new (shared) Counts{};
  const auto total = [&] { return std::accumulate(finished.begin(), finished.end(), 0); };

  std::array<std::optional<ForkedChild>, kWriterProcesses> writers;
  const auto start = [&](std::size_t i) {
    writers.at(i).emplace([&] { return write_for_ever(path, static_cast<int>(i), finished.at(i)); });
  };
  for (std::size_t i = 0; i < writers.size(); ++i) start(i);
  std::mt19937 random(3);
  for (int kill = 0; kill < kills; ++kill) {
    const int before = total();
    for (int waited_ms = 0; total() == before && waited_ms < 60'000; ++waited_ms) usleep(1000);
    ASSERT_GT(total(), before) << "the writers are stuck";
    usleep(static_cast<useconds_t>(random() % 10'000));
    // Every other time all of them, which is sure to hit the one that holds the lock.
    const std::size_t victim = random() % writers.size();
    for (std::size_t i = 0; i < writers.size(); ++i) {
      if (i != victim && kill % 2 == 0) continue;
      ASSERT_EQ(writers.at(i)->end(SIGKILL), -SIGKILL);
      start(i);
    }
  }
  for (auto& writer : writers) EXPECT_EQ(writer->end(SIGKILL), -SIGKILL);
  expect_all_finished(path, finished);
  Cache::open(path).compact();
  expect_all_finished(path, finished);
  munmap(shared, sizeof(Counts));
}

/// Adds two entries out of order and compacts, until a file would grow beyond `bytes`. Gives how many were added.
int write_until_full(const std::filesystem::path& path, rlim_t bytes, bool is_killed) {
  const rlimit limit{bytes, bytes};
  // A process that is killed inside a write cannot undo it.
  std::signal(SIGXFSZ, is_killed ? +[](int) { raise(SIGKILL); } : SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limit);
  int added = 0;
  try {
    Cache cache = Cache::open(path);
    for (; added < 2; ++added) cache.add(full_entry(2 - added));
    cache.compact();
  } catch (const MachineError&) {
    return added;
  }
  return added;
}

TEST(CacheDurability, AFullDiskOrAKillInsideAnyWriteLeavesTheFinishedEntries) {
  const std::size_t header = header_line().size() + 1;
  const std::size_t line = entry_line(full_entry()).size() + 1;
  std::mt19937 random(4);
  for (std::size_t bytes = 0; bytes < header + 2 * line - 1; bytes += 1 + random() % 300) {
    for (const bool is_killed : {false, true}) {
      const Scratch scratch;
      const auto path = scratch / "cache.jsonl";
      const int fitting = bytes < header + line ? 0 : 1;
      EXPECT_EQ(ForkedChild([&] { return write_until_full(path, bytes, is_killed); }).end(0),
                is_killed ? -SIGKILL : fitting);
      Cache cache = Cache::open(path);
      EXPECT_EQ(cache.entries(), std::vector(static_cast<std::size_t>(fitting), full_entry(2))) << bytes;
      EXPECT_TRUE(is_killed || cache.warnings().empty()) << bytes;
      for (const int batch : {2, 1}) cache.add(full_entry(batch));
      cache.compact();
      EXPECT_EQ(read_file(path).size(), header + 2 * line) << bytes;
    }
  }
}

TEST(CacheDurability, ACompactionThatDoesNotFitLeavesTheFileAsItWas) {
  const Scratch scratch;
  const auto path = scratch / "cache.jsonl";
  for (const int batch : {2, 1}) Cache::open(path).add(full_entry(batch));
  const std::string before = read_file(path);
  const auto compact_within = [&] {
    const rlimit limit{before.size() / 2, before.size() / 2};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    Cache::open(path).compact();
    return 0;
  };
  EXPECT_EQ(ForkedChild(compact_within).end(0), 99);
  EXPECT_EQ(read_file(path), before);
}

}  // namespace
}  // namespace convtune::samples
