/* What can be done with a cache file whichever format it has. */
#pragma once
#include "api/cache.h"
#include "formats/source.h"

/* Tells the format from the first bytes, and names what some other kinds of file are. */
wb_status cache_recognise(const char *path, wb_format *format, wb_job *job);
/* Visits checked records in file order. A constmap has none to give. */
wb_status cache_each_record(const char *path, wb_record_fn visit, void *user, wb_job *job);
wb_status cache_write(const record_source *source, const char *path, wb_format format,
                      const uint8_t fingerprint[32], wb_job *job);
