/* usage: caller CACHE [TEXT...]. It fails if the library writes past a struct. */
#include <convtune/convtune.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 256, GUARD = 0xa5 };

static void check(convtune_status status) {
  if (status == CONVTUNE_OK) return;
  fprintf(stderr, "%s\n", convtune_last_error());
  exit(1);
}

/* A copy that is followed by bytes which would make no sense as fields. */
static void* guarded(const void* start, size_t bytes) {
  return memcpy(memset(malloc(bytes + GUARD_BYTES), GUARD, bytes + GUARD_BYTES), start, bytes);
}

static void release(void* copy, size_t bytes) {
  for (size_t i = 0; i < GUARD_BYTES; ++i) {
    if (((unsigned char*)copy)[bytes + i] != GUARD) abort();
  }
  free(copy);
}

#define GUARDED(type, name, init)        \
  static const type name##_start = init; \
  type* name = guarded(&name##_start, sizeof(type))

int main(int argc, char** argv) {
  const float x[] = {1, 2, 3, 4};
  const float w[] = {1, 10};
  const float bias[] = {-30};
  const float residual[] = {1, 2, 3};
  float y[3];
  char text[CONVTUNE_PROBLEM_TEXT_BYTES];
  convtune_cache* cache = NULL;
  convtune_plan* plan = NULL;
  GUARDED(convtune_problem, problem, CONVTUNE_PROBLEM_INIT);
  GUARDED(convtune_sizes, sizes, CONVTUNE_SIZES_INIT);
  GUARDED(convtune_options, options, CONVTUNE_OPTIONS_INIT);
  GUARDED(convtune_record, record, CONVTUNE_RECORD_INIT);
  GUARDED(convtune_plan_info, info, CONVTUNE_PLAN_INFO_INIT);
  GUARDED(convtune_operands, operands, CONVTUNE_OPERANDS_INIT);
  if (argc < 2 || convtune_api_version() < CONVTUNE_API_VERSION || convtune_version() == NULL) return 2;

  check(convtune_problem_parse("n1c1h1w4_k1r1s2_fp32_bias+residual+relu", problem));
  check(convtune_problem_sizes(problem, sizes));
  check(convtune_cache_open(argv[1], CONVTUNE_DEVICE_CPU, &cache));
  check(convtune_cache_lookup(cache, problem, options, record));
  check(convtune_plan_create(cache, problem, options, &plan));
  check(convtune_plan_get_info(plan, info));
  check(convtune_plan_get_record(plan, record));
  operands->x = x;
  operands->w = w;
  operands->bias = bias;
  operands->residual = residual;
  operands->output = y;
  operands->workspace = malloc((size_t)info->workspace_bytes);
  operands->workspace_bytes = info->workspace_bytes;
  check(convtune_plan_run(plan, operands, NULL));
  printf("%g %g %g in %d bytes\n", y[0], y[1], y[2], (int)sizes->y_bytes);

  /* Further arguments are texts. Each is printed with the problem that the struct holds after reading it. */
  for (int i = 2; i < argc; ++i) {
    const convtune_status status = convtune_problem_parse(argv[i], problem);
    check(convtune_problem_text(problem, text, sizeof text));
    printf("%d %s %s\n", (int)status, text, status == CONVTUNE_OK ? "" : convtune_last_error());
  }

  free(operands->workspace);
  convtune_plan_destroy(plan);
  convtune_cache_close(cache);
  release(problem, sizeof *problem);
  release(sizes, sizeof *sizes);
  release(options, sizeof *options);
  release(record, sizeof *record);
  release(info, sizeof *info);
  release(operands, sizeof *operands);
  return 0;
}
