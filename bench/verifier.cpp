#include "bench/verifier.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/element.hpp"

namespace convtune {
namespace {

constexpr unsigned char kNanByte = 0xff;    // a NaN in every type
constexpr unsigned char kGuardByte = 0xa5;  // no value that a kernel is likely to write

struct Region {
  std::string name;
  char* start;
  std::int64_t bytes;
  unsigned char guard;
};

/// Inputs lie between NaNs, so that a stray read which is used shows in the output.
std::vector<Region> regions_of(const Problem& problem, const Operands& operands, const Plan& plan) {
  std::vector<Region> regions{
      {"workspace", static_cast<char*>(operands.workspace), plan.info().workspace_bytes, kGuardByte}};
  for (const Tensor tensor : tensors_of(problem)) {
    regions.push_back({tensor_name(problem.pass, tensor), static_cast<char*>(pointer_to(operands, tensor)),
                       bytes_of(problem, tensor), tensor == output_of(problem.pass) ? kGuardByte : kNanByte});
  }
  return regions;
}

std::string output_place(const Problem& problem, std::int64_t index) {
  const TensorShape shape = shape_of(problem, output_of(problem.pass));
  const auto sizes = shape.sizes(problem.is_3d());
  const auto strides = shape.strides(problem.is_3d(), problem.layout);
  std::string names = std::array{"nkopq", "ncdhw", "kctrs"}.at(static_cast<std::size_t>(problem.pass));
  if (!problem.is_3d()) names.erase(2, 1);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < names.size(); ++i)
    parts.push_back(fmt::format("{}={}", names[i], index / strides[i] % sizes[i]));
  return fmt::format("{}", fmt::join(parts, " "));
}

Reference describe_reference(const Arena& arena, int which) {
  const Problem& problem = arena.problem();
  const Operands operands = arena.operands(0);
  const auto span = [](const Axis& axis) {
    return Span{axis.size, axis.taps, axis.output(), axis.pad, axis.stride, axis.dilation};
  };
  const auto view = [&](Tensor tensor) {
    const TensorShape shape = shape_of(problem, tensor);
    return View{pointer_to(operands, tensor), shape.channels, shape.positions(), problem.layout == Layout::nhwc};
  };
  // Both enumerations have the order of the problem's own.
  return {.of = static_cast<Reference::Of>(problem.pass),
          .n = problem.n,
          .groups = problem.groups,
          .d = span(problem.d),
          .h = span(problem.h),
          .w = span(problem.w),
          .x = view(Tensor::x),
          .filter = view(Tensor::w),
          .y = view(Tensor::y),
          .bias = operands.bias,
          .residual = operands.residual,
          .activation = static_cast<Reference::Function>(problem.epilogue.activation),
          .pixels = arena.checked_pixels(),
          .values = arena.reference(which)};
}

struct WrittenTensor {
  void* start;
  std::int64_t elements;
  std::int64_t bytes;

  explicit WrittenTensor(const Arena& arena)
      : start(pointer_to(arena.operands(0), output_of(arena.problem().pass))),
        elements(shape_of(arena.problem(), output_of(arena.problem().pass)).elements()),
        bytes(elements * element_bytes(arena.problem().dtype)) {}
};

}  // namespace

void compute_reference_in(Backend& backend, const Arena& arena, int which) {
  const Reference reference = describe_reference(arena, which);
  backend.set_bytes(reference.values, 0, reference.value_count() * 8);
  backend.run(arena.problem().dtype,
              {.kind = Task::Kind::reference, .items = reference.items(), .reference = reference});
}

Verdict Verifier::verify(const Plan& plan, const Recording& timed) {
  arena_.reserve_workspace(plan.info().workspace_bytes);
  const Operands operands = arena_.operands(0);
  for (const auto& region : regions_of(arena_.problem(), operands, plan)) {
    backend_.set_bytes(region.start - kGuardBytes, region.guard, kGuardBytes);
    backend_.set_bytes(region.start + region.bytes, region.guard, kGuardBytes);
  }
  backend_.set_bytes(operands.workspace, kNanByte, plan.info().workspace_bytes);

  const Recording launch = [&] { plan.launch(operands, backend_.stream()); };
  Verdict verdict = run_check(plan, Check::integers, launch);
  if (verdict.fault.empty()) verdict = run_check(plan, Check::random, launch);
  if (verdict.fault.empty() && timed) {
    verdict = run_check(plan, Check::random, timed);
    if (!verdict.fault.empty()) verdict.fault = "as timed, in a graph: " + verdict.fault;
  }
  if (!verdict.fault.empty()) arena_.fill_inputs(0, random_patterns(arena_.problem()));
  return verdict;
}

bool Verifier::is_repeatable(const Plan& plan, int runs) {
  arena_.reserve_workspace(plan.info().workspace_bytes);
  const WrittenTensor output(arena_);
  const auto fingerprint = [&] {
    backend_.set_bytes(output.start, kNanByte, round_up(output.bytes, 8));  // the last word may reach into the guard
    plan.launch(arena_.operands(0), backend_.stream());
    return backend_
        .run(arena_.problem().dtype,
             {.kind = Task::Kind::fingerprint, .items = ceil_div(output.bytes, 8), .tensor = output.start})
        .fingerprint;
  };
  const Bits first = fingerprint();
  for (int run = 1; run < runs; ++run) {
    if (fingerprint() != first) return false;
  }
  return true;
}

Verdict Verifier::run_check(const Plan& plan, Check check, const Recording& run) {
  const Problem& problem = arena_.problem();
  const WrittenTensor output(arena_);
  const Numerics numerics = plan.info().numerics;
  const bool is_random = check == Check::random;
  const int which = static_cast<int>(check);
  const OperandPatterns patterns = is_random ? random_patterns(problem) : integer_patterns(problem);
  arena_.fill_inputs(0, patterns);
  if (!std::exchange(has_reference_.at(static_cast<std::size_t>(check)), true))
    compute_reference_in(backend_, arena_, which);

  backend_.set_bytes(output.start, kNanByte, output.bytes);
  run();

  const Reference reference = describe_reference(arena_, which);
  Verdict verdict{.fault = find_stray_write(plan, patterns),
                  .coverage = reference.pixels.listed == nullptr ? Coverage::full : Coverage::sampled};
  if (!verdict.fault.empty()) return verdict;
  // Where the sums are exact, only an activation's own rounding is allowed for, and one lost product must still show.
  const Task comparison{.kind = Task::Kind::compare,
                        .items = reference.value_count(),
                        .reference = reference,
                        .typical = !is_random && is_exact_on_integers(numerics) ? 1 : patterns.typical_output,
                        .bound = (is_random ? error_bound : integer_error_bound)(problem, numerics)};
  Findings findings = backend_.run(problem.dtype, comparison);
  if (findings.count > 0) {
    // An earlier candidate may have written over the reference. The output is not made again.
    compute_reference_in(backend_, arena_, which);
    findings = backend_.run(problem.dtype, comparison);
  }
  if (is_random) verdict.error = findings.worst_error;
  if (findings.count == 0 && verdict.coverage == Coverage::sampled) {
    findings = backend_.run(problem.dtype,
                            {.kind = Task::Kind::find_unwritten, .items = output.elements, .tensor = output.start});
  }
  if (findings.count > 0) verdict.fault = describe_mismatch(findings, check, comparison.bound);
  return verdict;
}

std::string Verifier::find_stray_write(const Plan& plan, const OperandPatterns& patterns) {
  const Problem& problem = arena_.problem();
  const Operands operands = arena_.operands(0);
  const auto is_touched = [&](char* guard, unsigned char byte) {
    return backend_
               .run(problem.dtype,
                    {.kind = Task::Kind::find_not_byte, .items = kGuardBytes, .tensor = guard, .byte = byte})
               .count > 0;
  };
  for (const auto& region : regions_of(problem, operands, plan)) {
    if (is_touched(region.start - kGuardBytes, region.guard))
      return fmt::format("wrote before the start of the {}", region.name);
    if (is_touched(region.start + region.bytes, region.guard))
      return fmt::format("wrote past the end of the {}", region.name);
  }
  for (const Tensor input : inputs_of(problem)) {
    Task task =
        fill_task(pointer_to(operands, input), shape_of(problem, input).elements(), patterns.of(problem, input));
    task.kind = Task::Kind::find_altered;
    if (backend_.run(problem.dtype, task).count > 0) return "changed the " + tensor_name(problem.pass, input);
  }
  return "";
}

std::string Verifier::describe_mismatch(const Findings& findings, Check check, double bound) {
  const Problem& problem = arena_.problem();
  const WrittenTensor output(arena_);
  const auto index = static_cast<std::int64_t>(findings.first);
  const int bytes = element_bytes(problem.dtype);
  alignas(double) std::array<unsigned char, sizeof(double)> element{};
  element.fill(kNanByte);
  backend_.copy(element.data(), advanced_by(output.start, index * bytes), bytes);

  std::string cause =
      bound == 0 ? "is not exact"
                 : fmt::format("is over the bound of {:.2g} (worst error {:.2g})", bound, findings.worst_error);
  if (!is_finite(load_element(element.data(), 0, problem.dtype))) cause = "is NaN or infinite";
  if (std::ranges::count(element, kNanByte) == std::ssize(element)) cause = "was not written";
  return fmt::format("on {}, {} of {} outputs failed; the first, at {}, {}",
                     check == Check::random ? "random values" : "whole numbers", findings.count, output.elements,
                     output_place(problem, index), cause);
}

}  // namespace convtune
