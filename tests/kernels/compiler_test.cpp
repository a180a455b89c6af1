#include "kernels/compiler.hpp"

#include <gmock/gmock.h>

#include "core/files.hpp"
#include "support/scratch.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(const Scratch& folder) {
  return {fs::directory_iterator(folder.path()), fs::directory_iterator()};
}

TEST(DiskCache, ReturnsWhatWasStoredUnderThatKeyOnly) {
  const Scratch folder;
  DiskCache(folder.path()).store("key", std::string("bin\0ary", 7));
  EXPECT_EQ(DiskCache(folder.path()).load("key"), std::string("bin\0ary", 7));
  EXPECT_EQ(DiskCache(folder.path()).load("other"), std::nullopt);
}

TEST(DiskCache, TreatsADamagedFileAsAMiss) {
  const Scratch folder;
  DiskCache cache(folder.path());
  cache.store("key", "binary");
  const fs::path file = files_in(folder).at(0);
  const std::string whole = read_file(file);
  for (const std::string& damaged :
       {whole.substr(0, whole.size() - 1), whole + "x", "K" + whole.substr(1), std::string()}) {
    replace_file(file, damaged);
    EXPECT_EQ(cache.load("key"), std::nullopt);
  }
}

TEST(DiskCache, StaysUnderItsLimitAndLeavesOtherFilesAlone) {
  const Scratch folder;
  replace_file(folder / "notes.txt", "mine");
  DiskCache cache(folder.path(), 10'000);
  for (int i = 0; i < 50; ++i) cache.store(std::to_string(i), std::string(1000, 'x'));
  std::uintmax_t bytes = 0;
  for (const auto& file : files_in(folder)) bytes += fs::file_size(file);
  EXPECT_LE(bytes, 10'000);
  EXPECT_GE(bytes, 5'000);
  EXPECT_EQ(read_file(folder / "notes.txt"), "mine");
}

TEST(DiskCache, WorksWithoutAFolderThatCanBeWritten) {
  const Scratch folder;
  replace_file(folder / "file", "");
  DiskCache cache(folder / "file/below");
  cache.store("key", "binary");
  EXPECT_EQ(cache.load("key"), std::nullopt);
}

TEST(Compiler, KeepsOneFileForEachSourceAndTarget) {
  const Scratch folder;
  const std::string source = "extern \"C\" __global__ void convolve() {}";
  const std::string cubin = Compiler(80, folder.path()).compile(source);
  EXPECT_EQ(Compiler(80, folder.path()).compile(source), cubin);
  EXPECT_EQ(files_in(folder).size(), 1);
  EXPECT_NE(Compiler(90, folder.path()).compile(source), cubin);
  EXPECT_EQ(files_in(folder).size(), 2);
}

TEST(Compiler, ThatMayNotCompileFindsWhatAnotherProgramHasCompiledSince) {
  const Scratch folder;
  const std::string source = "extern \"C\" __global__ void convolve() {}";
  Compiler forbidden(80, folder.path(), {}, {.may_compile = false});
  EXPECT_THROW(forbidden.compile(source), NotCompiled);
  const std::array more{EmbeddedFile{"more.cuh", "// unused"}};
  const std::string cubin = Compiler(80, folder.path(), more).compile(source);
  EXPECT_EQ(forbidden.compile(source), cubin);
}

TEST(Compiler, KeysASourceByTheFurtherHeadersThatItIncludes) {
  const auto key_with = [](const char* text) {
    return Compiler(80, {}, std::array{EmbeddedFile{"more.cuh", text}}).key_of("#include \"more.cuh\"");
  };
  EXPECT_NE(key_with("one"), key_with("two"));
}

TEST(Compiler, ReportsTheCompilersMessage) {
  Compiler compiler(80, {});
  compiler.start("__global__ void f() { misspelt(); }", Need::later);
  EXPECT_THAT(error_of<Unsupported>([&] { compiler.compile("__global__ void f() { misspelt(); }"); }),
              testing::HasSubstr("misspelt"));
}

TEST(Compiler, SaysWhichCudaACardNeeds) {
  EXPECT_EQ(find_nvrtc_gap(90), std::nullopt);
  const auto error = [](int capability) {
    return error_of<Unsupported>([&] { Compiler(capability, {}).compile(""); });
  };
  EXPECT_THAT(error(nvrtc_capabilities().front() - 5), testing::HasSubstr("needs CUDA 12 and cuDNN 9.10"));
  EXPECT_THAT(error(250), testing::HasSubstr("compute capability 25.0, which needs a newer CUDA"));
}

TEST(Background, MakesEachValueOnce) {
  std::atomic<int> made = 0;
  Background<int> values(2, 100);
  const auto square = [&](int i) {
    return [&made, i] {
      ++made;
      return i * i;
    };
  };
  for (int i = 0; i < 50; ++i) values.start(std::to_string(i), i % 2 == 0 ? Need::soon : Need::later, square(i));
  for (int i = 0; i < 50; ++i) EXPECT_EQ(values.get(std::to_string(i), square(i)), i * i);
  EXPECT_EQ(made, 50);
}

}  // namespace
}  // namespace convtune
