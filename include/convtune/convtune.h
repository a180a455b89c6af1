/* libconvtune: runs convolutions in the way that `convtune tune` found fastest. The manual is docs/library.md.
 *
 * Any function may be called from any thread, on the same handles at once, except that a handle must not be in use when
 * it is closed or destroyed. None prints, exits or throws.
 *
 * Start each struct from its CONVTUNE_*_INIT, which sets `struct_size`. Later versions only add functions, constants,
 * and fields at the end of a struct, where zero will mean what happens today. Expect constants that you do not know. */
#ifndef CONVTUNE_CONVTUNE_H
#define CONVTUNE_CONVTUNE_H

/* NOLINTBEGIN: this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CONVTUNE_API __attribute__((visibility("default")))

/* Rises with each addition. A library serves every program built against its own number or a lower one. */
#define CONVTUNE_API_VERSION 3
CONVTUNE_API int32_t convtune_api_version(void);

/* The release, such as "0.1.0". */
CONVTUNE_API const char* convtune_version(void);

/* ---- Errors ---- */

typedef int32_t convtune_status;
enum {
  CONVTUNE_OK = 0,
  CONVTUNE_ERROR_INVALID_ARGUMENT = 1,
  CONVTUNE_ERROR_BAD_FILE = 2,      /* missing, unreadable, no cache, a damaged bundle, or of a newer format */
  CONVTUNE_ERROR_MACHINE = 3,       /* no such GPU, no driver, or a library that does not start */
  CONVTUNE_ERROR_OUT_OF_MEMORY = 4, /* on the host or the GPU */
  CONVTUNE_ERROR_UNSUPPORTED = 5,   /* nothing runs this problem within the limits, or cuDNN turned the call down */
  CONVTUNE_ERROR_NOT_COMPILED = 6,  /* there is a plan, but not with CONVTUNE_PLAN_NO_COMPILING */
  CONVTUNE_ERROR_NOT_TUNED = 7,     /* there may be a plan, but not with CONVTUNE_PLAN_TUNED_ONLY or _NO_HEURISTIC */
  CONVTUNE_ERROR_DEVICE = 8,        /* a call into CUDA failed; the context may be dead */
  CONVTUNE_ERROR_INTERNAL = 9
};

/* Why this thread's latest failing call failed. Never null. The text lasts until the thread's next failure. */
CONVTUNE_API const char* convtune_last_error(void);

/* ---- Problems ---- */

/* FP32 is strict. TF32 stores fp32 and may multiply in TF32. Their sums, and those of 16 bits, are accumulated in at
 * least fp32. FP8 (E4M3) and INT8 came with version 3, for FWD in NHWC: docs/eight-bits.md says how they are summed. */
enum {
  CONVTUNE_FP16 = 0,
  CONVTUNE_BF16 = 1,
  CONVTUNE_TF32 = 2,
  CONVTUNE_FP32 = 3,
  CONVTUNE_FP64 = 4,
  CONVTUNE_FP8 = 5,
  CONVTUNE_INT8 = 6
};

/* Channels last or first, at any rank, in the filter too. */
enum { CONVTUNE_NHWC = 0, CONVTUNE_NCHW = 1 };

/* The forward pass, and the gradients of the input and of the filter. */
enum { CONVTUNE_FWD = 0, CONVTUNE_DGRAD = 1, CONVTUNE_WGRAD = 2 };

/* GELU is the exact one, by the error function. Those from LEAKY_RELU on came with version 3. */
enum {
  CONVTUNE_NO_ACTIVATION = 0,
  CONVTUNE_RELU = 1,
  CONVTUNE_RELU6 = 2,
  CONVTUNE_SILU = 3,
  CONVTUNE_GELU = 4,
  CONVTUNE_LEAKY_RELU = 5, /* the only one with a slope */
  CONVTUNE_HARDSWISH = 6,
  CONVTUNE_HARDSIGMOID = 7,
  CONVTUNE_SIGMOID = 8,
  CONVTUNE_TANH = 9,
  CONVTUNE_GELU_TANH = 10
};

/* Whether a step is there, and if so, whether it has its values for each channel, or for each image and channel. */
enum { CONVTUNE_PER_NONE = 0, CONVTUNE_PER_CHANNEL = 1, CONVTUNE_PER_IMAGE = 2 };

enum { CONVTUNE_AXIS_D = 1, CONVTUNE_AXIS_H = 2, CONVTUNE_AXIS_W = 4 };

/* One spatial dimension. This struct has no size, and will never grow. */
typedef struct convtune_axis {
  int64_t size; /* of the input, after any upsampling */
  int64_t taps; /* of the filter */
  int64_t pad;
  int64_t pad_end;
  int64_t stride;
  int64_t dilation;
} convtune_axis;
/* A dimension that the problem does not have: `d` in 2-D, `d` and `h` in 1-D. */
#define CONVTUNE_AXIS_INIT {1, 1, 0, 0, 1, 1}

/* A cross-correlation and the steps around it, which docs/steps.md defines. Every pass is described by its forward
 * geometry. FWD and DGRAD may have steps, but only FWD may upsample:
 *
 *   sum    = correlation of w with upsample(input_activation(input * input_scale + input_shift))
 *   output = activation(sum * tensor_scale * scale + bias + residual * residual_scale) * output_scale */
typedef struct convtune_problem {
  size_t struct_size;
  int64_t n; /* images */
  int64_t c; /* input channels, of all groups */
  int64_t k; /* output channels, of all groups */
  int64_t groups;
  convtune_axis d;
  convtune_axis h;
  convtune_axis w;
  int32_t dtype;
  int32_t layout;
  int32_t pass;
  int32_t has_bias;
  int32_t has_residual;
  int32_t activation;
  /* From version 3. */
  double slope;          /* of `activation` */
  int32_t residual_last; /* it is added after the activation instead */
  int32_t has_scale;
  int32_t statistics;   /* CONVTUNE_PER_*: a second output, the mean and the variance of the first as it is stored */
  int32_t input_affine; /* CONVTUNE_PER_*: the input's scale and shift */
  int32_t input_activation;
  int32_t constant_filter; /* so that a plan may prepare it once: see convtune_plan_prepare */
  double input_slope;
  uint64_t upsampled_axes; /* CONVTUNE_AXIS_D, _H and _W, joined by |. Along these, x is stored at half of `size` */
  /* Where a tensor is a slice of the channels of a wider one, that one's channels. 0 where it is packed. */
  int64_t x_channels;
  int64_t y_channels;
  int64_t residual_channels;
  /* For FP8 and INT8 only. */
  int32_t has_tensor_scale;
  int32_t has_output_scale;
  int32_t has_output_dtype; /* if not, the output and the residual are of `dtype` */
  int32_t output_dtype;     /* FP16, BF16 or FP32 */
} convtune_problem;
/* clang-format off */
#define CONVTUNE_PROBLEM_INIT \
  {sizeof(convtune_problem), 1, 1, 1, 1, CONVTUNE_AXIS_INIT, CONVTUNE_AXIS_INIT, CONVTUNE_AXIS_INIT, 0, 0, 0, 0, 0, 0, \
   0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}
/* clang-format on */

/* Reads a text such as "n32c64h56w56_k64r3s3_pad1_fp16_nhwc_bias+relu". A program built against version 1 or 2
 * gets an error for a problem that those could not describe. */
CONVTUNE_API convtune_status convtune_problem_parse(const char* text, convtune_problem* problem);

/* Writes the canonical text, which `convtune tune` takes as an input. CONVTUNE_PROBLEM_TEXT_BYTES are always enough. */
#define CONVTUNE_PROBLEM_TEXT_BYTES 512
CONVTUNE_API convtune_status convtune_problem_text(const convtune_problem* problem, char* text, size_t text_bytes);

/* Bytes are counted as a tensor lies in memory, from its first element to its last: those of a slice include the other
 * channels in between. */
typedef struct convtune_sizes {
  size_t struct_size;
  int64_t y_d; /* the forward output's depth, height and width */
  int64_t y_h;
  int64_t y_w;
  int64_t x_bytes;
  int64_t w_bytes;
  int64_t y_bytes;
  int64_t bias_bytes; /* whether or not there is a bias */
  /* From version 3. */
  int64_t x_d; /* as x is stored, before any upsampling */
  int64_t x_h;
  int64_t x_w;
  int64_t residual_bytes; /* this and the rest are 0 where the problem has no such operand */
  int64_t scale_bytes;
  int64_t input_scale_bytes;
  int64_t input_shift_bytes;
  int64_t statistics_bytes;
} convtune_sizes;
#define CONVTUNE_SIZES_INIT {sizeof(convtune_sizes), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

CONVTUNE_API convtune_status convtune_problem_sizes(const convtune_problem* problem, convtune_sizes* sizes);

/* ---- Caches ---- */

typedef struct convtune_cache convtune_cache;

/* Plain loops on host pointers, for tests. They make no claim to speed. */
#define CONVTUNE_DEVICE_CPU (-1)

/* Reads a cache or a bundle, for one device: a GPU's number, or CONVTUNE_DEVICE_CPU. The file is never written, nor
 * read again. A null `path` gives an empty cache. */
CONVTUNE_API convtune_status convtune_cache_open(const char* path, int32_t device, convtune_cache** cache);

/* Its plans stay usable. Takes null. */
CONVTUNE_API void convtune_cache_close(convtune_cache* cache);

enum {
  CONVTUNE_PLAN_DETERMINISTIC = 1, /* the same bits in every run */
  CONVTUNE_PLAN_NO_COMPILING = 2,  /* only kernels from the bundle or the kernel cache, and cuDNN's precompiled ones */
  CONVTUNE_PLAN_TUNED_ONLY = 4,    /* only what was measured and verified on this very problem */
  CONVTUNE_PLAN_EAGER = 8,         /* rank by the larger of device and host time, for a caller without CUDA graphs */
  CONVTUNE_PLAN_WARM = 16,         /* prefer what was tuned with --warm, where the cache has both */
  CONVTUNE_PLAN_NO_HEURISTIC = 32  /* only what was measured on this layer, at any batch and size. From version 2 */
};

#define CONVTUNE_NO_LIMIT (-1)

/* Null stands for CONVTUNE_OPTIONS_INIT. */
typedef struct convtune_options {
  size_t struct_size;
  uint64_t flags; /* CONVTUNE_PLAN_*, joined by | */
  int64_t max_workspace_bytes;
} convtune_options;
#define CONVTUNE_OPTIONS_INIT {sizeof(convtune_options), 0, CONVTUNE_NO_LIMIT}

/* What the cache holds for a problem on this device. A candidate is stale once a version that it depends on changes. */
enum {
  CONVTUNE_ENTRY_MISSING = 0,
  CONVTUNE_ENTRY_FRESH = 1,
  CONVTUNE_ENTRY_PARTLY_STALE = 2, /* it has a fresh choice, which a provider that has changed since might beat */
  CONVTUNE_ENTRY_STALE = 3,
  CONVTUNE_ENTRY_OVER_LIMIT = 4, /* no candidate is within the options */
  CONVTUNE_ENTRY_NONE_VALID = 5
};

/* What was measured. Times are of fresh, verified candidates, and 0 where there is none. */
typedef struct convtune_record {
  size_t struct_size;
  int32_t entry;        /* CONVTUNE_ENTRY_*, always of the very problem that was asked for */
  int32_t is_cudnn;     /* whether cuDNN does the choice's convolution */
  int64_t batch;        /* that the times were taken at; 0 if there are none */
  double time_us;       /* the choice's device time */
  double host_us;       /* its CPU time to enqueue one call */
  double cudnn_time_us; /* cuDNN's best within the options */
  double cudnn_host_us;
  double heuristic_time_us; /* cuDNN's first suggestion */
  /* From version 3. */
  int64_t size_d; /* the axes' `size` that the times were taken at; 0 if there are none */
  int64_t size_h;
  int64_t size_w;
} convtune_record;
#define CONVTUNE_RECORD_INIT {sizeof(convtune_record), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

/* Looks at the problem's own entry only, and neither compiles nor touches the GPU. A miss is no error. For a GPU,
 * the first call loads cuBLAS, to ask for its version, and gives CONVTUNE_ERROR_MACHINE if there is none. */
CONVTUNE_API convtune_status convtune_cache_lookup(const convtune_cache* cache, const convtune_problem* problem,
                                                   const convtune_options* options, convtune_record* record);

/* ---- Plans ---- */

typedef struct convtune_plan convtune_plan;

/* Never searches, and runs nothing. The cache's GPU must be this thread's current one. On a GPU, an FP8 or INT8 problem
 * is always planned with CONVTUNE_PLAN_NO_HEURISTIC. */
CONVTUNE_API convtune_status convtune_plan_create(const convtune_cache* cache, const convtune_problem* problem,
                                                  const convtune_options* options, convtune_plan** plan);

/* Only once its runs have finished on the GPU, and no graph that captured it will be launched again. Takes null. */
CONVTUNE_API void convtune_plan_destroy(convtune_plan* plan);

enum {
  CONVTUNE_SOURCE_TUNED = 0,    /* measured and verified on this very problem */
  CONVTUNE_SOURCE_NEAREST = 1,  /* on the same layer at another batch or image size */
  CONVTUNE_SOURCE_HEURISTIC = 2 /* on nothing: cuDNN's suggestion, or where it has none, our own first estimate */
};

/* The texts last as long as the plan. They are for people, and their wording may change. */
typedef struct convtune_plan_info {
  size_t struct_size;
  int64_t workspace_bytes;         /* enough for any pointers, and within the limit */
  int64_t aligned_workspace_bytes; /* enough if every pointer, the workspace too, is a multiple of `alignment_bytes` */
  int32_t alignment_bytes;         /* at most 256. Other pointers get a correct but slower fallback */
  int32_t source;                  /* CONVTUNE_SOURCE_* */
  int32_t is_deterministic;
  /* Whether an entry that was consulted has stale candidates. A tuned plan of convtune's own kernels does not load
   * cuBLAS to ask for its version. */
  int32_t passed_over_stale;
  const char* provider;
  const char* config;
  const char* notes; /* where the plan comes from, and what was passed over and why */
  /* From version 3. */
  int64_t prepared_bytes; /* for what convtune_plan_prepare makes of a constant filter. It may be 0 even for one */
} convtune_plan_info;
#define CONVTUNE_PLAN_INFO_INIT {sizeof(convtune_plan_info), 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, 0}

CONVTUNE_API convtune_status convtune_plan_get_info(const convtune_plan* plan, convtune_plan_info* info);

/* What was measured of this plan, in the entry that it comes from, which may be of another batch or size. It loads
 * cuBLAS as a lookup does. */
CONVTUNE_API convtune_status convtune_plan_get_record(const convtune_plan* plan, convtune_record* record);

/* Pointers are the GPU's, or the host's on the CPU device, and multiples of their own element's size. A slice's pointer
 * is that of its own first channel. The operands of a step that the problem does not have must be null.
 *
 *   pass    reads                  output is
 *   FWD     x, w                   y
 *   DGRAD   y (its gradient), w    the gradient of x
 *   WGRAD   y (its gradient), x    the gradient of w
 *
 * The output, the statistics and the workspace may overlap nothing else. Different channels of one wider tensor do not
 * overlap. Runs that may overlap in time need a workspace each, and may share `prepared`. */
typedef struct convtune_operands {
  size_t struct_size;
  const void* x;
  const void* w;
  const void* y;
  const void* bias;     /* one for each of the output's channels, in the problem's type; fp32 if that has 8 bits */
  const void* residual; /* of the output's shape, type and layout */
  void* output;
  void* workspace; /* its contents matter neither before nor after */
  int64_t workspace_bytes;
  /* From version 3. The first four are fp32, or fp64 in an FP64 problem. */
  const void* scale;       /* [the output's channels] */
  const void* input_scale; /* [n or 1][the input's channels] */
  const void* input_shift;
  void* statistics; /* [2][n or 1][the output's channels]: the means, and then the biased variances */
  void* prepared;   /* at a multiple of the plan's `alignment_bytes`. Ignored if the plan's `prepared_bytes` is 0 */
  int64_t prepared_bytes;
  /* One fp32 value each, in the same memory as the other operands. A residual has a scale if it has 8 bits. */
  const void* tensor_scale;
  const void* residual_scale;
  const void* output_scale;
  /* If not 0, the run may take the last pixels first, which gives the same bits. Of a large input, the L2 holds only
   * what was written last, so a chain of layers is faster if this alternates. */
  int64_t backwards;
} convtune_operands;
/* clang-format off */
#define CONVTUNE_OPERANDS_INIT \
  {sizeof(convtune_operands), NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, \
   NULL, NULL, NULL, 0}
/* clang-format on */

/* Enqueues the writing of `prepared` from `w`, as a run would be enqueued. It uses the workspace only if `w` is
 * under-aligned, and looks at no other operand. Call it before the first run of a problem with a constant filter, and
 * whenever the filter has changed or moved. Runs then need both `prepared` and that same `w`. What it writes serves
 * this plan only. It does nothing if the plan's `prepared_bytes` is 0. From version 3. */
CONVTUNE_API convtune_status convtune_plan_prepare(const convtune_plan* plan, const convtune_operands* operands,
                                                   void* stream);

/* Enqueues the convolution on `stream`, a cudaStream_t, which may be capturing a graph. It allocates no device memory
 * and does not wait. The plan's GPU must be this thread's current one. The CPU device ignores `stream`, and has
 * finished when this returns. */
CONVTUNE_API convtune_status convtune_plan_run(const convtune_plan* plan, const convtune_operands* operands,
                                               void* stream);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
