#include "tuner/shard.hpp"

#include <fmt/format.h>

#include <array>

#include "cache/shards.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

constexpr std::int64_t kMostShards = 1'000'000;

struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
};

// MPI goes first: mpirun starts its daemons with srun, and its ranks inherit their variables. SLURM_NTASKS would not
// do for srun, since it is also set in the batch script, which runs only once.
constexpr std::array kLaunchers{Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
                                Launcher{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
                                Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"}};

std::optional<std::int64_t> launcher_number(const VariableLookup& lookup, const char* name) {
  const char* text = lookup(name);
  if (text == nullptr || *text == '\0') return std::nullopt;
  const auto number = to_integer(text);
  if (!number || *number < 0 || *number > std::int64_t{1} << 31)
    throw InputError(fmt::format("--shard auto: {} is '{}', which is no rank or size: use --shard I/N", name, text));
  return number;
}

Shard checked_shard(std::int64_t index, std::int64_t count, std::string_view source) {
  if (count < 1 || count > kMostShards)
    throw InputError(fmt::format("{}: the number of shards ({}) must be from 1 to {}", source, count, kMostShards));
  if (index < 0 || index >= count) {
    throw InputError(
        fmt::format("{}: there is no shard {} of {}: they count from 0 to {}", source, index, count, count - 1));
  }
  return {static_cast<int>(index), static_cast<int>(count)};
}

std::optional<Shard> launched_rank(const VariableLookup& lookup) {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = launcher_number(lookup, launcher.rank);
    const auto size = launcher_number(lookup, launcher.size);
    if (!rank || !size) continue;
    Shard shard = checked_shard(*rank, *size, fmt::format("--shard auto, from {}", launcher.rank));
    const auto local_rank = launcher_number(lookup, launcher.local_rank);
    shard.local_rank =
        static_cast<int>(local_rank ? *local_rank : launcher_number(lookup, "SLURM_LOCALID").value_or(0));
    return shard;
  }
  return std::nullopt;
}

std::optional<Shard> array_task(const VariableLookup& lookup) {
  const auto id = launcher_number(lookup, "SLURM_ARRAY_TASK_ID");
  if (!id) return std::nullopt;
  const auto count = launcher_number(lookup, "SLURM_ARRAY_TASK_COUNT");
  if (!count) throw InputError("--shard auto: SLURM_ARRAY_TASK_COUNT is not set: use --shard I/N");
  const std::int64_t first = launcher_number(lookup, "SLURM_ARRAY_TASK_MIN").value_or(0);
  const std::int64_t step = std::max<std::int64_t>(launcher_number(lookup, "SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  const std::int64_t last = first + (*count - 1) * step;
  if (launcher_number(lookup, "SLURM_ARRAY_TASK_MAX").value_or(last) != last || (*id - first) % step != 0) {
    throw InputError(
        "--shard auto: the Slurm array has gaps, so a task cannot tell its place: submit a whole range, or use "
        "--shard $SLURM_ARRAY_TASK_ID/N");
  }
  return checked_shard((*id - first) / step, *count, "--shard auto, from SLURM_ARRAY_TASK_ID");
}

Shard detect_shard(const VariableLookup& lookup) {
  const auto task = array_task(lookup);
  const auto rank = launched_rank(lookup);
  if (!task && !rank) {
    throw InputError("--shard auto: no Slurm array, srun or MPI launcher started this process: use --shard I/N");
  }
  const Shard outer = task.value_or(Shard{});
  const Shard inner = rank.value_or(Shard{});
  Shard shard = checked_shard(std::int64_t{outer.index} * inner.count + inner.index,
                              std::int64_t{outer.count} * inner.count, "--shard auto");
  shard.local_rank = inner.local_rank;
  return shard;
}

}  // namespace

Shard parse_shard(std::string_view text, const VariableLookup& lookup) {
  if (text == "auto") return detect_shard(lookup);
  const auto parts = split(text, '/');
  if (parts.size() != 2 || !to_integer(parts[0]) || !to_integer(parts[1]))
    throw InputError(fmt::format("--shard takes auto or I/N, such as 0/4, not '{}'", text));
  return checked_shard(*to_integer(parts[0]), *to_integer(parts[1]), "--shard");
}

std::filesystem::path shard_path(const std::filesystem::path& path, const Shard& shard) {
  return std::filesystem::path(path).replace_filename(
      shard_name(path.stem().string(), shard.index, shard.count, path.extension().string()));
}

}  // namespace convtune
