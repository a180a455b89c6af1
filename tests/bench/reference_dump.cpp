// usage: reference-dump DEVICE COUNT
//
// For each of COUNT seeded problems, writes a line of JSON and then its inputs and fp64 reference as raw doubles,
// so that test_reference.py can compare the reference with other people's convolutions.
#include <unistd.h>

#include "core/element.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "support/awkward_problems.hpp"
#include "support/rig.hpp"

namespace convtune {
namespace {

/// Packed, and channels first.
void dump(const Rig& rig, const void* tensor, const TensorShape& shape, Layout layout, DataType type) {
  const auto stored = rig.download(tensor, shape.runs(layout).span() * element_bytes(type));
  std::string widened(static_cast<std::size_t>(shape.elements()) * sizeof(double), '\0');
  for (std::int64_t i = 0; i < shape.elements(); ++i) {
    const std::int64_t plane = i / shape.positions();
    const std::int64_t place =
        shape.offset(layout, plane / shape.channels, plane % shape.channels, i % shape.positions());
    store_element(widened.data(), i, DataType::fp64, load_element(stored.data(), place, type));
  }
  write_all(STDOUT_FILENO, widened);
}

Json description_of(const Problem& problem) {
  Json json{{"layout", problem.layout},
            {"output", output_of(problem.pass)},
            {"groups", problem.groups},
            {"upsampled", problem.prologue.upsampled},
            {"before", Json::array({problem.prologue.activation, problem.prologue.slope})},
            {"after", Json::array({problem.epilogue.activation, problem.epilogue.slope})},
            {"residual_last", problem.epilogue.residual_last},
            {"output_shape", shape_of(problem, output_of(problem.pass)).sizes(true)}};
  for (const Axis& axis : problem.axes())
    json["axes"].push_back({axis.size, axis.taps, axis.pad, axis.pad_end, axis.stride, axis.dilation});
  for (const Tensor input : inputs_of(problem)) json["inputs"][name_of(input)] = shape_of(problem, input).sizes(true);
  return json;
}

void dump_references(std::optional<int> gpu_index, int count) {
  Rig rig(gpu_index);
  AwkwardProblems problems(6, 4e6);
  for (int i = 0; i < count; ++i) {
    Problem problem = problems.next_of_any_kind();
    if (problem.prologue != Prologue{}) problem.dtype = DataType::fp64;  // its result is rounded to the problem's type
    rig.arena.load(problem, 1);
    compute_reference_in(*rig.backend, rig.arena, 0);
    write_all(STDOUT_FILENO, to_line(description_of(problem)) + "\n");
    for (const Tensor input : inputs_of(problem))
      dump(rig, pointer_to(rig.arena.operands(0), input), shape_of(problem, input), problem.layout,
           type_of(problem, input));
    dump(rig, rig.arena.reference(0), {.channels = shape_of(problem, output_of(problem.pass)).elements()}, Layout::nhwc,
         DataType::fp64);
  }
}

}  // namespace
}  // namespace convtune

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: reference-dump DEVICE COUNT");
  convtune::dump_references(convtune::parse_device(argv[1]), std::stoi(argv[2]));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 3;
}
