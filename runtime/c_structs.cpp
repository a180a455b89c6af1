#include "runtime/c_structs.hpp"

#include <fmt/format.h>

#include <cstring>
#include <utility>

namespace convtune {
namespace {

// No struct will grow this far, so a larger size was never set.
constexpr std::size_t kLargestStructBytes = 4096;

// The constants are promised for ever, and are converted by casts.
static_assert(DataType{CONVTUNE_BF16} == DataType::bf16 && DataType{CONVTUNE_TF32} == DataType::tf32 &&
              DataType{CONVTUNE_FP32} == DataType::fp32 && DataType{CONVTUNE_FP64} == DataType::fp64);
static_assert(Layout{CONVTUNE_NCHW} == Layout::nchw && Pass{CONVTUNE_DGRAD} == Pass::dgrad &&
              Pass{CONVTUNE_WGRAD} == Pass::wgrad);
static_assert(Activation{CONVTUNE_RELU} == Activation::relu && Activation{CONVTUNE_RELU6} == Activation::relu6 &&
              Activation{CONVTUNE_SILU} == Activation::silu && Activation{CONVTUNE_GELU} == Activation::gelu);
static_assert(PlanSource{CONVTUNE_SOURCE_NEAREST} == PlanSource::nearest &&
              PlanSource{CONVTUNE_SOURCE_HEURISTIC} == PlanSource::heuristic);

std::size_t checked_struct_size(const char* name, const void* given, std::size_t first_size) {
  if (given == nullptr) throw InputError(fmt::format("{} is null", name));
  std::size_t size = 0;
  std::memcpy(&size, given, sizeof size);
  if (size < first_size || size > kLargestStructBytes)
    throw InputError(fmt::format("{} has a struct_size of {}: start it from its CONVTUNE_*_INIT", name, size));
  return size;
}

template <NamedEnum Enum>
Enum enum_from_c(const char* field, std::int32_t value) {
  if (value < 0 || value >= std::ssize(enum_names(Enum{})))
    throw InputError(fmt::format("{} ({}) is none of the constants that this library knows", field, value));
  return static_cast<Enum>(value);
}

template <class To, class From>
To converted_axis(const From& axis) {
  return {axis.size, axis.taps, axis.pad, axis.pad_end, axis.stride, axis.dilation};
}

std::int32_t entry_to_c(AnswerStatus status) {
  switch (status) {
    case AnswerStatus::ok:
      return CONVTUNE_ENTRY_FRESH;
    case AnswerStatus::partly_stale:
      return CONVTUNE_ENTRY_PARTLY_STALE;
    case AnswerStatus::stale:
      return CONVTUNE_ENTRY_STALE;
    case AnswerStatus::over_limit:
      return CONVTUNE_ENTRY_OVER_LIMIT;
    case AnswerStatus::none_valid:
      return CONVTUNE_ENTRY_NONE_VALID;
    default:
      return CONVTUNE_ENTRY_MISSING;
  }
}

std::int32_t flag_to_c(bool flag) { return flag ? 1 : 0; }

}  // namespace

void read_struct_bytes(const char* name, const void* given, void* own, std::size_t own_size, std::size_t first_size) {
  const std::string_view bytes(static_cast<const char*>(given), checked_struct_size(name, given, first_size));
  if (bytes.find_first_not_of('\0', own_size) != std::string_view::npos)
    throw InputError(fmt::format("{} uses a field that is newer than this library: update convtune", name));
  std::memcpy(own, given, std::min(bytes.size(), own_size));
}

void write_struct_bytes(const char* name, void* given, const void* own, std::size_t own_size, std::size_t first_size) {
  const std::size_t size = checked_struct_size(name, given, first_size);
  std::memset(given, 0, size);
  std::memcpy(given, own, std::min(size, own_size));
  std::memcpy(given, &size, sizeof size);
}

Problem from_c(const convtune_problem* given) {
  const convtune_problem c = read_struct("problem", given);
  const Problem problem{c.n,
                        c.c,
                        c.k,
                        c.groups,
                        converted_axis<Axis>(c.d),
                        converted_axis<Axis>(c.h),
                        converted_axis<Axis>(c.w),
                        enum_from_c<DataType>("dtype", c.dtype),
                        enum_from_c<Layout>("layout", c.layout),
                        enum_from_c<Pass>("pass", c.pass),
                        {c.has_bias != 0, c.has_residual != 0, enum_from_c<Activation>("activation", c.activation)}};
  if (const auto defect = find_defect(problem)) throw InputError("impossible problem: " + *defect);
  return problem;
}

PlanRequest from_c(const convtune_options* given) {
  if (given == nullptr) return {};
  const convtune_options options = read_struct("options", given);
  std::uint64_t flags = options.flags;
  const auto take = [&](std::uint64_t flag) { return (std::exchange(flags, flags & ~flag) & flag) != 0; };
  PlanRequest request{.limits = {.deterministic_only = take(CONVTUNE_PLAN_DETERMINISTIC)},
                      .objective = take(CONVTUNE_PLAN_EAGER) ? Objective::eager : Objective::device,
                      .l2 = take(CONVTUNE_PLAN_WARM) ? L2Mode::warm : L2Mode::cold,
                      .may_compile = !take(CONVTUNE_PLAN_NO_COMPILING),
                      .tuned_only = take(CONVTUNE_PLAN_TUNED_ONLY),
                      .may_guess = !take(CONVTUNE_PLAN_NO_HEURISTIC)};
  if (flags != 0) throw InputError(fmt::format("flags has bits that this library does not know: {:#x}", flags));
  if (options.max_workspace_bytes < CONVTUNE_NO_LIMIT) {
    throw InputError(
        fmt::format("max_workspace_bytes ({}) must be at least 0, or CONVTUNE_NO_LIMIT", options.max_workspace_bytes));
  }
  if (options.max_workspace_bytes >= 0) request.limits.max_workspace_bytes = options.max_workspace_bytes;
  return request;
}

Operands from_c(const convtune_operands& given, Pass pass) {
  // A plan writes only its pass's output.
  Operands operands{const_cast<void*>(given.x),    const_cast<void*>(given.w),
                    const_cast<void*>(given.y),    given.workspace,
                    const_cast<void*>(given.bias), const_cast<void*>(given.residual)};
  pointer_to(operands, output_of(pass)) = given.output;
  return operands;
}

convtune_problem to_c(const Problem& problem) {
  return {sizeof(convtune_problem),
          problem.n,
          problem.c,
          problem.k,
          problem.groups,
          converted_axis<convtune_axis>(problem.d),
          converted_axis<convtune_axis>(problem.h),
          converted_axis<convtune_axis>(problem.w),
          static_cast<std::int32_t>(problem.dtype),
          static_cast<std::int32_t>(problem.layout),
          static_cast<std::int32_t>(problem.pass),
          flag_to_c(problem.epilogue.bias),
          flag_to_c(problem.epilogue.residual),
          static_cast<std::int32_t>(problem.epilogue.activation)};
}

convtune_record to_c(const Record& record) {
  const auto device_us = [](const std::optional<Measurement>& known) { return known ? known->time_us() : 0; };
  const auto host_us = [](const std::optional<Measurement>& known) { return known ? known->host_us.value_or(0) : 0; };
  return {.entry = entry_to_c(record.entry),
          .is_cudnn = flag_to_c(record.is_vendor),
          .batch = record.batch,
          .time_us = device_us(record.choice),
          .host_us = host_us(record.choice),
          .cudnn_time_us = device_us(record.cudnn_best),
          .cudnn_host_us = host_us(record.cudnn_best),
          .heuristic_time_us = device_us(record.heuristic)};
}

convtune_plan_info to_c(const ChosenPlan& plan) {
  const PlanInfo& info = plan.runner.info();
  return {.workspace_bytes = plan.runner.workspace_bytes(),
          .aligned_workspace_bytes = info.workspace_bytes,
          .alignment_bytes = info.alignment_bytes,
          .source = static_cast<std::int32_t>(plan.source),
          .is_deterministic = flag_to_c(info.deterministic),
          .passed_over_stale = flag_to_c(plan.passed_over_stale),
          .provider = plan.provider.c_str(),
          .config = plan.config.c_str(),
          .notes = plan.notes.c_str()};
}

}  // namespace convtune
