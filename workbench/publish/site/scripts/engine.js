// The C library in a browser: the functions of native/api/, with the layouts of native/web/web.c.
import { systemCalls } from "./wasi.js";

const FORMATS = ["llama", "constmap", "native"];
const CACHES = ["context", "dynamic", "static"];
const [JOB_BYTES, JOB_ERROR, TRACE_ROW_BYTES, NO_MEMORY] = [536, 24, 56, 1];
const OUT_OF_MEMORY = "This browser ran out of memory. Try a smaller text.";

const limitWords = (limits) => Int32Array.from(CACHES.flatMap((cache) => limits[cache].flat()));

export async function loadEngine(base64) {
  const bytes = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
  let exports;
  const imports = { wasi_snapshot_preview1: systemCalls(new Map(), () => exports.memory.buffer) };
  exports = (await WebAssembly.instantiate(bytes, imports)).instance.exports;
  exports._initialize();
  return new Engine(exports);
}

class Engine {
  constructor(c) {
    this.c = c;
  }

  textAt(address) {
    const rest = new Uint8Array(this.c.memory.buffer, address);
    return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
  }

  /** Adds the job. Strings and typed arrays are passed by address, and the arrays copied back. */
  call(name, ...given) {
    const job = new Uint8Array(JOB_BYTES);
    const blocks = [];
    const copied = (value) => {
      const array = typeof value === "string" ? new TextEncoder().encode(`${value}\0`) : value;
      if (!ArrayBuffer.isView(array)) return value ?? 0;
      const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
      const address = this.c.malloc(bytes.length + 1) >>> 0;
      if (!address) throw new Error(OUT_OF_MEMORY);
      new Uint8Array(this.c.memory.buffer).set(bytes, address);
      blocks.push([bytes, address]);
      return address;
    };
    const status = this.c[name](...[...given, job].map(copied));
    for (const [bytes, address] of blocks) {
      bytes.set(new Uint8Array(this.c.memory.buffer, address, bytes.length));
      this.c.free(address);
    }
    const cause = job.subarray(JOB_ERROR, job.indexOf(0, JOB_ERROR));
    if (status) throw new Error(status === NO_MEMORY ? OUT_OF_MEMORY : new TextDecoder().decode(cause));
  }

  /** Counts the 2-grams of `ids`, and lends the tally to `use`. */
  withTally(ids, use) {
    const tally = new Uint32Array(1);
    // Enough that nothing spills to a file.
    this.call("wb_tally_new", 2, BigInt(2 ** 23 + 64 * ids.length), 1, "/", tally);
    try {
      this.call("wb_tally_add_tokens", tally[0], ids, ids.length);
      return use(tally[0]);
    } finally {
      this.c.wb_tally_free(tally[0]);
    }
  }

  /** Writes the static cache that stages open from now on, in each of `formats`. */
  buildStatic(ids, formats = FORMATS) {
    this.withTally(ids, (tally) => {
      for (const format of formats) {
        this.call("wb_records_write", null, tally, `/${format}`, FORMATS.indexOf(format), new Uint8Array(32));
      }
    });
  }

  /** Columns with a row for each 2-gram: its `first` and `second` token, and how many `followers`. */
  ngrams(ids) {
    return this.withTally(ids, (tally) => {
      const summary = new BigUint64Array(16);
      this.call("wb_records_describe", null, tally, summary);
      const rows = Number(summary[1]);
      const [first, second, followers] = [0, 1, 2].map(() => new Int32Array(rows));
      this.call("wb_records_table", null, tally, rows, first, second, followers, new BigInt64Array(rows));
      return { first, second, followers };
    });
  }

  formatOf(stage) {
    const name = this.c.malloc(stage.length + 1) >>> 0;
    new Uint8Array(this.c.memory.buffer).set(new TextEncoder().encode(`${stage}\0`), name);
    const format = this.textAt(this.c.wb_stage_format(name));
    this.c.free(name);
    return format;
  }

  /** Opens a stage, and lends it to `use`. */
  withDrafter(stage, { limits, static: withStatic, dynamic }, use) {
    const opened = new Uint32Array(1);
    const format = this.formatOf(stage);
    this.call("wb_stage_open", stage, limitWords(limits), withStatic ? `/${format}` : null, format, opened);
    try {
      if (dynamic) this.call("wb_stage_load_dynamic", opened[0], "/dynamic");
      return use(opened[0]);
    } finally {
      this.c.wb_drafter_free(opened[0]);
    }
  }

  buildDynamic(ids, limits) {
    this.withDrafter("tuned", { limits }, (drafter) => {
      this.append(drafter, ids);
      this.call("wb_drafter_merge", drafter);
      this.call("wb_stage_save_dynamic", drafter, "/dynamic", new BigUint64Array(1));
    });
  }

  append(drafter, ids) {
    this.call("wb_drafter_append", drafter, ids, ids.length);
  }

  draft(drafter, most) {
    const [draft, length] = [new Int32Array(most), new Int32Array(1)];
    this.call("wb_drafter_draft", drafter, draft, most, length);
    return [...draft.subarray(0, length[0])];
  }

  /** Plays `ids` as if a model were writing them, after a prompt of the first `from`. */
  passes(ids, from, settings) {
    return this.withDrafter("precheck", settings, (drafter) => {
      const passes = [];
      this.append(drafter, ids.subarray(0, from));
      for (let start = from; start < ids.length; ) {
        const draft = this.draft(drafter, settings.length);
        const accepted = [...draft, null].findIndex((token, at) => token !== ids[start + at]);
        passes.push({ start, draft, accepted });
        this.append(drafter, ids.subarray(start, start + accepted + 1));
        start += accepted + 1;
      }
      return passes;
    });
  }

  replay(drafter, ids, ctx, most) {
    const totals = new BigUint64Array(6);
    this.call("wb_replay", drafter, ids, ids.length, ctx, most, totals);
    const [tokens, steps, drafted, accepted, draftNs, mergeNs] = Array.from(totals, Number);
    return { tokens, steps, drafted, accepted, draft_ms: draftNs / 1e6, merge_ms: mergeNs / 1e6 };
  }

  /** The rows of the trace for the guess at `position`, on a drafter of the stage "traced". */
  trace(drafter, limits, history, most, position) {
    const count = Uint32Array.of(1024);
    let words = new Int32Array();
    while (count[0] * TRACE_ROW_BYTES > words.byteLength) {
      const room = count[0];
      words = new Int32Array((room * TRACE_ROW_BYTES) / 4);
      this.call("wb_trace", drafter, limitWords(limits), history, history.length, most, words, room, count);
    }
    const rows = [];
    for (let row = 0; row < count[0]; row++) {
      const [at, cache, n, token, seen, , , , , , best, often, share] = new Int32Array(words.buffer, row * TRACE_ROW_BYTES, 13);
      if (at !== position) continue;
      const [weight, total] = Array.from(new BigUint64Array(words.buffer, row * TRACE_ROW_BYTES + 24, 2), Number);
      const flags = { is_best: best > 0, enough_total: often > 0, enough_share: share > 0 };
      rows.push({ cache: CACHES[cache], n, token: token < 0 ? null : token, count: seen, weight, total, ...flags });
    }
    return rows;
  }
}
