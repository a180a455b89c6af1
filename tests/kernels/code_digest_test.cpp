#include "kernels/code_digest.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "kernels/source.hpp"

namespace convtune {
namespace {

TEST(BareCode, IgnoresCommentsAndSpacing) {
  const std::string code = bare_code("#pragma once\nint f(int a, int b) { return a + 1'000; }\n");
  EXPECT_EQ(
      bare_code(
          "// It's \"new\".\n#pragma once  // why\n\nint f(\n    int a, /* b */ int b) {\n  return a +\n 1'000;\n}"),
      code);
}

TEST(BareCode, KeepsAllThatChangesTheCode) {
  for (const auto& [one, other] :
       std::vector<std::pair<const char*, const char*>>{{"a + +b", "a++ b"},
                                                        {"int a", "inta"},
                                                        {R"(asm("a // b");)", R"(asm("a // c");)"},
                                                        {R"(f("\" // b"))", R"(f("\" // c"))"},
                                                        {R"(f('"', 1) // ")", R"(f('"', 2) // ")"},
                                                        {"#define A (x)", "#define A(x)"},
                                                        {"#define A 1\n+ 2", "#define A 1 \\\n+ 2"}}) {
    EXPECT_NE(bare_code(one), bare_code(other)) << one;
  }
}

/// Of our own sources, with text added to one file.
std::string digest_after(std::string_view path, const std::string& added, std::string_view entry) {
  std::vector files(kernel_sources().begin(), kernel_sources().end());
  const auto edited = std::ranges::find(files, path, &EmbeddedFile::path);
  const std::string text = std::string(files.at(static_cast<std::size_t>(edited - files.begin())).text) + added;
  edited->text = text;
  return CodeDigests(files).of_includes(include_line(entry));
}

TEST(CodeDigests, ChangeOnlyWithCodeThatTheKernelIncludes) {
  const auto changes = [](const char* path, const char* added, const char* entry) {
    return digest_after(path, added, entry) != digest_after(path, "", entry);
  };
  EXPECT_FALSE(changes("kernels/device/types.cuh", "// A comment.\n", "kernels/hopper/hopper.cuh"));
  EXPECT_TRUE(changes("kernels/device/types.cuh", "int more;\n", "kernels/hopper/hopper.cuh"));
  EXPECT_TRUE(changes("kernels/hopper/traits.hpp", "int more;\n", "kernels/hopper/hopper.cuh"));
  EXPECT_FALSE(changes("kernels/device/tma.cuh", "int more;\n", "kernels/depthwise/depthwise.cuh"));
}

TEST(KernelSizes, DivideEveryNumberUnderTwoToThe31) {
  for (const std::int64_t divisor : {1, 2, 3, 7, 56, 641, 65537, (1 << 30) - 1, 1 << 30, 2147483647}) {
    const KernelSizes sizes = kernel_sizes({}, {.extent = {1, 1, divisor}});
    const std::int64_t last = 2147483647 / divisor * divisor;
    for (const std::int64_t number :
         {std::int64_t{0}, divisor - 1, divisor, last - 1, last, std::int64_t{2147483647}}) {
      EXPECT_EQ(sizes.q.quotient(static_cast<unsigned>(number)), number / divisor) << number << " / " << divisor;
      EXPECT_EQ(sizes.q.remainder(static_cast<int>(number)), number % divisor);
    }
  }
}

}  // namespace
}  // namespace convtune
