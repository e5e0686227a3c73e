"""BM25 search whose cost does not grow with how common the words are."""

import re
import unicodedata

from nooa.memory.store import FINDABLE, Store

_MAX_TERMS = 32
_SCORED_ROWS = 2_000
_STOP_WORDS = re.compile(
    "a|about|an|and|are|as|at|be|been|but|by|can|did|do|does|for|from|had|has|have|he|her|his|how|i|if|in|into|is|it"
    "|its|me|my|of|on|or|our|s|she|so|that|the|their|them|there|these|they|this|to|was|we|were|what|when|where|which"
    "|who|whom|whose|why|will|with|would|you|your"
)


def terms(text: str) -> list[str]:
    """The distinct words that carry meaning; all of them, if none does."""
    words = list(dict.fromkeys(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower())))
    return [word for word in words if not _STOP_WORDS.fullmatch(word)] or words


def search(store: Store, query: str, owner: str, limit: int) -> dict[int, float]:
    """BM25 scores of the best records.

    Scoring every record that has a common word takes too long. So the rarest words pick the records, as many
    words as fit in a fixed number of rows, and the common words only add to the scores of those.
    """
    # Quoted, so that nothing in a query is FTS5 syntax.
    counts = {f'"{term}"': _count(store, f'"{term}"') for term in terms(query)[:_MAX_TERMS]}
    present = sorted(filter(counts.get, counts), key=counts.__getitem__)
    rows, rare = 0, []
    for term in present:
        if (rows := rows + counts[term]) <= _SCORED_ROWS:
            rare.append(term)
    common = present[len(rare) :]
    matches = [" OR ".join(rare)] if rare else []
    if common:
        matches.append(f"({matches[0]}) AND ({' OR '.join(common)})" if rare else " AND ".join(common))
    scores: dict[int, float] = {}
    for match in matches:
        scores |= _best(store, match, owner, limit)
    if common and len(scores) < limit:
        scores = _best(store, " OR ".join(common), owner, limit) | scores
    return dict(sorted(scores.items(), key=lambda item: -item[1])[:limit])


def _count(store: Store, term: str) -> int:
    sql = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
    return int(store.query(sql, term, _SCORED_ROWS + 1)[0][0])


def _best(store: Store, match: str, owner: str, limit: int) -> dict[int, float]:
    """Of too many matches, the newest are scored."""
    rows = store.query(
        "SELECT * FROM ("
        " SELECT m.id, -bm25(words, 2, 2, 1) AS score FROM words CROSS JOIN memories m ON m.id = words.rowid"
        f" WHERE words MATCH :match AND {FINDABLE} ORDER BY words.rowid DESC LIMIT {_SCORED_ROWS}"
        ") ORDER BY score DESC, id DESC LIMIT :limit",
        match=match,
        owner=owner,
        limit=limit,
    )
    return dict(rows)
