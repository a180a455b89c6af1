#include "report/labels.hpp"

#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "report/figures.hpp"

namespace convtune {

LayerLabels::LayerLabels(const LayerRefs& layers) {
  for (const LayerResult* result : layers) add(result->layer);
}

void LayerLabels::add(const Layer& layer) {
  if (!is_named(layer)) return;
  const std::string text = to_text(layer.problem);
  std::set<std::string, std::less<>> parts;
  for (const std::string_view part : split(text, '_')) parts.emplace(part);
  auto& shared = shared_parts_.try_emplace(layer.name, parts).first->second;
  std::erase_if(shared, [&](const std::string& part) { return !parts.contains(part); });
}

std::string LayerLabels::of(const Layer& layer) const {
  std::string label = label_of(layer);
  const auto shared = shared_parts_.find(layer.name);
  if (!is_named(layer) || shared == shared_parts_.end()) return label;
  const std::string text = to_text(layer.problem);
  for (const std::string_view part : split(text, '_')) {
    if (!shared->second.contains(part)) label.append(" ").append(part);
  }
  return label;
}

}  // namespace convtune
