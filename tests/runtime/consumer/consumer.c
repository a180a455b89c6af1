#include <convtune/convtune.h>
#include <stdio.h>
#include <stdlib.h>

static void check(convtune_status status) {
  if (status == CONVTUNE_OK) return;
  fprintf(stderr, "%s\n", convtune_last_error());
  exit(1);
}

/* usage: consumer [CACHE] */
int main(int argc, char** argv) {
  const float x[] = {1, 2, 3, 4};
  const float w[] = {1, 10};
  float y[3];
  convtune_cache* cache = NULL;
  convtune_plan* plan = NULL;
  convtune_problem problem = CONVTUNE_PROBLEM_INIT;
  convtune_plan_info info = CONVTUNE_PLAN_INFO_INIT;
  convtune_operands operands = CONVTUNE_OPERANDS_INIT;

  problem.w.size = 4;
  problem.w.taps = 2;
  problem.dtype = CONVTUNE_FP32;
  check(convtune_cache_open(argc > 1 ? argv[1] : NULL, CONVTUNE_DEVICE_CPU, &cache));
  check(convtune_plan_create(cache, &problem, NULL, &plan));
  check(convtune_plan_get_info(plan, &info));
  operands.x = x;
  operands.w = w;
  operands.output = y;
  operands.workspace = malloc((size_t)info.workspace_bytes);
  operands.workspace_bytes = info.workspace_bytes;
  check(convtune_plan_run(plan, &operands, NULL));
  printf("%g %g %g: %s\n", y[0], y[1], y[2], info.notes);

  free(operands.workspace);
  convtune_plan_destroy(plan);
  convtune_cache_close(cache);
  return 0;
}
