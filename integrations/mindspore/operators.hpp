// 2-D convolutions with channels first, in the ABI of MindSpore's ahead-of-time custom operators.
//
// That ABI has no stable way to pass attributes or to ask for a workspace, and an operator cannot read a GPU's tensor
// without waiting for it. So a layer is registered first and is then named by the length of a tensor, and the workspace
// is a second output. convtune_mindspore.py does both. Every function returns nonzero on failure.
#pragma once

#include <convtune/convtune.h>

#include <cstdint>

extern "C" {

/// `geometry` is those parts of a problem's text that no shape gives, such as "pad1_stride2". `cache` may be null.
/// `layer` gets a number from 1. Layers and their plans last as long as the process.
CONVTUNE_API int convtune_mindspore_add_layer(const char* cache, int device, const char* geometry, std::int64_t* layer);

/// Makes the plan for a pass (CONVTUNE_FWD, ...) on those four-dimensional shapes and that MindSpore type ("float32").
/// Gives the shape of y, the workspace, and a description that lasts as long as the process.
CONVTUNE_API int convtune_mindspore_plan(std::int64_t layer, int pass, const std::int64_t* x_shape,
                                         const std::int64_t* w_shape, const char* dtype, std::int64_t* y_shape,
                                         std::int64_t* workspace_bytes, const char** description);

/// Of the latest failure on any thread, since MindSpore runs operators on its own. It lasts until this thread asks
/// again.
CONVTUNE_API const char* convtune_mindspore_last_error();

/// (x, w, layer) -> (y, workspace)
CONVTUNE_API int convtune_mindspore_forward(int count, void** data, int* ranks, std::int64_t** shapes,
                                            const char** dtypes, void* stream, void* extra);
/// (x, w, layer, dy) -> (dx, workspace)
CONVTUNE_API int convtune_mindspore_data_gradient(int count, void** data, int* ranks, std::int64_t** shapes,
                                                  const char** dtypes, void* stream, void* extra);
/// (x, w, layer, dy) -> (dw, workspace)
CONVTUNE_API int convtune_mindspore_filter_gradient(int count, void** data, int* ranks, std::int64_t** shapes,
                                                    const char** dtypes, void* stream, void* extra);
}
