"""Attention over the paged cache on a CPU, reading each page in place and reducing the weights as they are made.

Queries go four at a time wherever four read the same page. Neighbouring rows mostly share their first pages, being
chains of one question or tokens of one text. A row's other pages are shared by the heads of a group.
"""

import math
from typing import Any

import numpy as np
from numba import njit, prange

from riemanninfer.engine.kernels.simd import LANES, exp, fma, largest, load, maximum, prefetch, splat, store, total

_TILE = 4
_HIDDEN = np.float32(-1e30)
_ONES_THEN_ZEROS = np.repeat(np.array([1, 0], np.float32), LANES)
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "nogil": True}
# Without Numba's runtime, a slice costs no atomic reference count.
_inner = njit(_nrt=False, **_OPTIONS)
_inlined = njit(_nrt=False, forceinline=True, **_OPTIONS)


@_inlined
def _load4(array: Any, offsets: Any, at: int) -> Any:
    a, b, c, d = offsets
    return load(array, at + a), load(array, at + b), load(array, at + c), load(array, at + d)


@_inlined
def _store4(array: Any, offsets: Any, at: int, vectors: Any) -> None:
    store(array, at + offsets[0], vectors[0])
    store(array, at + offsets[1], vectors[1])
    store(array, at + offsets[2], vectors[2])
    store(array, at + offsets[3], vectors[3])


@_inlined
def _store_tile(array: Any, offsets: Any, query: int, others: Any, tile: Any) -> None:
    width = array.shape[1]
    _store4(array, offsets, query * width, tile[0])
    if others is not None:
        _store4(array, offsets, others[0] * width, tile[1])
        _store4(array, offsets, others[1] * width, tile[2])
        _store4(array, offsets, others[2] * width, tile[3])


@_inlined
def _fma4(scalar: float, x: Any, y: Any) -> Any:
    factor = splat(scalar)
    return fma(factor, x[0], y[0]), fma(factor, x[1], y[1]), fma(factor, x[2], y[2]), fma(factor, x[3], y[3])


@_inner
def _score(query: int, others: Any, queries: Any, cache: Any, blocks: Any, first: int, end: int, scores: Any) -> None:
    """Dot products with the keys in pages first to end, for one query and perhaps three `others`. Prefetches values."""
    keys, values = cache
    for page in range(first, end, 4):
        p1, p2, p3 = min(page + 1, end - 1), min(page + 2, end - 1), min(page + 3, end - 1)
        pages = blocks[page], blocks[p1], blocks[p2], blocks[p3]
        a = b = c = d = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
        for feature in range(queries.shape[1]):
            key = _load4(keys, pages, feature * LANES)
            a = _fma4(queries[query, feature], key, a)
            if others is not None:
                b = _fma4(queries[others[0], feature], key, b)
                c = _fma4(queries[others[1], feature], key, c)
                d = _fma4(queries[others[2], feature], key, d)
            prefetch(values, (pages[0] if feature % 2 else pages[1]) + feature * LANES)
            prefetch(values, (pages[2] if feature % 2 else pages[3]) + feature * LANES)
        _store_tile(scores, (page * LANES, p1 * LANES, p2 * LANES, p3 * LANES), query, others, (a, b, c, d))


@_inner
def _mix(query: int, others: Any, weights: Any, cache: Any, blocks: Any, first: int, end: int, sums: Any) -> None:
    """Adds the weighted values in pages first to end to `sums`, as `_score` does. Prefetches the next head's keys."""
    keys, values = cache
    width = sums.shape[1]
    for start in range(0, width, 4 * LANES):
        # Past the last feature, the spare accumulators repeat the final vector.
        last = width - LANES
        parts = start, min(start + LANES, last), min(start + 2 * LANES, last), min(start + 3 * LANES, last)
        a = b = c = d = _load4(sums, parts, query * width)
        if others is not None:
            b = _load4(sums, parts, others[0] * width)
            c = _load4(sums, parts, others[1] * width)
            d = _load4(sums, parts, others[2] * width)
        for page in range(first, end):
            for slot in range(LANES):
                at = blocks[page] + slot * width
                token = np.uint64(page * LANES + slot)
                value = _load4(values, parts, at)
                a = _fma4(weights[query, token], value, a)
                if others is not None:
                    b = _fma4(weights[others[0], token], value, b)
                    c = _fma4(weights[others[1], token], value, c)
                    d = _fma4(weights[others[2], token], value, d)
                prefetch(keys, at + LANES * width + parts[0])
                prefetch(keys, at + LANES * width + parts[2])
        _store_tile(sums, parts, query, others, (a, b, c, d))


@_inlined
def _over_pages(product: Any, factors: Any, cache: Any, blocks: Any, spans: Any, shared: int, results: Any) -> None:
    """`_score` or `_mix` for every query of a tile. Pages go in order, so a row does not depend on its neighbours."""
    group = len(factors) // _TILE
    for head in range(group if shared else 0):
        others = np.uint64(head + group), np.uint64(head + 2 * group), np.uint64(head + 3 * group)
        product(np.uint64(head), others, factors, cache, blocks[0], 0, shared, results)
    for row in range(len(spans)):
        first = max(shared, spans[row, 0] // LANES)
        end = (spans[row, 1] - 1) // LANES + 1
        last = (row + 1) * group - 1
        for query in range(row * group, last + 1, _TILE):
            if query == last:
                product(np.uint64(query), None, factors, cache, blocks[row], first, end, results)
            else:
                others = np.uint64(query + 1), np.uint64(min(query + 2, last)), np.uint64(min(query + 3, last))
                product(np.uint64(query), others, factors, cache, blocks[row], first, end, results)


@_inner
def _exponentiate(scores: Any, begin: int, end: int, softcap: float) -> tuple[float, float]:
    """Turns scores into unnormalised weights in place. Returns their sum, and the entropy of the distribution."""
    if softcap:
        for at in range(begin, end):
            scores[at] = softcap * math.tanh(scores[at] / softcap)
    first = begin - begin % LANES
    scores[first:begin] = _HIDDEN
    store(scores, end, splat(_HIDDEN))
    peak = splat(_HIDDEN)
    for at in range(first, end, LANES):
        peak = maximum(load(scores, at), peak)
    peak = splat(largest(peak))
    mass = moment = splat(0.0)
    for at in range(first, end, LANES):
        shifted = maximum(splat(-60.0), load(scores, at) - peak)
        weight = exp(shifted)
        mass = mass + weight
        moment = fma(weight, shifted, moment)
        store(scores, at, weight)
    store(scores, end, splat(0.0))
    return total(mass), math.log(total(mass)) - total(moment) / total(mass)


@_inlined
def _sum(values: Any, begin: int, end: int) -> np.float32:
    if begin >= end:
        return np.float32(0)
    rest = (end - begin) % LANES
    result = load(values, end - rest) * load(_ONES_THEN_ZEROS, LANES - rest)
    for at in range(begin, end - rest, LANES):
        result = result + load(values, at)
    return total(result)


@_inner
def _shared_pages(tables: Any, rows: Any, spans: Any) -> int:
    """How many first pages every row of a full tile attends to."""
    if len(rows) < _TILE:
        return 0
    shared = tables.shape[1]
    for row in range(_TILE):
        if spans[row, 0]:
            return 0
        page = 0
        while page < shared and page * LANES < spans[row, 1] and tables[rows[row, 0], page] == tables[rows[0, 0], page]:
            page += 1
        shared = page
    return shared


@_inner
def _attend_tile(
    key_head: int, query: Any, cache: Any, tables: Any, rows: Any, spans: Any, edges: Any, head_weights: Any,
    scale: float, softcap: float, scratch: Any, output: Any, statistics: Any, lags: Any,
) -> None:  # fmt: skip
    """Some rows, for the heads that read one head of keys."""
    queries, sums, masses, scores, blocks = scratch
    count, heads, width = query.shape
    group = len(queries) // _TILE
    shared = _shared_pages(tables, rows, spans)
    for row in range(count):
        for page in range(rows[row, 1] // LANES + 1):
            blocks[row, page] = (tables[rows[row, 0], page] * (heads // group) + key_head) * width * LANES
        for member in range(group):
            source = query[row, key_head * group + member]
            for at in range(0, width, LANES):
                store(queries[row * group + member], at, load(source, at) * splat(scale))
                store(sums[row * group + member], at, splat(0.0))

    _over_pages(_score, queries, cache, blocks, spans, shared, scores)
    for number in range(count * group):
        row = number // group
        head = key_head * group + number % group
        begin = spans[row, 0]
        end = spans[row, 1]
        weights = scores[number]
        mass, entropy = _exponentiate(weights, begin, end, softcap)
        masses[number] = mass
        if len(statistics):
            statistics[row, head] = entropy / math.log(max(end - begin, 2))
            statistics[row, heads + head] = weights[0] / mass if begin == 0 else 0
            statistics[row, 2 * heads + head] = _sum(weights, max(begin, 1), min(end, rows[row, 2])) / mass
            share = head_weights[head] / mass
            for lag in range(edges.shape[1]):
                lags[row, key_head, lag] += share * _sum(weights, max(begin, edges[row, lag]), end)
                end = min(end, edges[row, lag])

    _over_pages(_mix, scores, cache, blocks, spans, shared, sums)
    for number in range(count * group):
        target = output[number // group, key_head * group + number % group]
        for at in range(0, width, LANES):
            store(target, at, load(sums[number], at) * splat(1 / masses[number]))


@njit
def _scratch(group: int, width: int, pages: int) -> Any:
    count = _TILE * group
    features = np.empty((2, count, width), np.float32)
    scores = np.empty((count, (pages + 1) * LANES), np.float32)
    return features[0], features[1], np.empty(count), scores, np.empty((_TILE, pages), np.int64)


@njit
def _spans(rows: Any, window: int) -> Any:
    """[rows, 2]: the first position that each attends to, and the one after its last."""
    spans = np.empty((len(rows), 2), np.int64)
    for row in range(len(rows)):
        spans[row, 1] = end = rows[row, 1] + 1
        spans[row, 0] = max(0, end - window) if window else 0
    return spans


@njit
def _bounds(spans: Any, key_heads: int, threads: int) -> Any:
    """Where each thread's share begins among all tiles' key heads, so that each reads as many keys."""
    work = np.zeros(-(-len(spans) // _TILE) * key_heads + 1)
    for unit in range(len(work) - 1):
        work[unit + 1] = work[unit]
        for span in spans[unit // key_heads * _TILE :][:_TILE]:
            work[unit + 1] += span[1] - span[0]
    return np.searchsorted(work, np.arange(threads + 1) * work[-1] / threads)


@njit
def _add_lags(lags: Any, statistics: Any) -> None:
    """Always in one order, however the threads shared the heads."""
    first = statistics.shape[1] - lags.shape[2]
    for row in range(len(statistics)):
        statistics[row, first:] = 0
        for key_head in range(lags.shape[1]):
            for lag in range(lags.shape[2]):
                statistics[row, first + lag] += lags[row, key_head, lag]


@njit
def _no_lags(rows: int, key_heads: int, lags: int) -> Any:
    return np.zeros((rows, key_heads, lags), np.float32)


@njit(parallel=True, cache=True, **_OPTIONS)
def attend(
    query: Any, keys: Any, values: Any, tables: Any, rows: Any, edges: Any, head_weights: Any, scale: float,
    softcap: float, window: int, threads: int, output: Any, statistics: Any,
) -> None:  # fmt: skip
    """Fills output [rows, heads, width] and statistics, for rows [rows, 3] of slot, position and prompt length.

    A soft cap or window of zero means none, and empty statistics mean that nothing is captured.
    """
    key_heads = keys.shape[1]
    spans = _spans(rows, window)
    bounds = _bounds(spans, key_heads, threads)
    lags = _no_lags(len(statistics), key_heads, edges.shape[1])
    for thread in prange(threads):
        scratch = _scratch(query.shape[1] // key_heads, query.shape[2], tables.shape[1])
        for unit in range(bounds[thread], bounds[thread + 1]):
            tile = slice(unit // key_heads * _TILE, (unit // key_heads + 1) * _TILE)
            _attend_tile(
                unit % key_heads, query[tile], (keys, values), tables, rows[tile], spans[tile], edges[tile],
                head_weights, scale, softcap, scratch, output[tile], statistics[tile], lags[tile],
            )  # fmt: skip
    _add_lags(lags, statistics)


@njit(parallel=True, cache=True, **_OPTIONS)
def store_kv(key: Any, value: Any, tables: Any, rows: Any, keys: Any, values: Any) -> None:
    """Writes key and value [rows, heads, width] to their pages."""
    for row in prange(len(rows)):
        page, slot = tables[rows[row, 0], rows[row, 1] // LANES], rows[row, 1] % LANES
        for head in range(key.shape[1]):
            for feature in range(key.shape[2]):
                keys[page, head, feature, slot] = key[row, head, feature]
            for feature in range(key.shape[2]):
                values[page, head, slot, feature] = value[row, head, feature]


@njit(cache=True)
def has_vectors_of(lanes: int) -> bool:
    """Compiles the vector primitives, which is where another version of Numba would fail."""
    values = np.zeros(LANES, np.float32)
    store(values, 0, exp(load(values, 0)))
    prefetch(values, 0)
    return total(load(values, 0)) == lanes
