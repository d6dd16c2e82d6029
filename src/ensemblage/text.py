"""Counts, lists and file names as they stand in a sentence."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

_MOST_NAMED = 8  # Longer lists in a sentence end in a count.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_space(unit: str) -> str:
    """Return a unit as it follows a number."""
    return unit if unit in ("", "°") else f" {unit}"


def short_paths(sentences: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Call each file by its name alone, unless another has that name too."""
    names = {path: PurePath(path).name for path in paths}
    counts = Counter(names.values())
    sentences = list(sentences)
    for path in sorted(names, key=len, reverse=True):
        if counts[names[path]] == 1:
            sentences = [sentence.replace(path, names[path]) for sentence in sentences]
    return sentences


def listed(words: Iterable[str]) -> str:
    """Join words for a sentence, cutting a long list short."""
    words = list(words)
    rest = f" and {len(words) - _MOST_NAMED} more" if len(words) > _MOST_NAMED else ""
    return ", ".join(words[:_MOST_NAMED]) + rest
