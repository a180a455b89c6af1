#include <gmock/gmock.h>

#include "core/files.hpp"
#include "kernels/steps/pointwise.hpp"
#include "runtime/bundle_export.hpp"
#include "runtime/made_up.hpp"
#include "runtime/plain_kernel.hpp"
#include "support/gpu.hpp"
#include "support/scratch.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

using testing::HasSubstr;

Bundle sample_bundle() {
  return {cache_text_of({samples::full_entry()}), {{"a\n", std::string("\0\n1", 3)}, {"b", ""}}};
}

TEST(Bundle, OpensAsACacheDoes) {
  const Scratch folder;
  replace_file(folder / "file", bundle_bytes(sample_bundle()));
  const Tuning tuning = read_tuning(folder / "file");
  EXPECT_EQ(tuning.cubins, sample_bundle().cubins);
  EXPECT_EQ(*tuning.contents.find(samples::full_entry().key()), samples::full_entry());
}

TEST(Bundle, IsNeverEmpty) {
  const Scratch folder;
  replace_file(folder / "a.bundle", "");
  EXPECT_THAT(error_of([&] { read_tuning(folder / "a.bundle"); }), HasSubstr("the bundle is damaged (it is empty)"));
}

TEST(Bundle, AHugeFileOfAnotherKindIsRefusedByItsStart) {
  const Scratch folder;
  replace_file(folder / "weights", "");
  std::filesystem::resize_file(folder / "weights", std::uintmax_t{1} << 40);  // sparse, and more than any memory
  EXPECT_THAT(error_of([&] { read_tuning(folder / "weights"); }), HasSubstr("weights: not a convtune cache"));
  EXPECT_THAT(error_of([&] { read_tuning(folder / "none"); }), HasSubstr("none: cannot read: No such file"));
}

TEST(Bundle, KeepsItsFirstFormat) {
  const std::string body = "4\ntext3\nkey5\ncubin";
  EXPECT_EQ(parse_bundle("convtune-bundle 1\n" + digest(body) + "\n" + body), (Bundle{"text", {{"key", "cubin"}}}));
  EXPECT_EQ(digest("a"), "af63dc4c8601ec8c");
  EXPECT_THAT(error_of([] { parse_bundle("convtune-bundle 2\n"); }), HasSubstr("update convtune"));
}

TEST(Bundle, OfAnEarlierReleaseServesItsTunedPlansAsItsCacheDoes) {
  for (const std::string name : {"cpu.jsonl", "cpu.bundle"}) {
    const std::string path = "tests/runtime/version2/" + name;
    Runtime runtime(read_tuning(path), {.name = "cpu: AMD EPYC", .multiprocessors = 2}, {});
    const Tuning tuning = read_tuning(path);
    int entries = 0;
    tuning.contents.for_each([&](const CacheEntry& entry, std::string_view /*line*/) {
      const ChosenPlan plan = runtime.plan(entry.problem, {.tuned_only = true});
      EXPECT_EQ(plan.record().entry, AnswerStatus::ok);
      EXPECT_EQ(plan.record().choice, *find_role(entry.candidates, Role::winner));
      ++entries;
    });
    EXPECT_EQ(entries, 3);
    EXPECT_TRUE(tuning.contents.damaged().empty());
  }
}

TEST(Bundle, OfAnEarlierReleaseOpensWithItsKernels) {
  const Tuning tuning = read_tuning("tests/runtime/version2/t4.bundle");
  ASSERT_EQ(tuning.contents.keys().size(), 1);
  const CacheEntry* entry = tuning.contents.find(tuning.contents.keys().front());
  ASSERT_NE(entry, nullptr);
  EXPECT_EQ(to_text(entry->problem), "n2c8h4w4_k8r1s1_fp32_nhwc_bias+silu");
  EXPECT_THAT(tuning.cubins, testing::ElementsAre(testing::Pair(HasSubstr("sm_75"), testing::StartsWith("\177ELF"))));
}

TEST(Bundle, IsRefusedIfAnyByteChangesOrIsCutOff) {
  const std::string whole = bundle_bytes({"text", sample_bundle().cubins});
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    EXPECT_THROW(parse_bundle(changed), InputError) << i;
    EXPECT_THROW(parse_bundle(whole.substr(0, i)), InputError) << i;
  }
  for (const std::string body : {"9\nshort", "-1\n", "0\n3\nkey"})
    EXPECT_THROW(parse_bundle("convtune-bundle 1\n" + digest(body) + "\n" + body), InputError) << body;
}

TEST(Bundle, KnowsGpusByWholeWordsOfTheirNames) {
  EXPECT_EQ(capability_of_model("NVIDIA H100 80GB HBM3"), 90);
  EXPECT_EQ(capability_of_model("NVIDIA A100-SXM4-80GB MIG 3g.40gb"), 80);
  EXPECT_EQ(capability_of_model("NVIDIA RTX A1000"), std::nullopt);
  for (const int capability : {80, 86, 89, 90, 100, 120})
    EXPECT_EQ(described_gpu({}, capability).block_shared_bytes, imagined_gpu(capability).block_shared_bytes);
}

TEST(Bundle, HasOurKernelsAroundCudnnAndNoneForStaleCandidates) {
  const Device device = imagined_gpu(90);
  CacheEntry entry =
      entry_on(device, providers_of(device), "n2c8h8w8_k8r3s3_bias+silu",
               {samples::finalist("cudnn-graph", "unfused engine=1", 1), samples::finalist("tiled", "", 2)});
  entry.searched.resize(2);
  entry.searched.push_back({samples::tiled()});
  const BundleExport exported =
      export_bundle(tuning_of({entry}).contents, [](const auto&) { return imagined_gpu(90); }, {});
  EXPECT_EQ(exported.stale_entries, 1);
  EXPECT_EQ(exported.bundle.cubins.size(), 2);
  Compiler compiler(90, {}, {}, {.bundled = &exported.bundle.cubins, .may_compile = false});
  for (const std::string& source :
       {PointwiseStep::source(entry.problem, PointwiseStep::Kind::epilogue), plain_kernel_source(entry.problem)})
    EXPECT_THAT(compiler.compile(source), testing::StartsWith("\177ELF"));
}

TEST(Bundle, HasThePlainKernelForAGpuThatOurFamiliesDecline) {
  const Device device = imagined_gpu(75);
  const CacheEntry entry = entry_on(device, providers_of(device), "n2c8h8w8_k8r3s3_bf16_bias+silu",
                                    {samples::finalist("cudnn-graph", "engine=1", 1)});
  const BundleExport exported =
      export_bundle(tuning_of({entry}).contents, [](const auto&) { return imagined_gpu(75); }, {});
  Compiler compiler(75, {}, {}, {.bundled = &exported.bundle.cubins, .may_compile = false});
  EXPECT_THAT(compiler.compile(plain_kernel_source(entry.problem)), testing::StartsWith("\177ELF"));
}

TEST(BundleGpu, DescribesThisGpuAsTheDriverDoes) {
  SKIP_WITHOUT_GPU();
  const Device device = query_device(0);
  EXPECT_EQ(capability_of_model(device.name).value_or(device.capability), device.capability);
  EXPECT_EQ(described_gpu({}, device.capability).block_shared_bytes, device.block_shared_bytes);
}

}  // namespace
}  // namespace convtune
