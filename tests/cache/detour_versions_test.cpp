#include <gmock/gmock.h>

#include "cache/freshness.hpp"
#include "cache/samples.hpp"

namespace convtune {
namespace {

ProviderInfo tiled_with_detours(const std::string& relaid, const std::string& unfused) {
  ProviderInfo provider = samples::tiled();
  provider.versions.insert({{"detour relaid", relaid}, {"detour unfused", unfused}});
  return provider;
}

TEST(DetourVersions, MakeStaleOnlyTheEntriesThatTookTheDetour) {
  const auto stale_after = [](const std::string& config, const ProviderInfo& now) {
    const CacheEntry entry = samples::lone_entry(tiled_with_detours("a", "a"), config, 10);
    EXPECT_EQ(covers(entry, {{now}}), describe_stale(entry, {&now, 1}).empty());
    return describe_stale(entry, {&now, 1});
  };
  EXPECT_THAT(stale_after("tile=64", tiled_with_detours("b", "b")), testing::IsEmpty());
  EXPECT_THAT(stale_after("unfused=input tile=64", tiled_with_detours("b", "a")), testing::IsEmpty());
  EXPECT_THAT(stale_after("unfused=input tile=64", tiled_with_detours("b", "b")),
              testing::ElementsAre("tiled is stale (detour unfused a, now b)"));
}

TEST(CacheEntry, KeepsASlowerCandidateThatMayBeLent) {
  std::vector candidates{samples::finalist("tiled", "best", 10), samples::finalist("tiled", "lent", 15),
                         samples::finalist("tiled", "slow", 15)};
  candidates[1].second_size = "43x45";
  EXPECT_THAT(samples::configs_of(make_entry(samples::result_of(candidates), samples::everything()).candidates),
              testing::ElementsAre("best", "lent"));
}

}  // namespace
}  // namespace convtune
