#include "runtime/bundle.hpp"

#include <fmt/format.h>

#include <future>

#include "cache/format.hpp"
#include "cache/growing_file.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

[[noreturn]] void throw_damaged_bundle(std::string_view cause) {
  throw InputError(fmt::format("the bundle is damaged ({}): copy or export it again", cause));
}

std::string_view take_bundle_line(std::string_view& bytes) {
  const std::size_t end = bytes.find('\n');
  if (end == std::string_view::npos) throw_damaged_bundle("it ends too soon");
  const std::string_view line = bytes.substr(0, end);
  bytes.remove_prefix(end + 1);
  return line;
}

std::string take_bundle_part(std::string_view& bytes) {
  const auto size = to_integer(take_bundle_line(bytes));
  if (!size || *size < 0 || *size > std::ssize(bytes)) throw_damaged_bundle("a part has a bad size");
  std::string part(bytes.substr(0, static_cast<std::size_t>(*size)));
  bytes.remove_prefix(part.size());
  return part;
}

Bundle bundle_parts(std::string_view bytes) {
  Bundle bundle{take_bundle_part(bytes)};
  while (!bytes.empty()) {
    std::string key = take_bundle_part(bytes);
    bundle.cubins[std::move(key)] = take_bundle_part(bytes);
  }
  return bundle;
}

void naming(const std::filesystem::path& path, const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace

std::string bundle_bytes(const Bundle& bundle) {
  std::string body;
  const auto add = [&](const std::string& part) { body.append(std::to_string(part.size())).append("\n").append(part); };
  add(bundle.cache_text);
  for (const auto& [key, cubin] : bundle.cubins) {
    add(key);
    add(cubin);
  }
  return fmt::format("{}{}\n{}\n", kBundleMagic, kBundleFormatVersion, digest(body)) + body;
}

bool looks_like_bundle(std::string_view bytes) { return bytes.starts_with(kBundleMagic); }

Bundle parse_bundle(std::string_view bytes) {
  if (!looks_like_bundle(bytes)) throw InputError("it is no bundle: write one with `convtune cache export`");
  const auto version = to_integer(take_bundle_line(bytes).substr(kBundleMagic.size()));
  if (!version || *version < 1) throw_damaged_bundle("it has no version");
  if (*version > kBundleFormatVersion) {
    throw InputError(fmt::format("the bundle has format {}, and this library reads up to {}: update convtune", *version,
                                 kBundleFormatVersion));
  }
  const std::string_view checksum = take_bundle_line(bytes);
  auto parts = std::async(bundle_parts, bytes);  // copying them takes about as long as the checksum
  if (checksum != digest(bytes)) throw_damaged_bundle("its checksum does not match");
  return parts.get();
}

Tuning read_tuning(const std::filesystem::path& path) {
  if (path.empty()) throw InputError("the cache's path is empty: name a file");
  std::string bytes;
  {
    const FileDescriptor lock = lock_for_reading(path);
    bytes = read_file(path, [&](std::string start) {
      if (!looks_like_bundle(start)) naming(path, [&] { CacheContents().read(std::move(start)); });
    });
  }
  Tuning tuning;
  naming(path, [&] {
    if (bytes.empty() && path.extension() == ".bundle") throw_damaged_bundle("it is empty");
    if (looks_like_bundle(bytes)) {
      Bundle bundle = parse_bundle(bytes);
      tuning.cubins = std::move(bundle.cubins);
      bytes = std::move(bundle.cache_text);
    }
    tuning.contents.read(std::move(bytes));
  });
  return tuning;
}

}  // namespace convtune
