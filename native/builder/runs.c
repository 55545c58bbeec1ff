#include "builder/runs.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define SPILL_NAME "/.workbench-spill-XXXXXX"

wb_status run_store_open(run_store *store, uint64_t room, const char *spill_folder) {
    *store = (run_store){.lock = PTHREAD_MUTEX_INITIALIZER, .room = room, .spill.descriptor = -1};
    store->spill_folder = wb_malloc(strlen(spill_folder) + 1);
    if (!store->spill_folder) return WB_NO_MEMORY;
    store->spill.name = file_name_for_messages(strcpy(store->spill_folder, spill_folder));
    return WB_OK;
}

static void free_blocks(run_block *block) {
    while (block) {
        run_block *next = block->next;
        free(block);
        block = next;
    }
}

void run_store_drop_oldest(run_store *store) {
    run *dropped = store->oldest;
    for (const run_block *block = dropped->blocks; block; block = block->next) {
        if (!block->spilled) store->room += block->size;
    }
    store->oldest = dropped->next;
    store->count--;
    free_blocks(dropped->blocks);
    free(dropped);
}

void run_store_close(run_store *store) {
    while (store->count > 0) run_store_drop_oldest(store);
    input_close(&store->spill);
    free(store->spill_folder);
    pthread_mutex_destroy(&store->lock);
}

/* The file loses its name at once, so not even a killed process leaves it behind. */
static wb_status create_spill_file(run_store *store, wb_job *job) {
    size_t size = strlen(store->spill_folder) + sizeof SPILL_NAME;
    char *path = wb_malloc(size);
    if (!path) return WB_NO_MEMORY;
    snprintf(path, size, "%s" SPILL_NAME, store->spill_folder);
    store->spill.descriptor = mkstemp(path);
    wb_status status = store->spill.descriptor < 0 ? fail_to_write(job, store->spill.name) : WB_OK;
    if (status == WB_OK) {
        unlink(path);
        fcntl(store->spill.descriptor, F_SETFD, FD_CLOEXEC);
    }
    free(path);
    return status;
}

/* Decides where a block goes, and claims the space. */
static wb_status find_place(run_store *store, run_block *block, wb_job *job) {
    wb_status status = WB_OK;
    pthread_mutex_lock(&store->lock);
    block->spilled = block->size > store->room;
    if (block->spilled) {
        if (store->spill.descriptor < 0) status = create_spill_file(store, job);
        block->offset = store->spill.size;
        store->spill.size += block->size;
    } else {
        store->room -= block->size;
    }
    pthread_mutex_unlock(&store->lock);
    return status;
}

void run_begin(run_writer *writer, run_store *store, wb_job *job) {
    *writer = (run_writer){.store = store, .link = &writer->first, .job = job};
}

wb_status run_flush_block(run_writer *writer) {
    run_store *store = writer->store;
    run_block place = {.size = (uint32_t)writer->size};
    TRY(find_place(store, &place, writer->job));
    size_t kept = place.spilled ? 0 : place.size + RUN_ENTRY_REACH;
    run_block *block = wb_malloc(sizeof *block + kept);
    if (!block) return WB_NO_MEMORY;
    *block = place;
    memcpy(block->bytes, writer->bytes, kept);
    *writer->link = block;
    writer->link = &block->next;
    writer->size = 0;
    if (!block->spilled) return WB_OK;
    return write_at(store->spill.descriptor, store->spill.name, block->offset, writer->bytes,
                    block->size, writer->job);
}

wb_status run_end(run_writer *writer, wb_status status) {
    if (status == WB_OK && writer->size > 0) status = run_flush_block(writer);
    run *finished = status == WB_OK ? wb_malloc(sizeof *finished) : NULL;
    if (!finished) {
        free_blocks(writer->first);
        return status == WB_OK ? WB_NO_MEMORY : status;
    }
    *finished = (run){.blocks = writer->first, .entries = writer->entries};
    run_store *store = writer->store;
    pthread_mutex_lock(&store->lock);
    *(store->count++ ? &store->newest->next : &store->oldest) = finished;
    store->newest = finished;
    pthread_mutex_unlock(&store->lock);
    return WB_OK;
}

wb_status run_load_block(run_reader *reader, const run_store *store, wb_job *job) {
    const run_block *block = reader->next_block;
    if (block->spilled) {
        if (!reader->buffer) reader->buffer = wb_calloc(RUN_BLOCK_BYTES, 1);
        if (!reader->buffer) return WB_NO_MEMORY;
        TRY(input_read(&store->spill, block->offset, reader->buffer, block->size, job));
    }
    reader->at = block->spilled ? reader->buffer : block->bytes;
    reader->end = reader->at + block->size;
    reader->next_block = block->next;
    return WB_OK;
}
