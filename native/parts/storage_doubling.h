/* Entries stored densely in one array that doubles, as in C++'s std::vector.
 *
 * The price: while the entries move, the old array and the new one are both in memory. */
#pragma once

typedef struct {
    map_entry *entries;
    size_t capacity;
} entry_storage;

static inline map_entry *storage_at(const entry_storage *storage, size_t index) {
    return &storage->entries[index];
}

/* Makes room for one entry after the `size` that are there. */
static inline bool storage_extend(entry_storage *storage, size_t size) {
    if (size < storage->capacity) return true;
    size_t capacity = size ? 2 * size : 16;
    map_entry *entries = heap_new(capacity * sizeof *entries);
    if (!entries) return false;
    for (size_t i = 0; i < size; i++) {
        entries[i].key = storage->entries[i].key;
        followers_move(&entries[i].list, &storage->entries[i].list);
    }
    TALLY(bytes_copied, size * sizeof *entries);
    free(storage->entries);
    *storage = (entry_storage){entries, capacity};
    return true;
}

static inline void storage_free(entry_storage *storage) { free(storage->entries); }

static inline size_t storage_bytes(const entry_storage *storage) {
    return heap_bytes(storage->entries);
}
