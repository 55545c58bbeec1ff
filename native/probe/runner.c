/* Replays a text through one stage, or through two in step to find where their drafts differ.
 *
 *     runner FOLDER TOKENS CTX DRAFT SECONDS MEGABYTES STAGE STATIC [REFERENCE ITS_STATIC]
 *
 * The answer goes to FOLDER/answer.json, and whatever a stage prints to FOLDER/printed.txt. */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "probe/program.h"

#ifdef WITH_YOURS
#define YOURS(X) X(yours)
#else
#define YOURS(X)
#endif
#define STAGES(X) \
    X(baseline) X(nocopy) X(outermap) X(innervector) X(constmap) X(precheck) X(tuned) YOURS(X)
#define DECLARE(name) extern const wb_stage stage_##name;
#define ADDRESS(name) &stage_##name,
STAGES(DECLARE)

enum { MOST_PRINTED_BYTES = 1 << 20 };
static FILE *answer;

static wb_drafter *open_named(const char *name, const char *static_path) {
    static const wb_stage *const stages[] = {STAGES(ADDRESS)};
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
        if (strcmp(stages[i]->name, name) == 0) return open_drafter(stages[i], static_path);
    fprintf(stderr, "there is no stage %s\n", name);
    exit(1);
}

/* Two drafters that the replay takes for one. */
typedef struct {
    wb_drafter base;
    wb_drafter *tried, *reference;
    size_t position, steps;
} pair;

static void write_draft(const char *name, const int32_t *draft, int length) {
    fprintf(answer, ", \"%s\": [", name);
    for (int i = 0; i < length; i++) fprintf(answer, "%s%" PRId32, i ? ", " : "", draft[i]);
    fputs("]", answer);
}

static int pair_draft(wb_drafter *base, int32_t *draft, int most) {
    pair *self = (pair *)base;
    int32_t other[WB_MAX_DRAFT];
    int length = self->reference->ops->draft(self->reference, draft, most);
    int other_length = self->tried->ops->draft(self->tried, other, most);
    if (length < 0 || other_length < 0) return -1;
    self->steps++;
    if (length == other_length && !memcmp(draft, other, length * sizeof *draft)) return length;
    fprintf(answer, "{\"step\": %zu, \"position\": %zu", self->steps, self->position);
    write_draft("expected", draft, length);
    write_draft("got", other, other_length);
    fputs("}\n", answer);
    exit(0);
}

static wb_status pair_append(wb_drafter *base, const int32_t *tokens, size_t count) {
    pair *self = (pair *)base;
    self->position += count;
    TRY(self->reference->ops->append(self->reference, tokens, count));
    return self->tried->ops->append(self->tried, tokens, count);
}

static wb_status pair_merge(wb_drafter *base, wb_job *job) {
    pair *self = (pair *)base;
    TRY(self->reference->ops->merge(self->reference, job));
    return self->tried->ops->merge(self->tried, job);
}

#ifdef TALLY
/* The published time leaves out loading and merging, so the counts do too. */
static wb_drafter_ops counted_ops;
static wb_status (*stage_merge)(wb_drafter *, wb_job *);

static wb_status uncounted_merge(wb_drafter *drafter, wb_job *job) {
    work_done before = work;
    wb_status status = stage_merge(drafter, job);
    work = before;
    return status;
}

static void begin_counting(wb_drafter *drafter) {
    counted_ops = *drafter->ops;
    stage_merge = counted_ops.merge;
    counted_ops.merge = uncounted_merge;
    drafter->ops = &counted_ops;
    work = (work_done){0};
}
#endif

#define WRITE_FIELD(record, name) fprintf(answer, ", \"" #name "\": %" PRIu64, (record).name)

static void write_totals(wb_replay_totals totals) {
    fprintf(answer, "{\"tokens\": %" PRIu64, totals.tokens);
    WRITE_FIELD(totals, steps);
    WRITE_FIELD(totals, drafted);
    WRITE_FIELD(totals, accepted);
#ifdef TALLY
    WRITE_FIELD(work, allocations);
    WRITE_FIELD(work, bytes_copied);
    WRITE_FIELD(work, probes);
    WRITE_FIELD(work, candidates);
#else
    WRITE_FIELD(totals, draft_ns);
    WRITE_FIELD(totals, merge_ns);
#endif
    fputs("}\n", answer);
}

static void write_into(const char *folder) {
    if (chdir(folder) || !(answer = fopen("answer.json", "w")) ||
        !freopen("printed.txt", "w", stdout) || dup2(fileno(stdout), STDERR_FILENO) < 0) {
        perror(folder);
        exit(1);
    }
    /* So that what was printed just before a crash is not lost. */
    setvbuf(stdout, NULL, _IONBF, 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MOST_PRINTED_BYTES, MOST_PRINTED_BYTES});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

int main(int argc, char **argv) {
    if (argc != 9 && argc != 11) return fputs("runner.c says how to call this\n", stderr), 2;
    write_into(argv[1]);
    start_watchdog(atof(argv[5]), atof(argv[6]));
    size_t count;
    int32_t *tokens = read_tokens(argv[2], &count);
    wb_drafter *drafter = open_named(argv[7], argv[8]);

    static const wb_drafter_ops pair_ops = {
        .append = pair_append, .draft = pair_draft, .merge = pair_merge};
    pair both = {.base.ops = &pair_ops, .tried = drafter};
    if (argc == 11) both.reference = open_named(argv[9], argv[10]);
#ifdef TALLY
    begin_counting(drafter);
#endif
    wb_job job = {0};
    wb_replay_totals totals;
    wb_drafter *played = both.reference ? &both.base : drafter;
    must(wb_replay(played, tokens, count, (size_t)atol(argv[3]), atoi(argv[4]), &totals, &job),
         &job);
    wb_drafter_free(drafter);
    wb_drafter_free(both.reference);
    free(tokens);
    write_totals(totals);
    return fclose(answer) != 0;
}
