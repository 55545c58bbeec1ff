/* Finds a stage by name, and moves its caches to and from files. */
#include <string.h>

#include "formats/llama.h"
#include "stage.h"

// clang-format off
#define ALL_STAGES(X)                                                                   \
    X(baseline) X(nocopy) X(outermap) X(innervector) X(constmap) X(precheck) X(tuned)  \
    X(outermap_doubling) X(innervector_textbook) X(traced)                             \
    X(tuned_trie) X(tuned_summary) X(tuned_filter) X(tuned_answers) X(tuned_weights)
// clang-format on

#define DECLARE(name) extern const wb_stage stage_##name;
#define ADDRESS(name) &stage_##name,
ALL_STAGES(DECLARE)
static const wb_stage *const stages[] = {ALL_STAGES(ADDRESS)};

static const wb_stage *stage_named(const char *name) {
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
        if (strcmp(stages[i]->name, name) == 0) return stages[i];
    return NULL;
}

static const wb_stage *stage_of(const wb_drafter *drafter) {
    return (const wb_stage *)drafter->ops;
}

const char *wb_stage_format(const char *name) {
    const wb_stage *stage = stage_named(name);
    return stage ? stage->static_format : NULL;
}

static wb_status load_static(wb_drafter *drafter, const char *path, const char *format,
                             wb_job *job) {
    const wb_stage *stage = stage_of(drafter);
    if (strcmp(format, stage->static_format) == 0) return stage->load_static(drafter, path, job);
    if (strcmp(format, "constmap") == 0 && stage->load_constmap)
        return stage->load_constmap(drafter, path, job);
    return wb_fail(job, WB_BAD_INPUT, "%s: the stage %s cannot draft from a %s cache", path,
                   stage->name, format);
}

wb_status wb_stage_open(const char *name, const wb_limits *limits, const char *static_path,
                        const char *format, wb_drafter **opened, wb_job *job) {
    const wb_stage *stage = stage_named(name);
    if (!stage) return wb_fail(job, WB_BAD_INPUT, "there is no stage \"%s\"", name);
    wb_drafter *drafter = stage->create(limits);
    if (!drafter) return WB_NO_MEMORY;
    drafter->ops = &stage->ops;
    wb_status status = static_path ? load_static(drafter, static_path, format, job) : WB_OK;
    if (status == WB_OK)
        *opened = drafter;
    else
        wb_drafter_free(drafter);
    return status;
}

wb_status wb_stage_load_dynamic(wb_drafter *drafter, const char *path, wb_job *job) {
    TRY(wb_check_usable(drafter, job));
    wb_status status = llama_each_record(path, stage_of(drafter)->add_dynamic, drafter, job);
    drafter->broken = status != WB_OK;
    return status;
}

typedef struct {
    llama_writer writer;
    uint64_t saturated;
} saving;

static wb_status save_record(void *user, const wb_record *record) {
    saving *self = user;
    for (uint32_t i = 0; i < record->length; i++)
        self->saturated += record->pairs[i].count == WB_MAX_COUNT;
    return llama_writer_add(&self->writer, record);
}

wb_status wb_stage_save_dynamic(wb_drafter *drafter, const char *path, uint64_t *saturated,
                                wb_job *job) {
    TRY(wb_check_usable(drafter, job));
    saving self = {.saturated = 0};
    TRY(llama_writer_open(&self.writer, path, job));
    wb_status status = stage_of(drafter)->each_dynamic(drafter, save_record, &self, job);
    *saturated = self.saturated;
    if (status == WB_OK) return llama_writer_finish(&self.writer);
    llama_writer_abandon(&self.writer);
    return status;
}

size_t wb_stage_static_bytes(const wb_drafter *drafter) {
    return stage_of(drafter)->static_bytes(drafter);
}
