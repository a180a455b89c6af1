#include "bench/verifier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/element.hpp"

namespace convtune {
namespace {

constexpr unsigned char kNanByte = 0xff;    // a NaN in every type
constexpr unsigned char kGuardByte = 0xa5;  // no value that a kernel is likely to write

char* bytes_at(const void* pointer) { return static_cast<char*>(const_cast<void*>(pointer)); }

struct Region {
  const char* name;
  char* start;
  std::int64_t bytes;
  unsigned char guard;
};

/// Inputs lie between NaNs, so that a stray read which is used shows in the output.
std::array<Region, 4> regions_of(const Problem& problem, const Operands& operands, const Plan& plan) {
  return {{{"output", bytes_at(operands.y), problem.y_bytes(), kGuardByte},
           {"workspace", bytes_at(operands.workspace), plan.info().workspace_bytes, kGuardByte},
           {"input", bytes_at(operands.x), problem.x_bytes(), kNanByte},
           {"filter", bytes_at(operands.w), problem.w_bytes(), kNanByte}}};
}

std::string output_place(const Problem& problem, std::int64_t index) {
  const std::int64_t positions = problem.p() * problem.q();
  const bool last = problem.layout == Layout::nhwc;
  const std::int64_t position = (last ? index / problem.k : index) % positions;
  return fmt::format("n={} k={} p={} q={}", index / (positions * problem.k),
                     (last ? index : index / positions) % problem.k, position / problem.q(), position % problem.q());
}

}  // namespace

Task reference_task(const Problem& problem, const Operands& operands, PixelList pixels, double* reference) {
  const Axis& h = problem.h;
  const Axis& w = problem.w;
  const Geometry geometry{problem.n,
                          problem.c,
                          h.size,
                          w.size,
                          problem.k,
                          h.taps,
                          w.taps,
                          problem.p(),
                          problem.q(),
                          h.pad,
                          w.pad,
                          h.stride,
                          w.stride,
                          h.dilation,
                          w.dilation,
                          problem.groups,
                          problem.layout == Layout::nhwc};
  return {.kind = Task::Kind::reference,
          .items = pixels.count * problem.groups * reference_blocks_per_group(geometry),
          .geometry = geometry,
          .pixels = pixels,
          .x = operands.x,
          .w = operands.w,
          .reference = reference};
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
  if (!verdict.fault.empty()) fill_inputs(random_patterns(arena_.problem()));
  return verdict;
}

void Verifier::fill_inputs(const OperandPatterns& patterns) {
  const Problem& problem = arena_.problem();
  backend_.run(problem.dtype, fill_task(arena_.operands(0).x, problem.x_elements(), patterns.x));
  backend_.run(problem.dtype, fill_task(arena_.operands(0).w, problem.w_elements(), patterns.w));
}

Verdict Verifier::run_check(const Plan& plan, Check check, const Recording& run) {
  const Problem& problem = arena_.problem();
  const Operands operands = arena_.operands(0);
  const bool is_random = check == Check::random;
  const OperandPatterns patterns = is_random ? random_patterns(problem) : integer_patterns(problem);
  fill_inputs(patterns);
  const Task reference =
      reference_task(problem, operands, arena_.checked_pixels(), arena_.reference(static_cast<int>(check)));
  if (!std::exchange(has_reference_.at(static_cast<std::size_t>(check)), true)) backend_.run(problem.dtype, reference);
  Task task = reference;

  backend_.set_bytes(operands.y, kNanByte, problem.y_bytes());
  run();

  Verdict verdict{.fault = find_stray_write(plan, patterns),
                  .coverage = task.pixels.listed == nullptr ? Coverage::full : Coverage::sampled};
  if (!verdict.fault.empty()) return verdict;
  task.kind = Task::Kind::compare;
  task.items = task.pixels.count * problem.k;
  task.tensor = operands.y;
  task.typical = patterns.typical_output;
  task.bound = (is_random ? error_bound : integer_error_bound)(problem, plan.info().numerics);
  Findings findings = backend_.run(problem.dtype, task);
  if (findings.count > 0) {
    // An earlier candidate may have written over the reference. The output is not made again.
    backend_.run(problem.dtype, reference);
    findings = backend_.run(problem.dtype, task);
  }
  if (is_random) verdict.error = findings.worst_error;
  if (findings.count == 0 && verdict.coverage == Coverage::sampled) {
    findings = backend_.run(problem.dtype,
                            {.kind = Task::Kind::find_unwritten, .items = problem.y_elements(), .tensor = operands.y});
  }
  if (findings.count > 0) verdict.fault = describe_mismatch(findings, check, task.bound);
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
  for (Task task : {fill_task(operands.x, problem.x_elements(), patterns.x),
                    fill_task(operands.w, problem.w_elements(), patterns.w)}) {
    task.kind = Task::Kind::find_altered;
    if (backend_.run(problem.dtype, task).count > 0)
      return task.tensor == operands.x ? "changed the input" : "changed the filter";
  }
  return "";
}

std::string Verifier::describe_mismatch(const Findings& findings, Check check, double bound) {
  const Problem& problem = arena_.problem();
  const auto index = static_cast<std::int64_t>(findings.first);
  const int bytes = element_bytes(problem.dtype);
  alignas(double) std::array<unsigned char, sizeof(double)> element{};
  element.fill(kNanByte);
  backend_.copy(element.data(), bytes_at(arena_.operands(0).y) + index * bytes, bytes);

  std::string cause =
      bound == 0 ? "is not exact"
                 : fmt::format("is over the bound of {:.2g} (worst error {:.2g})", bound, findings.worst_error);
  if (!is_finite(load_element(element.data(), 0, problem.dtype))) cause = "is NaN or infinite";
  if (std::ranges::count(element, kNanByte) == std::ssize(element)) cause = "was not written";
  return fmt::format("on {}, {} of {} outputs failed; the first, at {}, {}",
                     check == Check::random ? "random values" : "whole numbers", findings.count, problem.y_elements(),
                     output_place(problem, index), cause);
}

}  // namespace convtune
