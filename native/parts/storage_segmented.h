/* Entries stored densely in 4096-byte segments. Growing adds a segment and moves nothing.
 *
 * The price: one more read, of the segment's address, to reach an entry. */
#pragma once

enum { SEGMENT_BYTES = 4096, SEGMENT_ENTRIES = SEGMENT_BYTES / sizeof(map_entry) };

typedef struct {
    map_entry **segments;
    size_t count, capacity;
} entry_storage;

static inline map_entry *storage_at(const entry_storage *storage, size_t index) {
    return &storage->segments[index / SEGMENT_ENTRIES][index % SEGMENT_ENTRIES];
}

/* Makes room for one entry after the `size` that are there. */
static inline bool storage_extend(entry_storage *storage, size_t size) {
    if (size < storage->count * SEGMENT_ENTRIES) return true;
    if (!heap_reserve(&storage->segments, &storage->capacity, storage->count + 1, sizeof(void *)))
        return false;
    if (!(storage->segments[storage->count] = heap_new(SEGMENT_BYTES))) return false;
    storage->count++;
    return true;
}

static inline void storage_free(entry_storage *storage) {
    for (size_t i = 0; i < storage->count; i++) free(storage->segments[i]);
    free(storage->segments);
}

static inline size_t storage_bytes(const entry_storage *storage) {
    size_t each = storage->count ? heap_bytes(storage->segments[0]) : 0;
    return heap_bytes(storage->segments) + storage->count * each;
}
