#pragma once
#include "formats/source.h"

/* Writes a source of 2-grams as a constmap file. It goes through them once for the pairs and again
 * for the map, and so needs no list of the keys. */
wb_status constmap_write(const record_source *source, const char *path, wb_job *job);
