#include "cache/merge.hpp"

#include <gmock/gmock.h>

#include <random>

#include "cache/format.hpp"
#include "cache/shards.hpp"
#include "samples.hpp"

namespace convtune::samples {
namespace {

using testing::ElementsAre;

CacheEntry joined(const CacheEntry& a, const CacheEntry& b) {
  const std::vector installed{tiled("2")};
  return join_entries(a, b, installed);
}

/// Draws from few values, so that entries often tie, or differ in one thing only.
class EntryDice {
 public:
  CacheEntry entry() {
    CacheEntry entry = make_entry(result_of({}), {});
    entry.name = pick<std::string>({"a", "b"});
    entry.environment.driver = pick<std::string>({"570", "580"});
    for (const auto& provider : {pick({legacy("9.2.0"), legacy(), legacy()}), graph(), pick({tiled(), tiled("2")})}) {
      if (pick({true, true, false})) add_search(entry, provider);
    }
    return with_any_winner(entry);
  }

  CacheEntry with_any_winner(CacheEntry entry) {
    std::ranges::shuffle(entry.candidates, random_);
    award(entry.candidates, Role::winner, [&](const Measurement&) { return pick({true, false}); });
    return entry;
  }

  template <class T>
  T pick(std::initializer_list<T> values) {
    return std::data(values)[random_() % values.size()];
  }

 private:
  void add_search(CacheEntry& entry, const ProviderInfo& provider) {
    entry.searched.push_back({provider, pick({Effort::quick, Effort::normal}), pick({Limits{}, {}, {0}, {{}, true}})});
    for (const char* config : {"x", "y"}) {
      if (pick({true, false, false})) continue;
      Measurement& candidate = entry.candidates.emplace_back(finalist(provider.name, config, pick({8.0, 16.0})));
      candidate.status = pick({Status::ok, Status::ok, Status::ok, Status::wrong, Status::crashed});
      candidate.timing->high_us += pick({0.0, 0.5});
    }
  }

  std::mt19937 random_{5};
};

TEST(Join, IsCommutativeAssociativeAndIdempotent) {
  EntryDice dice;
  for (int round = 0; round < 150; ++round) {
    const CacheEntry a = dice.entry();
    const CacheEntry b = dice.entry();
    const CacheEntry ab = joined(a, b);
    const CacheEntry c = dice.pick({dice.entry(), dice.entry(), dice.with_any_winner(a), dice.with_any_winner(ab)});
    ASSERT_EQ(entry_line(joined(a, a)), entry_line(a));
    ASSERT_EQ(entry_line(joined(b, a)), entry_line(ab));
    ASSERT_EQ(entry_line(joined(ab, a)), entry_line(ab));
    ASSERT_EQ(entry_line(joined(ab, c)), entry_line(joined(a, joined(b, c))));
  }
}

TEST(Join, NeverLosesAProviderOrOffersWhatWasFoundWrong) {
  EntryDice dice;
  for (int round = 0; round < 150; ++round) {
    const CacheEntry a = dice.entry();
    const CacheEntry both = parse_entry(entry_line(joined(a, dice.entry())));
    for (const Measurement& before : a.candidates) {
      const ProviderInfo* provider = provider_of(both, before);
      ASSERT_NE(provider, nullptr);
      if (before.status != Status::wrong || *provider != *provider_of(a, before)) continue;
      EXPECT_TRUE(std::ranges::none_of(both.candidates, [&](const Measurement& m) {
        return m.provider == before.provider && m.config == before.config && m.status == Status::ok;
      }));
    }
  }
}

TEST(Join, KeepsTheProvidersOfBothAndAwardsAmongThem) {
  CacheEntry ours = lone_entry(tiled(), "tile=64", 10);
  ours.environment.cudnn = "9.20.0";
  const CacheEntry both = joined(lone_entry(graph(), "engine=5", 20), ours);
  ASSERT_THAT(configs_of(both.candidates), ElementsAre("tile=64", "engine=5"));
  EXPECT_THAT(both.candidates[0].roles, ElementsAre(Role::winner));
  EXPECT_THAT(both.candidates[1].roles, ElementsAre(Role::cudnn_best));
  EXPECT_EQ(both.environment.cudnn, "9.19.0");
  EXPECT_TRUE(covers(both, {{graph(), tiled()}}));
}

TEST(Join, PrefersFreshThenNewerThenWiderThenNarrower) {
  const auto expect_order = [](const CacheEntry& better, const CacheEntry& worse) {
    EXPECT_EQ(entry_line(joined(worse, better)), entry_line(better));
  };
  expect_order(lone_entry(tiled("2"), "installed", 9, Effort::quick), lone_entry(tiled("3"), "x", 5));
  expect_order(lone_entry(graph("9.19.0"), "newer", 9, Effort::quick), lone_entry(graph("9.2.0"), "x", 5));
  expect_order(lone_entry(graph(), "deeper", 9), lone_entry(graph(), "x", 5, Effort::quick));
  CacheEntry limited = lone_entry(graph(), "x", 5, Effort::exhaustive);
  limited.searched[0].limits.deterministic_only = true;
  expect_order(lone_entry(graph(), "unlimited", 9), limited);
  CacheEntry noisy = lone_entry(graph(), "x", 5);
  noisy.candidates[0].timing->high_us = 12;
  expect_order(lone_entry(graph(), "steady", 9), noisy);
}

TEST(Shards, TheMissingOnesAreNamedRunByRun) {
  const std::vector<std::string> present{
      "a/x.shard-0-of-4.jsonl",    "b/x.shard-2-of-4.jsonl",          "y.shard-0-of-1.jsonl",
      "x.shard-0-of-4.jsonl.lock", "x.shard-0-of-4.jsonl.unfinished", "plain.jsonl",
      "w.shard-2-of-2.jsonl"};
  const auto missing = find_missing_shards(present, std::vector<std::string>{"z.shard-5-of-9999999999"});
  ASSERT_EQ(missing.size(), 2);
  EXPECT_THAT(missing[0].names, ElementsAre("x.shard-1-of-4.jsonl", "x.shard-3-of-4.jsonl"));
  EXPECT_EQ(missing[1].count, 9999999999);
  EXPECT_EQ(missing[1].names.size(), kMostShardsNamed);
}

}  // namespace
}  // namespace convtune::samples
