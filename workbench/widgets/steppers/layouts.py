"""Turns what the instrumented build reports about one lookup into strips of a diagram."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workbench.core.formats import counted
from workbench.drafting.inspection import Facts
from workbench.widgets.steppers.diagram import COLUMNS, Cell, Strip, array, gap


def _state(at: int, path: Sequence[int], found: bool) -> str:
    return "found" if found and at == path[-1] else "read" if at in path else "plain"


@dataclass(frozen=True)
class DrawnLookup:
    """Finding the 2-gram `gram`, and then `follower` among its followers."""

    gram: tuple[int, int]
    follower: int
    spell: Callable[[int], str]

    def strips(self, stage: str, facts: Facts) -> list[Strip]:
        """In the static cache if there is one, and otherwise in the context cache."""
        cache = facts.get("static") or facts["context"]
        table, followers = cache["map"], cache.get("followers")
        strips: list[Strip] = getattr(self, f"_{table['kind']}_map")(table)
        if stage == "precheck":
            strips.insert(0, self._precheck(facts))
            if facts["context"].get("followers") and not facts["precheck"]["worth_scoring"]:
                return strips
        if followers:
            if stage == "baseline":
                strips.append(self._copy(followers))
            strips += getattr(self, f"_{followers['kind']}_followers")(followers)
        return strips

    def _words(self, tokens: Sequence[int]) -> str:
        return "\n".join(map(self.spell, tokens))

    def _pair(self, place: str, pair: Sequence[int], state: str = "plain") -> Cell:
        return Cell(f"{place} ×{pair[1]:,}".strip(), self.spell(pair[0]), state)

    def _buckets(self, part: str, title: str, note: str, chain: Facts) -> Strip:
        def cell(at: int) -> Cell:
            used = chain["buckets"][str(at)]
            state = "read" if at == chain["bucket"] else "plain" if used else "empty"
            return Cell(f"{at:,}", "●" if used else "", state)

        return array(part, title, note, chain["length"], [chain["bucket"]], cell)

    def _nodes(self, part: str, title: str, note: str, chain: Facts) -> list[Strip]:
        nodes, path = chain["nodes"], range(chain["probes"])
        if not nodes:
            return []

        def cell(at: int) -> Cell:
            node, state = nodes[at], _state(at, path, chain["found"])
            if "pair" in node:
                return self._pair("", node["pair"], state)
            return Cell(f"@…{node['address'] % 16**6:06x}", self._words(node["key"]), state)

        strip = array(part, title, note, len(nodes), path, cell)
        strip.linked = True
        return [strip]

    def _chained_map(self, table: Facts) -> list[Strip]:
        picks = f"The hash, divided by {table['length']:,}, leaves the number of a bucket."
        ending = "" if table["found"] else " The 2-gram is not there."
        walks = (
            f"Each of {table['size']:,} n-grams is a block of its own, anywhere in memory. "
            f"The lookup reads {counted(table['probes'], 'node')}.{ending}"
        )
        picks += "" if table["nodes"] else " It is empty: the 2-gram is not there."
        return [
            self._buckets("outer", "Buckets", picks, table),
            *self._nodes("outer", "Nodes on the heap", walks, table),
        ]

    def _dense_map(self, table: Facts) -> list[Strip]:
        path = range(table["home"], table["home"] + table["probes"])

        def slot(at: int) -> Cell:
            bits, entry = table["slots"][str(at)]
            state = _state(at, path, table["found"]) if entry or at in path else "empty"
            return Cell(f"{bits:08x}" if entry else "", f"#{entry:,}" if entry else "", state)

        def entry(at: int) -> Cell:
            state = "found" if at + 1 == table["entry"] else "plain"
            return Cell(f"#{at + 1:,}", self._words(table["entries"][str(at + 1)]["key"]), state)

        ending = "its hash is there" if table["found"] else "one is empty: the 2-gram is not there"
        walks = (
            f"{table['length']:,} slots of 8 bytes, side by side. The lookup reads "
            f"{counted(table['probes'], 'slot')}, until {ending}."
        )
        strips = [array("outer", "Slots", walks, max(table["length"], path.stop), path, slot)]
        if table["found"]:
            packed = (
                f"{table['size']:,} n-grams, packed {table['segment_entries']} to a block. "
                "Only the right one is read."
            )
            place = [table["entry"] - 1]
            strips.append(array("outer", "Entries", packed, table["size"], place, entry))
        return strips

    def _fuse_map(self, table: Facts) -> list[Strip]:
        def xored(name: str) -> tuple[int, list[Cell]]:
            cells = [
                Cell(f"{cell['at']:,}", sign + _hex(cell[name]), "read")
                for cell, sign in zip(table["cells"], ("", "⊕", "⊕"), strict=True)
            ]
            return functools.reduce(operator.xor, (cell[name] for cell in table["cells"])), cells

        check, checks = xored("check")
        state = "found" if table["found"] else "wasted"
        checks.append(Cell("matches" if table["found"] else "no match", f"={_hex(check)}", state))
        verdict = "it is there" if table["found"] else "here it does not, so it is absent"
        note = (
            f"No keys are stored. The hash picks 3 of {table['length']:,} cells, whose XOR must "
            f"give the hash back: {verdict}."
        )
        strips = [Strip("static", "Three checks, XORed", note, checks)]
        if table["found"]:
            value, values = xored("value")
            position, length = divmod(value, 1 << table["length_bits"])
            values.append(Cell(f"{length:,} from", f"{position:,}", "found"))
            note = (
                "The same three places in a second array. Their XOR says where the followers "
                f"lie, in one array of {table['pairs']:,} pairs."
            )
            strips.append(Strip("static", "Three values, XORed", note, values, leave=COLUMNS - 1))
        return strips

    def _rows_map(self, table: Facts) -> list[Strip]:
        if not table["may_answer"]:
            verdict = "No, so the rest is read only if weights are needed."
        else:
            verdict = "Yes: its slot has the answer." if table["answers"] else "A false alarm."
        bits = Cell("3 bits say", "maybe" if table["may_answer"] else "no", "read")
        note = f"{table['filter_bytes'] / 1e3:,.0f} kB answer: would this cache draft? {verdict}"
        strips = [Strip("tuned", "A filter", note, [bits])]
        first = self.gram[0]
        if str(first) not in table["rows"]:
            return strips

        def row(at: int) -> Cell:
            slots = table["rows"][str(at)]
            state = "read" if at == first else "plain" if slots else "empty"
            return Cell(counted(slots, "slot"), self.spell(at), state)

        note = "The first token's id is the index. Nothing is hashed."
        strips.append(array("tuned", "Rows", note, max(map(int, table["rows"])) + 1, [first], row))
        if not table["probes"]:
            return strips
        path = range(table["home"], table["home"] + table["probes"])

        def slot(at: int) -> Cell:
            token = table["slots"][str(at)]
            state = _state(at, path, table["found"]) if token >= 0 or at in path else "empty"
            return Cell(f"{at:,}", self.spell(token) if token >= 0 else "", state)

        note = (
            "Second tokens, in the order of their scrambled ids. Arithmetic says where to start. "
            f"It reads {counted(table['probes'], 'slot')}."
            + ("" if table["found"] else " It is not there.")
        )
        length = max(table["length"], path.stop)
        return [*strips, array("tuned", "The row's slots", note, length, path, slot)]

    def _trie_map(self, trie: Facts) -> list[Strip]:
        notes = [
            "The first token's id leads straight to its node. While drafting, a cursor is "
            "already standing here.",
            "One step along an edge. The node knows its total and its best follower, so the "
            "limits need no scan.",
        ]
        strips = []
        for level, node in enumerate(trie["nodes"]):
            cells = [
                Cell(f"node {node['id']:,}", self._words(self.gram[: level + 1]), "found"),
                Cell("total", f"{node['total']:,}", "read" if level else "plain"),
            ]
            if node["total"]:
                cells.append(self._pair("best", node["best"], "read" if level else "plain"))
                cells.append(self._pair("first", node["first"]))
            title = f"The {level + 1}-gram's node"
            strips.append(Strip("tuned", title, notes[level], cells, enter=0, leave=0))
        if len(strips) < 2:
            absent = "This token has not come here in the text, so the walk ends."
            strips.append(Strip("tuned", "No node", absent, [Cell("", "none", "read")], enter=0))
        return strips

    def _copy(self, chain: Facts) -> Strip:
        note = (
            f"Before reading, baseline copies them all: {chain['copy_allocations']:,} allocations "
            f"and {chain['copy_bytes']:,} bytes, freed a moment later."
        )
        room = chain["size"] if chain["size"] < COLUMNS else COLUMNS - 2
        cells = [Cell("malloc", "buckets", "wasted"), *[Cell("malloc", "node", "wasted")] * room]
        if room < chain["size"]:
            cells.append(gap(f"{chain['size'] - room:,}", "and more"))
        title = f"A copy of {counted(chain['size'], 'follower')}"
        return Strip("access", title, note, cells, enter=0, leave=0)

    def _outcome(self, followers: Facts) -> str:
        verb = "finds" if followers["found"] else "does not find"
        return f"It {verb} {self.spell(self.follower)} in {counted(followers['probes'], 'probe')}."

    def _chained_followers(self, chain: Facts) -> list[Strip]:
        note = f"A second hash table: {chain['length']:,} buckets for "
        note += f"{counted(chain['size'], 'follower')}."
        blocks = f"Again a block for each. {self._outcome(chain)}"
        note += "" if chain["nodes"] else f" {self.spell(self.follower)} is not among them."
        return [
            self._buckets("followers", "The followers' buckets", note, chain),
            *self._nodes("followers", "The followers' nodes", blocks, chain),
        ]

    def _sorted_followers(self, found: Facts) -> list[Strip]:
        size, halvings = found["size"], found["halvings"]
        probed = {base + length // 2 for base, length in halvings}
        end = min(found["at"], size - 1)

        def cell(at: int) -> Cell:
            state = "found" if found["found"] and at == end else "read" if at in probed else "plain"
            return self._pair("", found["pairs"][at], state)

        note = f"{counted(size, 'pair')} in one block, by token id, and a binary search. "
        strip = array("followers", "The followers", note + self._outcome(found), size, [end], cell)
        if size > 1:
            strip.halvings = [(base / size, length / size) for base, length in halvings]
        return [strip]

    def _scrambled_followers(self, found: Facts) -> list[Strip]:
        tokens = [token for token, _ in found["pairs"]]
        start = found["guess"] if found["probes"] else 0
        end = tokens.index(self.follower) if found["found"] else start
        path = range(start, end + 1) if start <= end else range(start, end - 1, -1)

        def cell(at: int) -> Cell:
            return self._pair(
                "" if at else "best", found["pairs"][at], _state(at, path, found["found"])
            )

        if len(tokens) == 1:
            note = "A lone follower lives in the slot itself, so there is nothing more to read."
        else:
            note = (
                f"{len(tokens):,} pairs of {found['pair_bytes']} bytes, the best first. The search "
                "guesses a place and walks. "
            ) + (self._outcome(found) if found["probes"] else "The best needs no search.")
        return [array("tuned", "The followers", note, len(tokens), path, cell)]

    def _precheck(self, facts: Facts) -> Strip:
        title, limit = "First, the precheck", facts["precheck"]
        pairs = facts["context"].get("followers", {}).get("pairs", [])
        if not pairs:
            note = "The text so far has nothing after this 2-gram, so there is nothing to skip."
            return Strip("precheck", title, note, [])
        pairs = sorted(pairs, key=lambda pair: -pair[1])
        total = sum(count for _, count in pairs)
        note = (
            f"In the text so far, its best follower has {pairs[0][1]:,} of {total:,}. That "
            f"{'meets' if limit['worth_scoring'] else 'misses'} the limit ({limit['percent']}% of "
            f"at least {limit['min_total']}), so scoring its {counted(len(pairs), 'follower')} "
            + ("goes ahead." if limit["worth_scoring"] else "is skipped: no search for any.")
        )
        cells = [self._pair("", pair, "read") for pair in pairs[:COLUMNS]]
        return Strip("precheck", title, note, cells, more_after=len(pairs) > COLUMNS)


def _hex(word: int) -> str:
    return f"…{word % 16**4:04x}"
