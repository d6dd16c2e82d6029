"""XPLOR's tokens and its language of atom selections, reduced to unions of atom patterns."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby

from ensemblage.formats.nmr.fields import RESIDUE_CODE
from ensemblage.formats.nmr.records import AtomPattern, Selection
from ensemblage.molecule.names import has_wildcard, xplor_pattern

# Real selections nest three or four deep and name a few dozen atoms.
NESTING_LIMIT = 50
PATTERN_LIMIT = 2000

# A group without inner brackets or comments is one token, so that its meaning can be cached.
_TOKEN = re.compile(
    r"(?:\s+|![^\n]*|(?<=\d),(?=\s))*+"
    r'(\([^(){}!]*+\)|"[^"\n]*+"|[-+]?\d*+\.\d++(?=#|[,;]\s)|[\d.]++(?i:(?=assi))|[^\s(){}!=]+|.|\Z)'
)
_NUMBER_AHEAD = re.compile(r"[ \t=]*[-+.\d]")
_BRACE = re.compile(r"[{}]")
_SYMBOL = re.compile(r"\$\w+")
_NESTED = re.compile(r'[()]|"[^"\n]*+"|![^\n]*+|\{[^{}]*+\}')
_EVERYTHING = AtomPattern()
# These need XPLOR's coordinates, topology or memory.
_UNSUPPORTED = {
    *("AROU", "ATTR", "BOND", "BYGR", "BYRE", "CHEM", "FBOX", "ID"),
    *("POIN", "PREV", "PSEU", "RECA", "SARO", "SFBO", "STOR", "TAG"),
}


class XplorSyntaxError(ValueError):
    """A fault in a statement. Whoever reads the statement adds its file and line."""


class UnsupportedSelectionError(Exception):
    """A valid selection that cannot be evaluated. The message says why it is not used."""


def bracket_end(text: str, start: int) -> int | None:
    """Return the end of the brackets, possibly nested, that open at `start`, if they have one."""
    depth = 0
    for mark in _NESTED.finditer(text, start):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth == 0:
            return mark.end()
    return None


def comment_end(text: str, start: int) -> int | None:
    """Return the end of the comment, possibly nested, that opens at `start`, if it has one."""
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return None


class Tokens:
    """A cursor over XPLOR text: `next` is the coming token in upper case, or "" at the end."""

    def __init__(
        self, text: str, position: int = 0, symbols: Mapping[str, str] | None = None
    ) -> None:
        self._text, self._symbols = text, symbols or {}
        self._after = position
        self.position = position
        """The end of the last token taken."""
        self.next = ""
        self.take()

    def take(self) -> str:
        """Return the coming token and move past it."""
        taken, self.position = self.next, self._after
        match = _TOKEN.match(self._text, self._after)
        while match and match[1] == "{" and (end := comment_end(self._text, match.start(1))):
            match = _TOKEN.match(self._text, end)
        assert match  # The pattern matches anything, the end of the text included.
        self.next, self._after = match[1].upper(), match.end()
        self.start = match.start(1)
        """Where the coming token begins."""
        if self._symbols:
            self.next = _SYMBOL.sub(lambda name: self._symbols.get(name[0], name[0]), self.next)
        return taken

    def skip_brackets(self, start: int) -> None:
        """Move past the brackets that open at `start`."""
        if (end := bracket_end(self._text, start)) is None:
            raise _unexpected("")
        self._after = end
        self.take()

    @property
    def starts_line(self) -> bool:
        """Whether the coming token is the first of its line."""
        return "\n" in self._text[self.position : self._after]

    @property
    def precedes_number(self) -> bool:
        """Whether a number follows the coming token on its line, as a keyword's value does."""
        return _NUMBER_AHEAD.match(self._text, self._after) is not None

    def value(self, keyword: str) -> str:
        """Take the word or quoted string that follows a keyword."""
        if self.next == "=":
            self.take()
        if not self.next or self.next[0] in "()":
            raise XplorSyntaxError(f"`{keyword.lower()}` has no value")
        word = self.take()
        if word[0] == "$":
            raise UnsupportedSelectionError("they use a variable that their file does not set")
        if keyword[:4] != "RESI" and (":" in word or self.next.startswith(":")):
            raise UnsupportedSelectionError("they select by a range of names")
        return (word.strip('"') if word[0] == '"' else word).strip()


def read_selection(tokens: Tokens, depth: int = 0) -> Selection:
    """Take one bracketed selection. It is empty if it contradicts itself."""
    opening = tokens.take()
    return _closed(tokens, depth + 1) if opening == "(" else _flat(opening)


@lru_cache(maxsize=2**16)
def _flat(group: str) -> Selection:
    return _closed(Tokens(group, 1), 1) if group[1:-1].strip() else ()


def _closed(tokens: Tokens, depth: int) -> Selection:
    """Take the terms up to a closing bracket; `and` binds more tightly than `or`."""
    union: list[AtomPattern] = []
    while True:
        term = _factor(tokens, depth)
        while tokens.next == "AND":
            tokens.take()
            others = _factor(tokens, depth)
            _check_size(len(term) * len(others))
            term = tuple(both for a in term for b in others if (both := _both(a, b)) is not None)
        union.extend(term)
        _check_size(len(union))
        if (word := tokens.take()) == ")":
            return tuple(union)
        if word != "OR":
            raise _unexpected(word)


def _factor(tokens: Tokens, depth: int) -> Selection:
    if depth > NESTING_LIMIT:
        raise XplorSyntaxError(f"the selection nests deeper than the limit of {NESTING_LIMIT}")
    if tokens.next.startswith("("):
        return read_selection(tokens, depth)
    word = tokens.take()
    match word[:4]:  # XPLOR reads no more of a keyword.
        case "NOT":
            return (AtomPattern(excluded=_factor(tokens, depth + 1)),)
        case "RESI":
            code = tokens.value(word)
            while code.count(":") < 2 and (code.endswith(":") or tokens.next.startswith(":")):
                code += tokens.value(word)
            return _residues(code)
        case "NAME":
            return (AtomPattern(name=tokens.value(word)),)
        case "SEGI" | "SEGM":
            return (AtomPattern(chain=_segment(tokens.value(word))),)
        case "RESN":
            return (AtomPattern(residue_name=tokens.value(word)),)
        case "ATOM":
            segment, code, name = (tokens.value(word) for _ in range(3))
            return tuple(e._replace(chain=_segment(segment), name=name) for e in _residues(code))
        case "HYDR":
            return (AtomPattern(name="H*"),)
        case "ALL" | "KNOW":
            return (_EVERYTHING,)
        case "DON" | "DONO" | "ACC" | "ACCE":
            raise UnsupportedSelectionError("hydrogen-bond database restraints are not supported")
    raise _unexpected(word)


def _unexpected(word: str) -> Exception:
    if word[:4] in _UNSUPPORTED:
        return UnsupportedSelectionError(
            f"they select with `{word[:12].lower()}`, which needs XPLOR's own structure"
        )
    if not word:
        return XplorSyntaxError("the file ends inside a selection; is it truncated?")
    return XplorSyntaxError(
        f"unexpected {word[:40]!r} in a selection, which may hold segid, resid, resname, name, "
        "atom, hydrogen, and, or, not"
    )


def _check_size(count: int) -> None:
    if count > PATTERN_LIMIT:
        raise XplorSyntaxError(f"the selection has more terms than the limit of {PATTERN_LIMIT}")


def _segment(name: str) -> str | None:
    return None if not name.strip("*") else name


@lru_cache(maxsize=2**14)
def _residues(code: str) -> Selection:
    if code in ("*", "#"):
        return (_EVERYTHING,)
    if re.fullmatch(r"[\d*%#+]{1,4}", code) and not RESIDUE_CODE.fullmatch(code):
        numbers = (each for each in range(10_000) if xplor_pattern(code).fullmatch(str(each)))
        runs = [list(run) for _, run in groupby(enumerate(numbers), lambda e: e[1] - e[0])]
        return tuple(AtomPattern(number=run[0][1], last_number=run[-1][1]) for run in runs)
    ends = [RESIDUE_CODE.fullmatch(end.strip()) for end in code.split(":")]
    match ends:
        case [re.Match() as only]:
            return (AtomPattern(number=int(only[1]), insertion=only[2]),)
        case [re.Match() as first, re.Match() as last]:
            return (AtomPattern(number=int(first[1]), last_number=int(last[1])),)
    raise XplorSyntaxError(f"{code[:40]!r} is not a residue number or range")


def _both(a: AtomPattern, b: AtomPattern) -> AtomPattern | None:
    """Return the pattern of the atoms that both select, or None if there can be none."""
    excluded = a.excluded + b.excluded
    words = {}
    for field in ("chain", "residue_name", "name"):
        mine, theirs = getattr(a, field), getattr(b, field)
        words[field] = theirs if mine is None else mine
        if None not in (mine, theirs) and mine != theirs:
            if not has_wildcard(mine + theirs):
                return None
            # To meet two patterns is to meet one and not to miss the other.
            excluded += (AtomPattern(excluded=(_EVERYTHING._replace(**{field: theirs}),)),)
    _check_size(len(excluded))
    numbered = b if a.number is None else a
    if a.number is not None and b.number is not None:
        first = max(a.number, b.number)
        last = min(
            a.number if a.last_number is None else a.last_number,
            b.number if b.last_number is None else b.last_number,
        )
        if first > last:
            return None
        insertion = a.insertion or b.insertion
        numbered = AtomPattern(None, first, insertion, last_number=last if last > first else None)
    return numbered._replace(excluded=excluded, **words)
