#include "formats/problems/suites.hpp"

#include "core/embedded.hpp"

namespace convtune {

std::span<const EmbeddedFile> suite_files();

std::vector<Suite> built_in_suites() {
  std::vector<Suite> suites;
  for (const EmbeddedFile& file : suite_files()) {
    std::string_view name = file.path.substr(file.path.rfind('/') + 1);
    name = name.substr(0, name.rfind('.'));
    suites.push_back({.name = name, .alias = name == "resnet50_n32" ? "resnet50" : "", .csv = file.text});
  }
  return suites;
}

std::optional<Suite> find_suite(std::string_view name) {
  for (const Suite& suite : built_in_suites()) {
    if (name == suite.name || (!name.empty() && name == suite.alias)) return suite;
  }
  return std::nullopt;
}

}  // namespace convtune
