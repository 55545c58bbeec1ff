/* Solving the map by peeling. A cell that only one key uses can be set last, to whatever makes that
 * key's XOR come out right. So take that key out, which may leave other cells with one key, and go
 * on until none is left. Then put the keys back in reverse, each setting its own cell.
 *
 * While peeling, a cell holds the XOR of the hashes, and of the values, of the keys that use it.
 * When one key is left, that is the key itself: the map's own arrays are all the workspace. */
#include "formats/fuse.h"

#include <math.h>

#define LONGEST_SEGMENT (1u << 18)
#define PROGRESS_EVERY (1u << 16)

/* The paper's sizes for three cells a key: small maps need more slack to be solvable. */
static fuse_shape shape_for(uint32_t keys, int attempt) {
    double size = keys < 2 ? 2 : keys;
    uint32_t length = 1u << (int)(log(size) / log(3.33) + 2.25);
    if (length > LONGEST_SEGMENT) length = LONGEST_SEGMENT;
    double cells = size * fmax(1.125, 0.875 + 0.25 * log(1e6) / log(size));
    /* A few sizes are rarely solvable, so every second failure adds a segment. */
    uint32_t segments = (uint32_t)ceil(cells / length) + (uint32_t)attempt / 2;
    return (fuse_shape){.seed = 0x9E3779B97F4A7C15 * (uint64_t)(attempt + 1),
                        .segment_length = length,
                        .start_segments = segments > 3 ? segments - 2 : 1};
}

uint64_t fuse_builder_bytes(uint32_t keys) {
    return fuse_cell_count(shape_for(keys, 0)) * (2 * sizeof(uint64_t) + sizeof(uint8_t)) +
           (uint64_t)keys * sizeof(uint32_t);
}

void fuse_builder_free(fuse_builder *builder) {
    free(builder->values);
    free(builder->checks);
    free(builder->degrees);
    free(builder->peeled);
    *builder = (fuse_builder){0};
}

wb_status fuse_begin(fuse_builder *builder, uint32_t keys, int attempt) {
    fuse_builder_free(builder);
    builder->shape = shape_for(keys, attempt);
    builder->keys = keys;
    size_t cells = fuse_cell_count(builder->shape);
    builder->values = wb_calloc(cells, sizeof(uint64_t));
    builder->checks = wb_calloc(cells, sizeof(uint64_t));
    builder->degrees = wb_calloc(cells, sizeof(uint8_t));
    builder->peeled = wb_malloc(((size_t)keys + 1) * sizeof(uint32_t));
    bool allocated = builder->values && builder->checks && builder->degrees && builder->peeled;
    return allocated ? WB_OK : WB_NO_MEMORY;
}

void fuse_add(fuse_builder *builder, uint64_t key, uint64_t value) {
    uint64_t hash = fuse_hash(builder->shape, key);
    fuse_cells cells = fuse_cells_of(builder->shape, hash);
    for (int i = 0; i < 3; i++) {
        builder->checks[cells.at[i]] ^= hash;
        builder->values[cells.at[i]] ^= value;
        builder->crowded |= ++builder->degrees[cells.at[i]] == 0;
    }
}

/* Takes the only key of `own` out of its two other cells. It stays in `own` until put back. */
static void take_out(fuse_builder *builder, uint32_t own) {
    fuse_cells cells = fuse_cells_of(builder->shape, builder->checks[own]);
    for (int i = 0; i < 3; i++) {
        builder->degrees[cells.at[i]]--;
        if (cells.at[i] == own) continue;
        builder->checks[cells.at[i]] ^= builder->checks[own];
        builder->values[cells.at[i]] ^= builder->values[own];
    }
}

static void put_back(fuse_builder *builder, uint32_t own) {
    uint64_t hash = builder->checks[own];
    fuse_cells cells = fuse_cells_of(builder->shape, hash);
    builder->checks[own] = fuse_check(hash);
    /* The own cell holds what is wanted; XORing in the two others makes all three give that. */
    builder->checks[own] = fuse_xor(builder->checks, cells);
    builder->values[own] = fuse_xor(builder->values, cells);
}

wb_status fuse_solve(fuse_builder *builder, bool *solved, wb_job *job) {
    *solved = false;
    if (builder->crowded) return WB_OK;
    uint64_t cell_count = fuse_cell_count(builder->shape), steps = 2 * (uint64_t)builder->keys;
    uint32_t taken = 0, followed = 0;
    for (uint32_t start = 0; start < cell_count; start++) {
        if (builder->degrees[start] != 1) continue;
        take_out(builder, builder->peeled[taken++] = start);
        for (; followed < taken; followed++) {
            if (followed % PROGRESS_EVERY == 0) TRY(wb_progress(job, followed, steps));
            uint64_t hash = builder->checks[builder->peeled[followed]];
            fuse_cells cells = fuse_cells_of(builder->shape, hash);
            for (int i = 0; i < 3; i++) {
                if (builder->degrees[cells.at[i]] != 1) continue;
                take_out(builder, builder->peeled[taken++] = cells.at[i]);
            }
        }
    }
    if (taken < builder->keys) return WB_OK;
    while (taken > 0) {
        if (taken % PROGRESS_EVERY == 0) TRY(wb_progress(job, steps - taken, steps));
        put_back(builder, builder->peeled[--taken]);
    }
    *solved = true;
    return WB_OK;
}
