#include "report/analysis/comparison.hpp"

#include <gmock/gmock.h>

#include <random>

#include "shaped.hpp"

namespace convtune::samples {
namespace {

TEST(JudgeChange, GoesByTheIntervals) {
  const Timing before{100, 99.5, 100.5, 15};
  EXPECT_EQ(judge_change(before, {103, 102, 104, 15}), Change::slower);
  EXPECT_EQ(judge_change(before, {97, 96, 98, 15}), Change::faster);
  EXPECT_EQ(judge_change(before, {101, 100.9, 101.1, 15}), Change::same);
  EXPECT_EQ(judge_change(before, {120, 100, 140, 15}), Change::unclear);
  EXPECT_EQ(judge_change(before, {100, 90, 110, 15}), Change::unclear);
  EXPECT_EQ(judge_change({100, 90, 110, 15}, {100, 90, 110, 15}), Change::same);
  EXPECT_EQ(judge_change({100.0004, 89.9996, 110, 15}, {100, 90, 110, 15}), Change::same) << "a cache and its CSV";
  EXPECT_EQ(judge_change({100.002, 90, 110, 15}, {100, 90, 110, 15}), Change::unclear);
}

TEST(JudgeChange, IsTheSameFromEitherSide) {
  std::mt19937 random(7);
  const auto draw = [&] {
    std::uniform_real_distribution<double> spread(0, 1.5);
    const double time_us = 100 + 4 * spread(random);
    return Timing{time_us, time_us - spread(random), time_us + spread(random), 15};
  };
  std::set<Change> seen;
  for (int i = 0; i < 500; ++i) {
    const Timing a = draw();
    const Timing b = draw();
    const Change change = judge_change(a, b);
    seen.insert(change);
    EXPECT_EQ(judge_change(b, a), change == Change::slower   ? Change::faster
                                  : change == Change::faster ? Change::slower
                                                             : change);
  }
  EXPECT_EQ(seen.size(), 4);
}

LayerResult batch_taking(int n, double time_us, const std::string& name = "") {
  LayerResult result = shaped("n" + std::to_string(n) + "c8h8w8_k8r1s1", time_us, name);
  if (time_us == 0) result.candidates[0].status = Status::wrong;
  return result;
}

TEST(CompareRuns, MatchesProblemsAndRanksByTimeLost) {
  const std::vector older{batch_taking(1, 10, "old"), batch_taking(2, 100), batch_taking(3, 100), batch_taking(4, 5),
                          batch_taking(5, 0),         batch_taking(6, 0),   batch_taking(7, 1)};
  std::vector newer{batch_taking(8, 1),  batch_taking(6, 0),   batch_taking(5, 1),       batch_taking(4, 0),
                    batch_taking(3, 50), batch_taking(2, 150), batch_taking(1, 20, "a"), batch_taking(1, 20, "b")};
  newer.back().layer.count = 9;
  for (LayerResult& result : newer) result.environment.gpu = "Another";
  const RunComparison comparison = compare_runs(older, newer);
  std::string ranking;
  for (const ComparedProblem& problem : comparison.problems) {
    ranking.append(std::to_string(problem.result->layer.problem.n)).append(name_of(problem.change));
    ranking += regressed_beyond(problem, 0.6) ? "! " : " ";
  }
  EXPECT_EQ(ranking, "4broken! 1slower! 2slower 3faster 5fixed ");
  EXPECT_EQ(comparison.old_total.time_us, 300);
  EXPECT_EQ(comparison.new_total.time_us, 400);
  EXPECT_THAT(comparison.only_old, testing::ElementsAre(&older.back()));
  EXPECT_THAT(comparison.only_new, testing::ElementsAre(&newer.front()));
  EXPECT_THAT(comparison.never_valid, testing::ElementsAre(&newer[1]));
}

TEST(CompareRuns, MatchesEachOfSeveralDevicesWithItself) {
  std::vector older{batch_taking(1, 10), batch_taking(1, 90), batch_taking(1, 50)};
  older[1].environment.gpu = "Slow";
  older[2].environment.gpu = "Gone";
  const std::vector newer{older[1], older[0]};
  const RunComparison comparison = compare_runs(older, newer);
  EXPECT_EQ(comparison.count(Change::same), 2);
  EXPECT_THAT(comparison.only_old, testing::ElementsAre(&older[2]));
}

}  // namespace
}  // namespace convtune::samples
