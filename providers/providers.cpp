#include "providers/providers.hpp"

#include "kernels/depthwise/depthwise.hpp"
#include "kernels/expand/expand.hpp"
#include "kernels/head/head.hpp"
#include "kernels/hopper/hopper.hpp"
#include "kernels/im2col/im2col.hpp"
#include "kernels/narrow/narrow.hpp"
#include "kernels/plane/plane.hpp"
#include "kernels/stem/stem.hpp"
#include "kernels/strip/strip.hpp"
#include "kernels/tiled/tiled.hpp"
#include "kernels/window/window.hpp"
#include "providers/cpu.hpp"
#include "providers/cudnn/graph.hpp"
#include "providers/cudnn/legacy.hpp"
#include "providers/detour.hpp"

namespace convtune {

std::vector<std::unique_ptr<KernelFamily>> make_families(const Device& device, Compiler& compiler) {
  std::vector<std::unique_ptr<KernelFamily>> families;
  for (const auto make : {make_im2col_family, make_tiled_family, make_hopper_family, make_depthwise_family,
                          make_window_family, make_stem_family, make_head_family, make_plane_family, make_narrow_family,
                          make_strip_family, make_expand_family}) {
    families.push_back(make(device, compiler));
  }
  return families;
}

Providers make_own_providers(const Device& device, Compiler& compiler) {
  Providers providers;
  for (auto& family : make_families(device, compiler)) {
    const KernelFamily::Needs needs = family->needs();
    std::unique_ptr<Provider> provider = std::move(family);
    provider = with_detour(std::move(provider), make_reshaped_detour(compiler));
    using enum KernelFamily::Relaying;
    if (needs.relaid != never)
      provider = with_detour(std::move(provider), make_relaid_detour(compiler, needs.relaid == as_last_resort));
    if (needs.winograd) provider = with_detour(std::move(provider), make_winograd_detour(compiler));
    provider = with_detour(std::move(provider), make_unfused_detour(device, compiler, Fusion::trusted));
    if (needs.folded) provider = with_detour(std::move(provider), make_folded_detour(compiler));
    providers.push_back(with_detour(std::move(provider), make_flipped_detour(compiler)));
  }
  return providers;
}

std::unique_ptr<Provider> as_relaid_cudnn(std::unique_ptr<Provider> cudnn, const Device& device, Compiler& compiler) {
  return only_by_detour(std::string(kRelaidCudnn),
                        with_detour(std::move(cudnn), make_unfused_detour(device, compiler, Fusion::doubted)),
                        make_relaid_detour(compiler));
}

Providers make_providers(const Device& device, Compiler& compiler) {
  Providers providers;
  if (!device.is_gpu()) {
    providers.push_back(make_cpu_direct_provider());
    providers.push_back(make_cpu_im2col_provider());
    return providers;
  }
  // The first is measured first, and gives the others a time to be pruned against.
  providers.push_back(make_cudnn_legacy_provider());
  providers.push_back(make_cudnn_graph_provider(*device.gpu_index));
  for (auto& cudnn : providers) {
    cudnn = with_detour(with_detour(std::move(cudnn), make_unfused_detour(device, compiler, Fusion::doubted)),
                        make_chunk_detour());
  }
  providers.push_back(as_relaid_cudnn(make_cudnn_graph_provider(*device.gpu_index), device, compiler));
  for (auto& own : make_own_providers(device, compiler)) providers.push_back(std::move(own));
  return providers;
}

}  // namespace convtune
