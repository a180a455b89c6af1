#pragma once

#include <gmock/gmock.h>

#include "core/files.hpp"
#include "core/problem_text.hpp"
#include "formats/inputs.hpp"
#include "support/random_values.hpp"
#include "support/scratch.hpp"
#include "support/throws.hpp"

namespace convtune {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// An input, and a part of what it should give.
using Cases = std::initializer_list<std::pair<std::string, std::string>>;

/// Reads `contents` from a file named `in`, so that only its content can tell its kind.
inline Inputs read_contents(std::string_view contents, InputRequest request = {}) {
  const Scratch folder;
  replace_file(folder / "in", contents);
  request.inputs.push_back(folder / "in");
  return read_inputs(request);
}

inline std::string error_of_contents(std::string_view contents) {
  return error_of([&] { read_contents(contents); });
}

inline std::string error_of_request(const InputRequest& request) {
  return error_of([&] { read_inputs(request); });
}

inline std::vector<std::string> texts_of(const Inputs& inputs) {
  std::vector<std::string> texts;
  texts.reserve(inputs.layers.size());
  for (const Layer& layer : inputs.layers) texts.push_back(to_text(layer.problem));
  return texts;
}

}  // namespace convtune
