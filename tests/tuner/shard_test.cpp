#include "tuner/shard.hpp"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "support/throws.hpp"
#include "tuner/schedule.hpp"

namespace convtune {
namespace {

using LauncherVariables = std::map<std::string, std::string>;

Shard shard_from(std::string_view text, const LauncherVariables& variables = {}) {
  return parse_shard(text,
                     [&](const char* name) { return variables.contains(name) ? variables.at(name).c_str() : nullptr; });
}

LauncherVariables slurm_array(int id, int first, int last, int step, int count, LauncherVariables more = {}) {
  for (const auto& [name, value] :
       {std::pair{"ID", id}, {"MIN", first}, {"MAX", last}, {"STEP", step}, {"COUNT", count}})
    more[std::string("SLURM_ARRAY_TASK_") + name] = std::to_string(value);
  return more;
}

TEST(Shard, IsReadFromEachLauncher) {
  const LauncherVariables srun{{"SLURM_PROCID", "2"}, {"SLURM_STEP_NUM_TASKS", "3"}, {"SLURM_LOCALID", "1"}};
  LauncherVariables mpirun = srun;
  mpirun.insert({{"OMPI_COMM_WORLD_RANK", "5"}, {"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "3"}});
  EXPECT_EQ(shard_from("3/4", srun), (Shard{3, 4}));
  EXPECT_EQ(shard_from("auto", srun), (Shard{2, 3, 1}));
  EXPECT_EQ(shard_from("auto", mpirun), (Shard{5, 8, 3}));
  EXPECT_EQ(shard_from("auto", {{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}}), (Shard{1, 2}));
  EXPECT_EQ(shard_from("auto", slurm_array(1, 1, 4, 1, 4)), (Shard{0, 4}));
  EXPECT_EQ(shard_from("auto", slurm_array(30, 10, 40, 10, 4)), (Shard{2, 4}));
  EXPECT_EQ(shard_from("auto", slurm_array(1, 0, 3, 1, 4, srun)), (Shard{5, 12, 1}));
}

TEST(Shard, IsNeverGuessed) {
  using testing::HasSubstr;
  const auto refusal = [](std::string_view text, const LauncherVariables& variables = {}) {
    return error_of([&] { shard_from(text, variables); });
  };
  // A batch script has these, and runs once however many tasks it asked for.
  EXPECT_THAT(refusal("auto", {{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}}), HasSubstr("no Slurm array"));
  EXPECT_THAT(refusal("auto", slurm_array(1, 0, 7, 1, 3)), HasSubstr("gaps"));
  EXPECT_THAT(refusal("auto", {{"PMI_RANK", "one"}, {"PMI_SIZE", "2"}}), HasSubstr("PMI_RANK is 'one'"));
  EXPECT_THAT(refusal("4/4"), HasSubstr("count from 0 to 3"));
  for (const char* text : {"", "1", "0/0", "-1/2", "1/2/3", "a/b", "0/99999999999"})
    EXPECT_THAT(refusal(text), HasSubstr("--shard"));
}

TEST(Shard, NamesItsFilesBeforeTheExtension) {
  EXPECT_EQ(shard_path("runs.1/x.v2.jsonl", {0, 4}), "runs.1/x.v2.shard-0-of-4.jsonl");
  EXPECT_EQ(shard_path("runs.1/x", {3, 4}), "runs.1/x.shard-3-of-4");
}

TEST(Schedule, ShardsAreEvenInCostWhateverTheOrderOfLayers) {
  std::mt19937 random(1);
  std::vector<Layer> layers;
  for (int i = 1; i <= 60; ++i)
    layers.push_back({.problem = {.n = i, .c = 512, .k = 512, .h = {i % 4 == 0 ? 50'000 : 7}}});
  const auto shard_by_batch = [&] {
    std::map<std::int64_t, int> by_batch;
    const auto shards = assign_shards(layers, 4);
    for (std::size_t i = 0; i < layers.size(); ++i) by_batch[layers[i].problem.n] = shards[i];
    return by_batch;
  };
  const auto shards = shard_by_batch();
  std::array<double, 4> loads_s{};
  for (const Layer& layer : layers)
    loads_s.at(static_cast<std::size_t>(shards.at(layer.problem.n))) += nominal_tuning_s(layer.problem);
  EXPECT_LT(std::ranges::max(loads_s), 1.03 * std::ranges::min(loads_s));
  std::ranges::shuffle(layers, random);
  EXPECT_EQ(shard_by_batch(), shards);
  EXPECT_THAT(assign_shards(std::span(layers).first(2), 1000), testing::UnorderedElementsAre(0, 1));
}

}  // namespace
}  // namespace convtune
