/* What the two programs of this folder share. Python starts them, and they answer in JSON. */
#pragma once
#include <inttypes.h>
#include <stdio.h>

#include "stage.h"

/* These end the program with a line on stderr if they fail. */
void must(wb_status status, const wb_job *job);
int32_t *read_tokens(const char *path, size_t *count);
/* With llama.cpp's limits. `static_path` is in the stage's format, or is empty for none. */
wb_drafter *open_drafter(const wb_stage *stage, const char *static_path);

/* Ends the program if it runs or grows without end. Python knows the exit codes. */
enum { EXIT_TOO_LONG = 90, EXIT_TOO_LARGE = 91 };
void start_watchdog(double processor_seconds, double megabytes);
