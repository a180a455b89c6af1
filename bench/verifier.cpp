#include "bench/verifier.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/element.hpp"

namespace convtune {
namespace {

constexpr unsigned char kGuardByte = 0xa5;  // no value that a kernel is likely to write

/// An output starts as NaN. int8 has none, and starts as -128, which no output reaches on whole numbers.
unsigned char poison_of(DataType type) { return type == DataType::int8 ? 0x80 : kNanByte; }

struct Region {
  std::string name;
  char* start;
  std::int64_t bytes;
  unsigned char guard;
};

/// What lies around a tensor, and between the runs of a slice. Inputs lie among NaNs, so that a stray read which is
/// used shows in the output.
unsigned char guard_of(const Problem& problem, Tensor tensor) {
  return tensor == output_of(problem.pass) || tensor == Tensor::statistics ? kGuardByte : kNanByte;
}

/// A task on the bytes of a slice's runs, or of the gaps between them.
Task on_bytes(Task task, DataType type, bool of_gaps) {
  const Count runs = task.items / task.run_length;
  if (of_gaps) task.tensor = advanced_by(task.tensor, task.run_length * element_bytes(type));
  task.run_length = (of_gaps ? task.run_step - task.run_length : task.run_length) * element_bytes(type);
  task.run_step *= element_bytes(type);
  task.items = (of_gaps ? runs - 1 : runs) * task.run_length;
  return task;
}

std::vector<Region> regions_of(const Problem& problem, const Operands& operands, const Plan& plan) {
  std::vector<Region> regions{
      {"workspace", static_cast<char*>(operands.workspace), plan.info().workspace_bytes, kGuardByte}};
  if (plan.info().prepared_bytes > 0)
    regions.push_back({"prepared filter", static_cast<char*>(operands.prepared), plan.info().prepared_bytes, kNanByte});
  for (const Tensor tensor : tensors_of(problem)) {
    regions.push_back({tensor_name(problem.pass, tensor), static_cast<char*>(pointer_to(operands, tensor)),
                       bytes_of(problem, tensor), guard_of(problem, tensor)});
  }
  return regions;
}

std::string output_place(const Problem& problem, std::int64_t index) {
  const TensorShape shape = shape_of(problem, output_of(problem.pass));
  auto sizes = shape.sizes(problem.is_3d());
  const auto strides = shape.strides(problem.is_3d(), problem.layout);
  std::string names = std::array{"nkopq", "ncdhw", "kctrs"}.at(static_cast<std::size_t>(problem.pass));
  if (!problem.is_3d()) names.erase(2, 1);
  std::vector<std::string> parts;
  sizes.at(1) = shape.pitch();
  for (std::size_t i = 0; i < names.size(); ++i)
    parts.push_back(fmt::format("{}={}", names[i], index / strides[i] % sizes[i]));
  return fmt::format("{}", fmt::join(parts, " "));
}

View view_of(const Problem& problem, Tensor tensor, const void* data) {
  const TensorShape shape = shape_of(problem, tensor);
  return {data, shape.channels, shape.positions(), shape.pitch(), problem.layout == Layout::nhwc};
}

View view_after_prologue(const Arena& arena) {
  return view_of(without_steps(arena.problem()), input_of(arena.problem().pass), arena.prologue_reference());
}

/// The kinds have the order of the activations.
Curve curve_of(Activation activation, double slope) { return {static_cast<Curve::Kind>(activation), slope}; }

Task prologue_task(const Arena& arena) {
  const Problem& problem = arena.problem();
  const Operands operands = arena.operands(0);
  const Tensor input = input_of(problem.pass);
  const auto repeat = [&](std::size_t axis) {
    return PrologueReference::Repeat{shape_of(problem, input).extent.at(axis),
                                     problem.prologue.upsampled.at(axis) ? 2 : 1};
  };
  return {.kind = Task::Kind::prologue,
          .items = shape_of(without_steps(problem), input).elements(),
          .prologue = {.from = view_of(problem, input, pointer_to(operands, input)),
                       .to = view_after_prologue(arena),
                       .d = repeat(0),
                       .h = repeat(1),
                       .w = repeat(2),
                       .scale = operands.input_scale,
                       .shift = operands.input_shift,
                       .image_step = problem.prologue.affine == Per::image ? problem.input_channels() : 0,
                       .activation = curve_of(problem.prologue.activation, problem.prologue.slope)}};
}

Reference describe_reference(const Arena& arena, int which) {
  const Problem& problem = arena.problem();
  const Operands operands = arena.operands(0);
  const auto span = [](const Axis& axis) {
    return Span{axis.size, axis.taps, axis.output(), axis.pad, axis.stride, axis.dilation};
  };
  const auto view = [&](Tensor tensor) {
    if (tensor == input_of(problem.pass) && problem.prologue != Prologue{}) return view_after_prologue(arena);
    return view_of(problem, tensor, pointer_to(operands, tensor));
  };
  // `Of` has the order of the passes.
  return {.of = static_cast<Reference::Of>(problem.pass),
          .n = problem.n,
          .groups = problem.groups,
          .d = span(problem.d),
          .h = span(problem.h),
          .w = span(problem.w),
          .x = view(Tensor::x),
          .filter = view(Tensor::w),
          .y = view(Tensor::y),
          .scale = operands.scale,
          .bias = operands.bias,
          .residual = view(Tensor::residual),
          .tensor_scale = operands.tensor_scale,
          .residual_scale = operands.residual_scale,
          .output_scale = operands.output_scale,
          .is_bias_wide = has_eight_bits(problem.dtype),
          .residual_last = problem.epilogue.residual_last,
          .activation = curve_of(problem.epilogue.activation, problem.epilogue.slope),
          .pixels = arena.checked_pixels(),
          .values = arena.reference(which)};
}

}  // namespace

void compute_reference_in(Backend& backend, const Arena& arena, int which) {
  const Reference reference = describe_reference(arena, which);
  if (arena.problem().prologue != Prologue{}) backend.run(arena.problem().dtype, prologue_task(arena));
  backend.set_bytes(reference.values, 0, reference.value_count() * 8);
  backend.run(arena.problem().dtype,
              {.kind = Task::Kind::reference, .items = reference.items(), .reference = reference});
  if (arena.problem().epilogue == Epilogue{}) return;
  backend.run(arena.problem().output_type(),
              {.kind = Task::Kind::epilogue, .items = reference.value_count(), .reference = reference});
}

Verdict Verifier::verify(const Plan& plan, const Recording& timed) {
  arena_.reserve_for(plan.info());
  const Operands operands = arena_.operands(0);
  for (const auto& region : regions_of(arena_.problem(), operands, plan)) {
    backend_.set_bytes(region.start - kGuardBytes, region.guard, kGuardBytes);
    backend_.set_bytes(region.start + region.bytes, region.guard, kGuardBytes);
  }
  backend_.set_bytes(operands.workspace, kNanByte, plan.info().workspace_bytes);

  const Recording launch = launch_of(plan, false);
  Verdict verdict = run_check(plan, Check::integers, launch_of(plan, true));
  if (verdict.fault.empty() && arena_.problem().epilogue.statistics != Per::none) {
    verdict.fault = run_on(plan, off_centre_patterns(arena_.problem()), launch);
    if (verdict.fault.empty()) verdict.fault = check_statistics();
    if (!verdict.fault.empty()) verdict.fault = "on values far from zero, " + verdict.fault;
  }
  if (verdict.fault.empty()) verdict = run_check(plan, Check::random, launch);
  const Bits fingerprint = verdict.fault.empty() ? fingerprint_of_outputs() : 0;
  if (verdict.fault.empty() && timed) {
    verdict = run_check(plan, Check::random, timed);
    if (!verdict.fault.empty()) verdict.fault = "as timed, in a graph: " + verdict.fault;
  }
  if (verdict.fault.empty()) {
    verdict.fingerprint = fingerprint;
  } else {
    arena_.fill_inputs(0, random_patterns(arena_.problem()));
  }
  return verdict;
}

bool Verifier::is_repeatable(const Plan& plan, int runs, std::optional<Bits> first) {
  arena_.reserve_for(plan.info());
  plan.prepare_filter(arena_.operands(0), backend_.stream());
  const auto run = [&](bool backwards) {
    poison_outputs();
    launch_of(plan, backwards)();
    return fingerprint_of_outputs();
  };
  if (!first) first = run(false);
  for (int done = 1; done < runs; ++done) {
    if (run(done % 2 == 1) != *first) return false;
  }
  return true;
}

Recording Verifier::launch_of(const Plan& plan, bool backwards) const {
  Operands operands = arena_.operands(0);
  operands.backwards = backwards;
  return [this, &plan, operands] { plan.launch(operands, backend_.stream()); };
}

/// The last word may reach into the guard.
Bits Verifier::fingerprint_of(void* words, std::int64_t bytes) {
  const Task task{.kind = Task::Kind::fingerprint, .items = ceil_div(bytes, 8), .tensor = words};
  return backend_.run(arena_.problem().dtype, task).fingerprint;
}

Bits Verifier::fingerprint_of_outputs() {
  Bits sum = 0;
  for (const Tensor output : outputs_of(arena_.problem()))
    sum += fingerprint_of(pointer_to(arena_.operands(0), output), bytes_of(arena_.problem(), output));
  return sum;
}

Bits Verifier::fingerprint_of_reference(Check check) {
  const Reference reference = describe_reference(arena_, static_cast<int>(check));
  return fingerprint_of(reference.values, reference.value_count() * 8);
}

void Verifier::compute_reference(Check check) {
  compute_reference_in(backend_, arena_, static_cast<int>(check));
  references_.at(static_cast<std::size_t>(check)) = fingerprint_of_reference(check);
}

void Verifier::poison_outputs() {
  const Problem& problem = arena_.problem();
  for (const Tensor output : outputs_of(problem)) {
    Task poisoning = task_on(problem, arena_.operands(0), output, Task::Kind::fill_byte);
    poisoning.byte = poison_of(type_of(problem, output));
    const bool has_gaps = poisoning.run_length != 0;
    backend_.set_bytes(poisoning.tensor, has_gaps ? kGuardByte : poisoning.byte, bytes_of(problem, output));
    if (has_gaps) backend_.run(problem.dtype, on_bytes(poisoning, type_of(problem, output), false));
  }
}

Verdict Verifier::run_check(const Plan& plan, Check check, const Recording& run) {
  const Problem& problem = arena_.problem();
  const Numerics numerics = plan.info().numerics;
  const bool is_random = check == Check::random;
  const OperandPatterns patterns = is_random ? random_patterns(problem) : integer_patterns(problem);
  // The reference comes first, from inputs that the plan cannot have changed.
  const std::optional<Bits>& computed = references_.at(static_cast<std::size_t>(check));
  if (!computed) {
    arena_.fill_inputs(0, patterns);
    compute_reference(check);
  }

  const Reference reference = describe_reference(arena_, static_cast<int>(check));
  Verdict verdict{.fault = run_on(plan, patterns, run),
                  .coverage = reference.pixels.listed == nullptr ? Coverage::full : Coverage::sampled};
  if (!verdict.fault.empty()) return verdict;
  // Where the sums are exact, only an activation's own rounding is allowed for, and one lost product must still show.
  const Task comparison{.kind = Task::Kind::compare,
                        .items = reference.value_count(),
                        .reference = reference,
                        .typical = !is_random && has_exact_sums(problem, numerics) ? 1 : patterns.typical_output,
                        .bound = (is_random ? error_bound : integer_error_bound)(problem, numerics),
                        .is_bound_before_rounding = has_eight_bits(problem.dtype)};
  Findings findings = backend_.run(problem.output_type(), comparison);
  if (findings.count > 0 && fingerprint_of_reference(check) != computed) {
    // An earlier candidate wrote over the reference. The output is not made again.
    compute_reference(check);
    findings = backend_.run(problem.output_type(), comparison);
  }
  if (is_random) verdict.error = findings.worst_error;
  if (findings.count == 0 && verdict.coverage == Coverage::sampled) {
    Task search = task_on(problem, arena_.operands(0), output_of(problem.pass), Task::Kind::find_unwritten);
    if (problem.output_type() == DataType::int8 && !is_random) search.least = INT8_MIN;
    findings = backend_.run(problem.output_type(), search);
  }
  verdict.fault = findings.count > 0 ? describe_mismatch(findings, check, comparison.bound) : check_statistics();
  return verdict;
}

std::string Verifier::run_on(const Plan& plan, const OperandPatterns& patterns, const Recording& run) {
  const Operands operands = arena_.operands(0);
  arena_.fill_inputs(0, patterns);
  poison_outputs();
  if (plan.info().prepared_bytes > 0) {
    backend_.set_bytes(operands.prepared, kNanByte, plan.info().prepared_bytes);
    plan.prepare_filter(operands, backend_.stream());
  }
  run();
  return find_stray_write(plan, patterns);
}

std::string Verifier::check_statistics() {
  const Problem& problem = arena_.problem();
  if (problem.epilogue.statistics == Per::none) return "";
  const Operands operands = arena_.operands(0);
  const Tensor output = output_of(problem.pass);
  const std::int64_t rows = shape_of(problem, Tensor::statistics).outer / 2;
  Task task{.statistics = {.output = view_of(problem, output, pointer_to(operands, output)),
                           .rows = rows,
                           .row_pixels = shape_of(problem, output).pixels() / rows,
                           .sums = arena_.statistics_reference(),
                           .given = operands.statistics,
                           .rounding = sum_rounding(problem)}};
  const Count count = task.statistics.count();
  backend_.set_bytes(task.statistics.sums, 0, 2 * count * 8);
  Findings findings;
  for (const auto kind : {Task::Kind::add_means, Task::Kind::add_variances, Task::Kind::compare_statistics}) {
    task.kind = kind;
    task.items = kind == Task::Kind::compare_statistics ? 2 * count : task.statistics.items();
    findings = backend_.run(problem.output_type(), task);
  }
  if (findings.count == 0) return "";
  const auto first = static_cast<Count>(findings.first);
  return fmt::format("{} of {} statistics are not those of the output; the first is the {} of channel {}{}",
                     findings.count, 2 * count, first < count ? "mean" : "variance", first % problem.output_channels(),
                     rows > 1 ? fmt::format(" in image {}", first % count / problem.output_channels()) : "");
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
  for (const Tensor tensor : tensors_of(problem)) {
    Task task = task_on(problem, operands, tensor, Task::Kind::find_not_byte);
    task.byte = guard_of(problem, tensor);
    if (task.run_length != 0 && backend_.run(problem.dtype, on_bytes(task, type_of(problem, tensor), true)).count > 0)
      return fmt::format("wrote to the channels beside the {}", tensor_name(problem.pass, tensor));
  }
  for (const Tensor input : inputs_of(problem)) {
    Task task = task_on(problem, operands, input, Task::Kind::find_altered);
    task.pattern = patterns.of(problem, input);
    if (backend_.run(type_of(problem, input), task).count > 0) return "changed the " + tensor_name(problem.pass, input);
  }
  return "";
}

std::string Verifier::describe_mismatch(const Findings& findings, Check check, double bound) {
  const Problem& problem = arena_.problem();
  const Tensor output = output_of(problem.pass);
  const auto index = static_cast<std::int64_t>(findings.first);
  const DataType type = problem.output_type();
  const int bytes = element_bytes(type);
  alignas(double) std::array<unsigned char, sizeof(double)> element{};
  element.fill(poison_of(type));
  backend_.copy(element.data(), advanced_by(pointer_to(arena_.operands(0), output), index * bytes), bytes);

  std::string cause =
      bound == 0 ? "is not exact"
                 : fmt::format("is over the bound of {:.2g} (worst error {:.2g})", bound, findings.worst_error);
  if (!is_finite(load_element(element.data(), 0, type))) cause = "is NaN or infinite";
  const bool may_saturate = type == DataType::int8 && check == Check::random;
  if (std::ranges::count(element, poison_of(type)) == std::ssize(element) && !may_saturate) cause = "was not written";
  return fmt::format("on {}, {} of {} outputs failed; the first, at {}, {}",
                     check == Check::random ? "random values" : "whole numbers", findings.count,
                     shape_of(problem, output).elements(), output_place(problem, index), cause);
}

}  // namespace convtune
