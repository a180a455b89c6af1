#include "cache/cache.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "cache/format.hpp"
#include "core/error.hpp"
#include "samples.hpp"
#include "support/scratch.hpp"

namespace convtune::samples {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

class CacheFile : public testing::Test {
 public:
  static std::string header() { return header_line() + '\n'; }
  static std::string line(int batch) { return entry_line(full_entry(batch)) + '\n'; }
  void write(const std::string& text) const { std::ofstream(path) << text; }

  Scratch scratch;
  fs::path path = scratch / "cache.jsonl";
};

TEST_F(CacheFile, NothingIsCreatedUntilTheFirstAdd) {
  Cache cache = Cache::open(path);
  cache.compact();
  EXPECT_TRUE(fs::is_empty(scratch.path()));
  EXPECT_THAT([&] { Cache::read(path); }, ThrowsMessage<InputError>(HasSubstr("no such cache")));
  cache.add(full_entry());
  EXPECT_EQ(*cache.find(full_entry().key()), full_entry());
  EXPECT_EQ(read_file(path), header() + line(1));
}

TEST_F(CacheFile, APathThatCannotHoldACacheFailsAtOnce) {
  EXPECT_THROW(Cache::open(scratch / "no/cache.jsonl"), InputError);
  EXPECT_THROW(Cache::open(scratch.path()), InputError);
  EXPECT_THROW(Cache::open("/dev/null"), InputError);
  EXPECT_THROW(Cache::open(""), InputError);
}

TEST_F(CacheFile, EveryPartOfTheKeyCounts) {
  write(header() + line(1));
  const Cache cache = Cache::read(path);
  std::vector<CacheKey> keys(4, full_entry().key());
  keys[0].problem.layout = Layout::nchw;
  keys[1].gpu = "NVIDIA A100";
  keys[2].multiprocessors = 114;
  keys[3].l2 = L2Mode::warm;
  for (const CacheKey& key : keys) EXPECT_EQ(cache.find(key), nullptr);
}

TEST_F(CacheFile, CompactionSortsAndKeepsTheLastLineWithItsUnknownKeys) {
  const std::string later = R"({"added_later":1,)" + entry_line(lone_entry(tiled(), "new", 5)).substr(1) + '\n';
  write(header() + line(10) + line(1) + header() + line(2) + later);
  Cache cache = Cache::open(path);
  Cache::open(path).add(full_entry(3));
  cache.compact();
  EXPECT_EQ(read_file(path), header() + later + line(2) + line(3) + line(10));
}

TEST_F(CacheFile, ACompactFileFromWindowsIsReadAndLeftAlone) {
  const std::string text = "\xEF\xBB\xBF" + header_line() + "\r\n" + entry_line(full_entry()) + "\r\n\r\n";
  write(text);
  Cache cache = Cache::open(path);
  cache.compact();
  EXPECT_EQ(cache.entries(), std::vector{full_entry()});
  EXPECT_THAT(cache.warnings(), testing::IsEmpty());
  EXPECT_EQ(read_file(path), text);
  EXPECT_FALSE(fs::exists(scratch / "cache.jsonl.lock"));
}

TEST_F(CacheFile, DamagedLinesAreReportedAndKeptAside) {
  const std::string torn = line(2).substr(0, 50);
  write(header() + "<<<<<<< HEAD\n" + line(1) + torn);
  Cache cache = Cache::open(path);
  cache.add(full_entry(3));
  cache.compact();
  EXPECT_THAT(cache.warnings(), testing::ElementsAre(HasSubstr("cache.jsonl:2: "), HasSubstr("cache.jsonl:4: ")));
  EXPECT_EQ(read_file(path), header() + line(1) + line(3));
  EXPECT_EQ(read_file(scratch / "cache.jsonl.damaged"), "<<<<<<< HEAD\n" + torn + '\n');
}

/// It opens and ends as an entry does, so only parsing shows the damage.
std::string spoiled_inside(std::string line) { return line.replace(line.find("\"samples\":"), 1, "#"); }

TEST_F(CacheFile, DamageInsideALineShowsWhenItIsReadAndTheEarlierLineStandsIn) {
  write(header() + line(1) + spoiled_inside(line(1)) + spoiled_inside(line(2)));
  const Cache cache = Cache::read(path);
  EXPECT_THAT(cache.warnings(), testing::IsEmpty());
  EXPECT_EQ(*cache.find(full_entry(1).key()), full_entry(1));
  EXPECT_THAT(cache.warnings(), testing::ElementsAre(HasSubstr("cache.jsonl:3: ")));
  EXPECT_EQ(cache.entries(), std::vector{full_entry(1)});
  EXPECT_THAT(cache.warnings(), testing::ElementsAre(HasSubstr("cache.jsonl:3: "), HasSubstr("cache.jsonl:4: ")));
}

TEST_F(CacheFile, CompactionKeepsAsideDamageThatNobodyAskedFor) {
  write(header() + line(1) + spoiled_inside(line(1)) + spoiled_inside(line(2)) + line(2));
  Cache::read(path).compact();
  EXPECT_EQ(read_file(path), header() + line(1) + line(2));
  write(header() + line(1) + spoiled_inside(line(3)));
  Cache::open(path).compact();
  EXPECT_EQ(read_file(path), header() + line(1));
  EXPECT_EQ(read_file(scratch / "cache.jsonl.damaged"),
            spoiled_inside(line(1)) + spoiled_inside(line(2)) + spoiled_inside(line(3)));
}

TEST_F(CacheFile, ARewriteRemovesOnlyTheDraftsOfAKilledOne) {
  for (const char* name : {"cache.jsonl.0123abcd.tmp", "cache.jsonl.mine.tmp", "other.jsonl.0123abcd.tmp"}) {
    std::ofstream(scratch / name) << "draft";
  }
  Cache::open(path).add(full_entry());
  EXPECT_FALSE(fs::exists(scratch / "cache.jsonl.0123abcd.tmp"));
  EXPECT_TRUE(fs::exists(scratch / "cache.jsonl.mine.tmp"));
  EXPECT_TRUE(fs::exists(scratch / "other.jsonl.0123abcd.tmp"));
}

TEST_F(CacheFile, OtherFilesAreRefusedAndUntouched) {
  const std::string newer = "{\"format\":\"convtune-cache\",\"version\":3}\n";
  for (const auto& [text, message] : {std::pair<std::string, std::string>{newer, "format version 3"},
                                      {header() + line(1) + newer, "format version 3"},
                                      {"n,c,h,w,k,r,s\n", "not a convtune cache"},
                                      {"[\"convtune-cache\"]", "not a convtune cache"},
                                      {"\xFF\xFE{", "UTF-16"}}) {
    fs::remove(path);
    Cache opened_before = Cache::open(path);
    write(text);
    EXPECT_THAT([&] { Cache::open(path); }, ThrowsMessage<InputError>(HasSubstr(message)));
    EXPECT_THROW(opened_before.add(full_entry()), InputError);
    EXPECT_THROW(opened_before.compact(), InputError);
    EXPECT_EQ(read_file(path), text);
  }
}

CacheEntry sliced_entry() {
  CacheEntry entry = full_entry(2);
  entry.problem.slices.y = 96;
  return entry;
}

constexpr const char* kSecondHeader = "{\"format\":\"convtune-cache\",\"version\":2}\n";

TEST_F(CacheFile, TheVersionRisesWithTheFirstEntryThatNeedsIt) {
  const std::string sliced = entry_line(sliced_entry()) + '\n';
  Cache cache = Cache::open(path);
  Cache other = Cache::open(path);
  other.add(full_entry(3));
  cache.add(sliced_entry());
  EXPECT_EQ(read_file(path), kSecondHeader + sliced + line(3));
  other.add(full_entry(1));
  other.add(sliced_entry());
  EXPECT_EQ(read_file(path), kSecondHeader + sliced + line(3) + line(1) + sliced);
  EXPECT_EQ(other.entries().size(), 3);
  fs::remove(path);
  cache.add(sliced_entry());
  EXPECT_EQ(read_file(path), kSecondHeader + sliced);
}

TEST_F(CacheFile, ARewriteStatesTheVersionThatItsEntriesNeed) {
  const std::string sliced = entry_line(sliced_entry()) + '\n';
  for (const std::string& text : {header() + line(1) + kSecondHeader + sliced,
                                  kSecondHeader + sliced + header() + line(1), header() + line(1) + sliced}) {
    write(text);
    Cache::open(path).compact();
    EXPECT_EQ(read_file(path), kSecondHeader + line(1) + sliced);
  }
  Cache::open(path).rewrite([](CacheContents& contents) { contents.erase(sliced_entry().key()); });
  EXPECT_EQ(read_file(path), header() + line(1));
  EXPECT_FALSE(fs::exists(scratch / "cache.jsonl.damaged"));
}

TEST_F(CacheFile, AddFollowsAFileThatWasOverwrittenOrRemoved) {
  write(header() + line(1));
  Cache cache = Cache::open(path);
  write(header() + line(2) + line(3));
  cache.add(full_entry(4));
  EXPECT_EQ(cache.entries(), (std::vector{full_entry(2), full_entry(3), full_entry(4)}));
  fs::remove(path);
  cache.add(full_entry(5));
  EXPECT_EQ(read_file(path), header() + line(5));
}

TEST_F(CacheFile, ALinkSharesItsTargetsLock) {
  write(header() + line(2));
  fs::create_symlink(path, scratch / "link");
  Cache cache = Cache::open(scratch / "link");
  cache.add(full_entry(1));
  cache.compact();
  EXPECT_EQ(read_file(path), header() + line(1) + line(2));
  EXPECT_TRUE(fs::exists(scratch / "cache.jsonl.lock"));
}

// flock belongs to an open file, so threads that each open the cache contend as processes do.
TEST_F(CacheFile, ConcurrentWritersLoseNothing) {
  constexpr int writers = 8;
  constexpr int entries_each = 6;
  {
    std::vector<std::jthread> threads;
    threads.reserve(writers);
    for (int writer = 0; writer < writers; ++writer) {
      threads.emplace_back([this, writer] {
        Cache cache = Cache::open(path);
        cache.add(lone_entry({"provider" + std::to_string(writer)}, "config", 10 + writer));
        for (int i = 0; i < entries_each; ++i) {
          cache.add(full_entry(2 + writer * entries_each + i));
          if (i % 3 == 2) cache.compact();
        }
      });
    }
  }
  const Cache cache = Cache::read(path);
  EXPECT_THAT(cache.warnings(), testing::IsEmpty());
  EXPECT_EQ(cache.entries().size(), 1 + writers * entries_each);
  EXPECT_EQ(cache.find(full_entry().key())->candidates.size(), writers);
}

// It changes the process for good, so it runs in a child.
[[noreturn]] void read_without_the_right_to_write(const fs::path& path) {
  if (geteuid() == 0 && setuid(65534) != 0) _exit(2);
  if (Cache::read(path).entries().size() != 1) _exit(3);
  try {
    Cache::open(path);
  } catch (const InputError&) {
    _exit(0);
  }
  _exit(1);
}

TEST_F(CacheFile, AReadOnlyFolderCanBeRead) {
  write(header() + line(1));
  fs::permissions(path, fs::perms{0644});
  fs::permissions(scratch.path(), fs::perms{0555});
  EXPECT_EXIT(read_without_the_right_to_write(path), testing::ExitedWithCode(0), "");
  fs::permissions(scratch.path(), fs::perms::owner_all);
}

}  // namespace
}  // namespace convtune::samples
