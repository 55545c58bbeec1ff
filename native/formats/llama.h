/* llama.cpp's cache file: no header, only records up to the end of the file.
 *
 *     "the cat" was followed by "sat" three times and by "ran" once:
 *
 *     | the | cat | -1 | -1 |  2  | sat | 3 | ran | 1 |      each box an int32
 *       key, padded to four  length  (token, count) pairs
 *
 * Nothing can be found without reading all that comes before it, which is why loading is slow. */
#pragma once
#include "base/record.h"
#include "formats/file.h"

/* Visits the records in file order, each checked first. Followers come in any order, and a key,
 * or a token within a record, may come twice: the caller adds such counts up. */
wb_status llama_each_record(const char *path, wb_record_fn visit, void *user, wb_job *job);

typedef struct {
    output_file file;
} llama_writer;

wb_status llama_writer_open(llama_writer *writer, const char *path, wb_job *job);
/* A wb_record_fn. */
wb_status llama_writer_add(void *writer, const wb_record *record);
/* Closes the writer, whether or not it succeeds. */
wb_status llama_writer_finish(llama_writer *writer);
void llama_writer_abandon(llama_writer *writer);
