#include "report/assets.hpp"

#include <stdexcept>

#include "core/embedded.hpp"

namespace convtune {

std::span<const EmbeddedFile> report_asset_files();

std::string_view report_asset(std::string_view name) {
  const std::string path = fmt::format("report/assets/{}", name);
  for (const EmbeddedFile& file : report_asset_files()) {
    if (file.path == path) return file.text;
  }
  throw std::logic_error(path + " is not embedded");
}

}  // namespace convtune
