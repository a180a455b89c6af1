// The functions of convtune.h. This file alone is not part of the static library.
#include <fmt/format.h>

#include "core/problem_text.hpp"
#include "runtime/c_structs.hpp"
#include "runtime/runtime.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct convtune_cache {
  std::shared_ptr<convtune::Runtime> runtime;
};

struct convtune_plan {
  std::shared_ptr<convtune::Runtime> runtime;
  convtune::ChosenPlan chosen;
};
// NOLINTEND(readability-identifier-naming)

namespace convtune {
namespace {

struct BadFile : InputError {
  using InputError::InputError;
};

/// Of a fixed size, so that reporting a lack of memory needs none.
thread_local std::array<char, 4096> last_error_text{};

convtune_status failed(convtune_status status, std::string_view message) {
  last_error_text.at(message.copy(last_error_text.data(), last_error_text.size() - 1)) = '\0';
  return status;
}

convtune_status status_of_current_exception() {
  try {
    throw;
  } catch (const BadFile& error) {
    return failed(CONVTUNE_ERROR_BAD_FILE, error.what());
  } catch (const InputError& error) {
    return failed(CONVTUNE_ERROR_INVALID_ARGUMENT, error.what());
  } catch (const OutOfMemory& error) {
    return failed(CONVTUNE_ERROR_OUT_OF_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return failed(CONVTUNE_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const MachineError& error) {
    return failed(CONVTUNE_ERROR_MACHINE, error.what());
  } catch (const NotCompiled& error) {
    return failed(CONVTUNE_ERROR_NOT_COMPILED, error.what());
  } catch (const NotTuned& error) {
    return failed(CONVTUNE_ERROR_NOT_TUNED, error.what());
  } catch (const Unsupported& error) {
    return failed(CONVTUNE_ERROR_UNSUPPORTED, error.what());
  } catch (const DeviceFault& error) {
    return failed(CONVTUNE_ERROR_DEVICE, error.what());
  } catch (const std::exception& error) {
    return failed(CONVTUNE_ERROR_INTERNAL, error.what());
  } catch (...) {
    return failed(CONVTUNE_ERROR_INTERNAL, "an unknown exception");
  }
}

template <class Work>
convtune_status at_boundary(const Work& work) {
  try {
    work();
    return CONVTUNE_OK;
  } catch (...) {
    return status_of_current_exception();
  }
}

template <class T>
T* non_null(const char* name, T* pointer) {
  if (pointer == nullptr) throw InputError(fmt::format("{} is null", name));
  return pointer;
}

Tuning tuning_at(const char* path) {
  try {
    return path == nullptr ? Tuning{} : read_tuning(path);
  } catch (const InputError& error) {
    throw BadFile(error.what());
  }
}

Device device_numbered(std::int32_t number) {
  if (number < CONVTUNE_DEVICE_CPU)
    throw InputError(fmt::format("unknown device {}: give a GPU's number, or CONVTUNE_DEVICE_CPU", number));
  try {
    return query_device(number == CONVTUNE_DEVICE_CPU ? std::nullopt : std::optional(number));
  } catch (const MachineError& error) {
    constexpr std::string_view flag = "--device cpu";
    std::string message = error.what();
    if (const auto at = message.find(flag); at != std::string::npos) message.replace(at, flag.size(), "The CPU device");
    throw MachineError(message);
  }
}

}  // namespace

extern "C" {

CONVTUNE_API std::int32_t convtune_api_version() { return CONVTUNE_API_VERSION; }
CONVTUNE_API const char* convtune_version() {
  return version().data();
}  // NOLINT(bugprone-suspicious-stringview-data-usage)
CONVTUNE_API const char* convtune_last_error() { return last_error_text.data(); }

CONVTUNE_API convtune_status convtune_problem_parse(const char* text, convtune_problem* problem) {
  return at_boundary([&] { write_problem(problem, parse_problem(non_null("text", text)).problem); });
}

CONVTUNE_API convtune_status convtune_problem_text(const convtune_problem* problem, char* text,
                                                   std::size_t text_bytes) {
  return at_boundary([&] {
    const std::string canonical = to_text(from_c(problem));
    if (canonical.size() >= text_bytes)
      throw InputError(fmt::format("text has room for {} bytes, and needs {}", text_bytes, canonical.size() + 1));
    std::copy_n(canonical.c_str(), canonical.size() + 1, non_null("text", text));
  });
}

CONVTUNE_API convtune_status convtune_problem_sizes(const convtune_problem* problem, convtune_sizes* sizes) {
  return at_boundary([&] { write_struct("sizes", sizes, sizes_to_c(from_c(problem))); });
}

CONVTUNE_API convtune_status convtune_cache_open(const char* path, std::int32_t device, convtune_cache** cache) {
  return at_boundary([&] {
    *non_null("cache", cache) = nullptr;
    Tuning tuning = tuning_at(path);
    *cache = new convtune_cache{
        std::make_shared<Runtime>(std::move(tuning), device_numbered(device), default_kernel_cache_folder())};
  });
}

CONVTUNE_API void convtune_cache_close(convtune_cache* cache) { delete cache; }

CONVTUNE_API convtune_status convtune_cache_lookup(const convtune_cache* cache, const convtune_problem* problem,
                                                   const convtune_options* options, convtune_record* record) {
  return at_boundary([&] {
    write_struct("record", record, to_c(non_null("cache", cache)->runtime->lookup(from_c(problem), from_c(options))));
  });
}

CONVTUNE_API convtune_status convtune_plan_create(const convtune_cache* cache, const convtune_problem* problem,
                                                  const convtune_options* options, convtune_plan** plan) {
  return at_boundary([&] {
    *non_null("plan", plan) = nullptr;
    const auto& runtime = non_null("cache", cache)->runtime;
    *plan = new convtune_plan{runtime, runtime->plan(from_c(problem), from_c(options))};
  });
}

CONVTUNE_API void convtune_plan_destroy(convtune_plan* plan) { delete plan; }

CONVTUNE_API convtune_status convtune_plan_get_info(const convtune_plan* plan, convtune_plan_info* info) {
  return at_boundary([&] { write_struct("info", info, to_c(non_null("plan", plan)->chosen)); });
}

CONVTUNE_API convtune_status convtune_plan_get_record(const convtune_plan* plan, convtune_record* record) {
  return at_boundary([&] { write_struct("record", record, to_c(non_null("plan", plan)->chosen.record())); });
}

CONVTUNE_API convtune_status convtune_plan_prepare(const convtune_plan* plan, const convtune_operands* operands,
                                                   void* stream) {
  return at_boundary([&] {
    const Runner& runner = non_null("plan", plan)->chosen.runner;
    const convtune_operands given = read_struct("operands", operands);
    runner.prepare(from_c(given, runner.problem().pass), given.workspace_bytes, static_cast<CUstream_st*>(stream),
                   given.prepared_bytes);
  });
}

CONVTUNE_API convtune_status convtune_plan_run(const convtune_plan* plan, const convtune_operands* operands,
                                               void* stream) {
  return at_boundary([&] {
    const Runner& runner = non_null("plan", plan)->chosen.runner;
    const convtune_operands given = read_struct("operands", operands);
    runner.run(from_c(given, runner.problem().pass), given.workspace_bytes, static_cast<CUstream_st*>(stream),
               given.prepared_bytes);
  });
}

}  // extern "C"

}  // namespace convtune
