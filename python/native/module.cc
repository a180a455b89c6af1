// convtune._native: the C API for Python. convtune/_library.py gives it its public form.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <convtune/convtune.hpp>
#include <memory>

#include "current_gpu.hh"
#include "roles.hh"
#include "torch_operators.hh"

namespace convtune_python {
namespace {

namespace api = convtune::api;

void raise_failure(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise_as = [](convtune_status status, const char* message) {
    const nb::object error = nb::module_::import_("convtune._errors").attr("from_status")(status, nb::bytes(message));
    PyErr_SetObject(error.type().ptr(), error.ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const api::Error& error) {
    raise_as(error.status(), error.what());
  } catch (const UnusableGpu& error) {
    raise_as(CONVTUNE_ERROR_DEVICE, error.what());
  }
}

/// A call into the library: without the GIL, and with the right GPU current.
class Outside {
 public:
  explicit Outside(std::int32_t device) : gpu_(device) {}

 private:
  nb::gil_scoped_release released_;
  CurrentGpu gpu_;
};

void* pointer_at(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(*-no-int-to-ptr)
}

api::Problem parsed(const std::string& text) {
  if (text.find('\0') != std::string::npos) refuse("the problem", "has a null character");
  return api::Problem(text);
}

/// An empty path gives an empty cache.
api::Cache opened(const std::string& path, std::int32_t device) {
  const nb::gil_scoped_release released;
  return path.empty() ? api::Cache::empty(device) : api::Cache(path, device);
}

struct Cache {
  Cache(const nb::bytes& path, std::int32_t number) : device(number), handle(opened(path.c_str(), number)) {}

  convtune_record lookup(const std::string& text, std::uint64_t flags, std::int64_t max_workspace_bytes) const {
    const api::Problem problem = parsed(text);
    const nb::gil_scoped_release released;
    return handle.lookup(problem, {sizeof(convtune_options), flags, max_workspace_bytes});
  }

  std::int32_t device;
  api::Cache handle;
};

struct Plan {
  Plan(const Cache& cache, const std::string& text, std::uint64_t flags, std::int64_t max_workspace_bytes)
      : problem(parsed(text)), device(cache.device), wanted(problem) {
    const convtune_options options{sizeof(options), flags, max_workspace_bytes};
    const Outside outside(device);
    convtune_plan* created = nullptr;
    api::check(convtune_plan_create(cache.handle.get(), &problem, &options, &created));
    // Nothing tells when a GPU has finished with a plan, or which graphs have captured it, so that one is never freed.
    handle = {created, device == CONVTUNE_DEVICE_CPU ? convtune_plan_destroy : +[](convtune_plan*) {}};
    api::check(convtune_plan_get_info(created, &info));
    api::check(convtune_plan_get_record(created, &record));
  }

  /// The library itself checks that the arrays do not overlap.
  void run(nb::handle x_array, nb::handle w_array, nb::handle y_array, nb::handle bias_array, nb::handle residual_array,
           nb::handle output_array, nb::handle workspace_array, std::uintptr_t stream, nb::handle scale_array,
           nb::handle input_scale_array, nb::handle input_shift_array, nb::handle statistics_array,
           nb::handle prepared_array, nb::handle tensor_scale_array, nb::handle residual_scale_array,
           nb::handle output_scale_array) const {
    const Operand x("x", x_array, device, false);
    const Operand w("w", w_array, device, false);
    const Operand y("y", y_array, device, false);
    const Operand bias("bias", bias_array, device, false);
    const Operand residual("residual", residual_array, device, false);
    const Operand output("output", output_array, device, true);
    const Operand workspace("workspace", workspace_array, device, true);
    const Operand scale("scale", scale_array, device, false);
    const Operand input_scale("input_scale", input_scale_array, device, false);
    const Operand input_shift("input_shift", input_shift_array, device, false);
    const Operand statistics("statistics", statistics_array, device, true);
    const Operand prepared("prepared", prepared_array, device, false);
    const Operand tensor_scale("tensor_scale", tensor_scale_array, device, false);
    const Operand residual_scale("residual_scale", residual_scale_array, device, false);
    const Operand output_scale("output_scale", output_scale_array, device, false);
    // Also where this plan prepares nothing, so that a program which works with one plan works with all.
    prepared.expect(problem.constant_filter != 0);
    enqueue(convtune_plan_run,
            {.struct_size = sizeof(convtune_operands),
             .x = x.as(wanted.x),
             .w = w.as(wanted.w),
             .y = y.as(wanted.y),
             .bias = bias.as(wanted.bias),
             .residual = residual.as(wanted.residual),
             .output = output.as(wanted.output),
             .workspace = workspace.as_bytes(),
             .workspace_bytes = workspace.bytes(),
             .scale = scale.as(wanted.scale),
             .input_scale = input_scale.as(wanted.input_affine),
             .input_shift = input_shift.as(wanted.input_affine),
             .statistics = statistics.as(wanted.statistics),
             .prepared = prepared.as_bytes(),
             .prepared_bytes = prepared.bytes(),
             .tensor_scale = tensor_scale.as(wanted.tensor_scale),
             .residual_scale = residual_scale.as(wanted.residual_scale),
             .output_scale = output_scale.as(wanted.output_scale),
             .backwards = 0},
            stream);
  }

  void prepare(nb::handle w_array, nb::handle prepared_array, nb::handle workspace_array, std::uintptr_t stream) const {
    if (problem.constant_filter == 0)
      refuse("the problem", "has no constant filter to prepare: give it constant_filter=True, or the part `const`");
    const Operand w("w", w_array, device, false);
    const Operand prepared("prepared", prepared_array, device, true);
    const Operand workspace("workspace", workspace_array, device, true);
    api::Operands operands;
    operands.w = w.as(wanted.w);
    operands.workspace = workspace.as_bytes();
    operands.workspace_bytes = workspace.bytes();
    operands.prepared = prepared.as_bytes();
    operands.prepared_bytes = prepared.bytes();
    enqueue(convtune_plan_prepare, operands, stream);
  }

  /// A forward run on bare addresses, with 0 for what is absent. The caller answers for their device, type and extent.
  void run_at(std::uintptr_t x, std::uintptr_t w, std::uintptr_t bias, std::uintptr_t residual, std::uintptr_t output,
              std::uintptr_t workspace, std::int64_t workspace_bytes, std::uintptr_t stream) const {
    api::Operands operands;
    operands.x = pointer_at(x);
    operands.w = pointer_at(w);
    operands.bias = pointer_at(bias);
    operands.residual = pointer_at(residual);
    operands.output = pointer_at(output);
    operands.workspace = pointer_at(workspace);
    operands.workspace_bytes = workspace_bytes;
    enqueue(convtune_plan_run, operands, stream);
  }

  void enqueue(decltype(&convtune_plan_run) call, const convtune_operands& operands, std::uintptr_t stream) const {
    const Outside outside(device);
    api::check(call(handle.get(), &operands, pointer_at(stream)));
  }

  api::Problem problem;
  std::int32_t device;
  WantedArrays wanted;
  convtune_plan_info info = CONVTUNE_PLAN_INFO_INIT;
  convtune_record record = CONVTUNE_RECORD_INIT;
  std::unique_ptr<convtune_plan, void (*)(convtune_plan*)> handle{nullptr, convtune_plan_destroy};
};

nb::tuple fields_of(const convtune_record& record) {
  return nb::make_tuple(record.entry, record.is_cudnn != 0, record.batch, record.time_us, record.host_us,
                        record.cudnn_time_us, record.cudnn_host_us, record.heuristic_time_us,
                        nb::make_tuple(record.size_d, record.size_h, record.size_w));
}

nb::tuple fields_of(const convtune_plan_info& info) {
  return nb::make_tuple(info.workspace_bytes, info.aligned_workspace_bytes, info.alignment_bytes, info.source,
                        info.is_deterministic != 0, info.passed_over_stale != 0, info.provider, info.config,
                        info.notes);
}

void bind_torch_operators(nb::module_& module) {
  module.def("implement_operators", torch::implement_operators);
  module.def("add_launch",
             [](const Plan& plan, const std::vector<int>& numbers, std::int64_t output_offset_bytes, bool backwards) {
               std::vector<torch::Role> roles;
               for (const int number : numbers) roles.push_back(static_cast<torch::Role>(number));
               return torch::memo().add(plan.handle.get(), plan.info, plan.device, std::move(roles),
                                        output_offset_bytes, backwards);
             });
  module.def("set_checked_launch", [](std::int64_t launch) { torch::checked_launch = launch; });
  module.def("repeats_of", [](std::int64_t launch) { return torch::memo().launch(launch).repeats.load(); });
  module.def("forget_calls", [] { torch::memo().forget(); });
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);  // PyTorch's operators hold plans until the process ends
  nb::register_exception_translator(raise_failure);
  bind_torch_operators(module);
  module.def("canonical", [](const std::string& text) { return parsed(text).text(); });
  nb::class_<Cache>(module, "Cache")
      .def(nb::init<const nb::bytes&, std::int32_t>())
      .def("lookup", [](const Cache& cache, const std::string& text, std::uint64_t flags, std::int64_t limit) {
        return fields_of(cache.lookup(text, flags, limit));
      });
  nb::class_<Plan>(module, "Plan")
      .def(nb::init<const Cache&, const std::string&, std::uint64_t, std::int64_t>())
      .def("output_shape", [](const Plan& plan, std::size_t rank) { return plan.wanted.output.at_rank(rank); })
      .def("writes_a_slice", [](const Plan& plan) { return plan.wanted.output.wider_channels != 0; })
      .def("statistics_shape", [](const Plan& plan) { return plan.wanted.statistics.sizes; })
      .def("prepared_bytes", [](const Plan& plan) { return plan.info.prepared_bytes; })
      .def("info", [](const Plan& plan) { return fields_of(plan.info); })
      .def("record", [](const Plan& plan) { return fields_of(plan.record); })
      .def("prepare", &Plan::prepare, nb::arg("w").none(), nb::arg("prepared").none(), nb::arg("workspace").none(),
           nb::arg("stream"))
      .def("run_at", &Plan::run_at)
      .def("run", &Plan::run, nb::arg("x").none(), nb::arg("w").none(), nb::arg("y").none(), nb::arg("bias").none(),
           nb::arg("residual").none(), nb::arg("output").none(), nb::arg("workspace").none(), nb::arg("stream"),
           nb::arg("scale") = nb::none(), nb::arg("input_scale") = nb::none(), nb::arg("input_shift") = nb::none(),
           nb::arg("statistics") = nb::none(), nb::arg("prepared") = nb::none(), nb::arg("tensor_scale") = nb::none(),
           nb::arg("residual_scale") = nb::none(), nb::arg("output_scale") = nb::none());
}

}  // namespace
}  // namespace convtune_python

NB_MODULE(_native, module) { convtune_python::bind(module); }  // NOLINT
