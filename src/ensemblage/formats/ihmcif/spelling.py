"""Text as mmCIF and viewers' scripts allow it."""

import re
import unicodedata

_SIGNS = {"–": "-", "—": "-", "−": "-", "‘": "'", "’": "'", "′": "'", "“": '"', "”": '"'}
_SIGNS |= {"≤": "<=", "≥": ">=", "×": "x", "ß": "ss", "ø": "o", "Ø": "O", "ł": "l"}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_LONGEST_WORD = 60


def _letter(character: str) -> str:
    if character.isascii():
        return character if character.isprintable() else " "
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    if unicodedata.combining(character):
        return ""
    return _SIGNS.get(character, f"&#{ord(character)};")


def plain_text(text: str) -> str:
    """Spell text as one line of ASCII. Quotes are of one kind, so that the other can enclose it."""
    text = unicodedata.normalize("NFKD", re.sub(r"\bÅ\b", "angstroms", text))
    return " ".join("".join(map(_letter, text)).replace('"', "'").split())


def word(name: str) -> str:
    """Spell a name in ASCII letters, digits and underscores."""
    return re.sub(r"[^A-Za-z0-9]+", "_", plain_text(name)).strip("_")[:_LONGEST_WORD] or "_"
