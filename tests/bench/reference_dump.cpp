// usage: reference-dump DEVICE COUNT
//
// For each of COUNT seeded problems, writes a line of its sizes and then its inputs and fp64 reference as raw doubles,
// so that test_reference.py can compare the reference with other people's convolutions.
#include <fmt/format.h>
#include <unistd.h>

#include "core/element.hpp"
#include "core/files.hpp"
#include "support/awkward_problems.hpp"
#include "support/rig.hpp"

namespace convtune {
namespace {

void dump(const Rig& rig, const void* tensor, std::int64_t elements, DataType type) {
  const auto stored = rig.download(tensor, elements * element_bytes(type));
  std::string widened(static_cast<std::size_t>(elements) * sizeof(double), '\0');
  for (std::int64_t i = 0; i < elements; ++i)
    store_element(widened.data(), i, DataType::fp64, load_element(stored.data(), i, type));
  write_all(STDOUT_FILENO, widened);
}

void dump_references(std::optional<int> gpu_index, int count) {
  Rig rig(gpu_index);
  AwkwardProblems problems(6, 4e6);
  for (int i = 0; i < count; ++i) {
    const Problem problem = problems.next_of_any_kind();
    rig.arena.load(problem, 1);
    const Operands operands = rig.arena.operands(0);
    compute_reference_in(*rig.backend, rig.arena, 0);
    std::string sizes = fmt::format("{} {} {} {:d} {:d} {} {} {} {}", name_of(problem.layout), name_of(problem.pass),
                                    name_of(problem.epilogue.activation), problem.epilogue.bias,
                                    problem.epilogue.residual, problem.n, problem.c, problem.k, problem.groups);
    for (const Axis& axis : problem.axes()) {
      sizes += fmt::format(" {} {} {} {} {} {} {}", axis.size, axis.taps, axis.pad, axis.pad_end, axis.stride,
                           axis.dilation, axis.output());
    }
    write_all(STDOUT_FILENO, sizes + "\n");
    for (const Tensor input : inputs_of(problem))
      dump(rig, pointer_to(operands, input), shape_of(problem, input).elements(), problem.dtype);
    dump(rig, rig.arena.reference(0), shape_of(problem, output_of(problem.pass)).elements(), DataType::fp64);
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
