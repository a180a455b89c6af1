convtune_folder(USES core PUBLIC nvidia::cublas PRIVATE nvidia::nvrtc)

file(GLOB device_sources CONFIGURE_DEPENDS */*.cuh)
# The host compiler builds these too.
set(shared_sources ../core/activation.hpp device/arguments.hpp device/partials.hpp device/taps.hpp hopper/layout.hpp
                   hopper/traits.hpp steps/move.hpp)
convtune_embed(convtune_kernels kernel_sources ${device_sources} ${shared_sources})

# Tensor maps are over-aligned, on which GCC notes a change of ABI from 2011.
target_compile_options(convtune_kernels PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
