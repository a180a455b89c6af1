// A cache together with its compiled kernels, in one file.
//
// The file is the line `convtune-bundle 1`, a line with the 64-bit FNV-1a of the rest in hexadecimal, and then parts:
// the cache's text, and a key and a cubin for each kernel. A part is a line with its size, and that many bytes.
#pragma once

#include "cache/contents.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

inline constexpr int kBundleFormatVersion = 1;

struct Bundle {
  std::string cache_text;
  Cubins cubins;

  bool operator==(const Bundle&) const = default;
};

std::string bundle_bytes(const Bundle& bundle);

/// Whether the bytes open as a bundle of any version does.
bool looks_like_bundle(std::string_view bytes);

/// Throws InputError, without the file's name, if it is damaged or of a newer format.
Bundle parse_bundle(std::string_view bytes);

/// What a runtime works from.
struct Tuning {
  CacheContents contents;
  Cubins cubins;
};

/// Reads a cache or a bundle. Throws InputError.
Tuning read_tuning(const std::filesystem::path& path);

}  // namespace convtune
