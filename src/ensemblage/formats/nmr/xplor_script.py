"""The XPLOR commands round `assign` statements: energy terms, classes, variables and loops.

The syntax is that of the Xplor-NIH manual, which covers XPLOR 3 and CNS's restraint tables.
"""

import re
from itertools import product
from math import prod

from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.context import Context
from ensemblage.formats.nmr.records import Skipped, Source
from ensemblage.formats.nmr.selections import bracket_end
from ensemblage.formats.nmr.xplor import RestraintClass, Statement, read_statement
from ensemblage.formats.nmr.xplor_terms import TERMS
from ensemblage.molecule.names import xplor_pattern

ASSIGN = re.compile(r"assi(?:gn?)?(?=\s*(?:[({!]|\Z))", re.IGNORECASE)
_MOST_TURNS = 1000  # Of nested loops. Beyond it their variables count as unset.
# The next word of a line, after any comment in braces.
_WORD = re.compile(r'(?:[ \t=,]|\{[^{}\n]*+\})*+("[^"\n]*+"|[^\s(){}!=,#][^\s(){}!=,]*+|#(?= ))')
_VALUE_AHEAD = re.compile(r"[ \t]*+(?:=|[-+]?\.?\d|\$)")
_UNKNOWN = "?"
_BRACKET = re.compile(r"(?:[\s=,]|![^\n]*+)*+(?=\()")
_LINE_END = re.compile(r"(?:[ \t=,]|\{[^{}\n]*+\})*+(?:[!#{][^\n]*+)?(?=\n|\Z)")
_EVALUATE = re.compile(r'\(\s*(\$\w+)\s*=\s*(?:("[^"]*"|[-+]?[\w.]+)\s*\)$)?')

_words = str.split
# Keywords, by what may follow them besides numbers.
_WITH_BRACKETS = _words(
    "ALPHASANDAMIDES AMIDES ANISOTROPY CARBONS DEFINE DO ELSEIF EQUIVALENCE EVALUATE FIX FROM "
    "IDENTITY IF IN INTERACTION NITROGENS NORMAL OBSERVED OXYGENS RCOIL REFERENCE RINGATOMS "
    "PICK SELECTION SHOW TO WHILE ANGLE BOND DIHEDRAL IMPROPER"
)
_WITH_NAME = _words(
    "ABORT ASYMPTOTE AVERAGING AVERAGE AVEXPONENT BHIG CLASSIFICATION COUNTVIOL DERIVFLAG ECHO "
    "FORCECONSTANT KCONST LOOP MESSAGE MONOMERS MSASYMPTOTE MRSWITCH MASYMPTOTE MSOEXPONENT NCOUNT "
    "OMEGA PATCH POTENTIAL REFERENCE RINGATOMS RSWITCH SAVE SCALE SEGM SHAPE SHOW SIGN SIZE "
    "SOEXPONENT SQCONSTANT SQEXPONENT SQOFFSET TAUC TYPE PICK"
)
_PLAIN = _words(
    "ALL CEILING COEFFICIENTS COH1CUT COH2CUT CUTOFF CUTON CV DEGENERACY ERROFF ERRON ERROR "
    "EXPECTATION EXPONENT FMED FOFF FON FREEMODE FRUN GAUSSIAN HEIGHT INITIALIZE KDIR KLIN NASSIGN "
    "NMAX NMIN NRESTRAINTS NSEG OHCUT OHNCUT PARTITION PHASE PHISTEP PRINT PRNFRQ PSISTEP QUARTIC "
    "SEED SIGB SIGMA SOFF SON TEMPERATURE THRESHOLD TOLERANCE UPDFRQ VECTOR WEIGHT WEIP WRNLEV ZERO"
)
_STRUCTURE = _words("CONSTRAINTS ELSE END FOR NCS RESET RESTRAINTS THEN")
# These have an `end` of their own, which leaves the energy term open.
_BLOCKS = _words(
    "COORDINATES DELETE DUPLICATE FIX GROUP HBUILD IGROUP INTERACTION PARAMETER PATCH PREDICT SET"
)
_KEYWORDS = (*TERMS, *_STRUCTURE, *_BLOCKS, *_WITH_BRACKETS, *_WITH_NAME, *_PLAIN)
_STEMS = {stem: [k for k in _KEYWORDS if k[:4] == stem] for stem in {k[:4] for k in _KEYWORDS}}
# Kinds of averaging and of potential, by the four letters that XPLOR reads.
_MODES = _words("R-6 R-3 SUM CENT BIHA HARM LOGH LOGN MULT SOFT SQUA SYMM HIGH 3DPO")
_OTHER_POTENTIALS = {
    "SYMM": "their class makes them symmetry restraints, which are not supported",
    "HIGH": "their class has the high-dimensional potential, which is not supported",
    "3DPO": "their class has the 3D NOE–NOE potential, which is not supported",
}
_SETTING = "they are settings of XPLOR's own calculation, such as force constants"

Command = tuple[str, list[str]]
"""A keyword in full, and its arguments. Whatever is in brackets is one of them."""


def _keyword(word: str) -> str | None:
    """XPLOR reads only four letters, but prose is told from commands by the rest."""
    fitting = _STEMS.get(word[:4], ())
    if word in fitting:
        return word
    return next((k for k in fitting if k.startswith(word) or word == f"{k}S"), None)


def _is_value(word: str) -> bool:
    return fields.is_number(word) or word.startswith("$")


def _takes(command: Command, word: str) -> bool:
    keyword, arguments = command
    if _is_value(word):
        return True
    if word == "END":
        return False
    if keyword == _UNKNOWN:
        return not arguments and not _keyword(word)
    if keyword == "END":
        return not arguments and word == "IF"
    if keyword in ("AVERAGING", "AVERAGE", "POTENTIAL") and len(arguments) == 1:
        return word[:4] in _MODES
    return (keyword in _WITH_NAME or keyword == "END LOOP") and not arguments


def _read_line(text: str, position: int) -> tuple[list[Command], int] | None:
    """Return the commands up to the end of a line or an `assign`, or None if it is prose.

    After a keyword, an unknown word is a setting if it has a value, or if the line selects atoms.
    """
    commands: list[Command] = []
    has_prose = selects = False
    while True:
        at = commands and commands[-1][0] in _WITH_BRACKETS and _BRACKET.match(text, position)
        if at:
            if (end := bracket_end(text, at.end())) is None:
                return None
            commands[-1][1].append(text[at.end() : end].upper())
            position, selects = end, True
        elif not (match := _WORD.match(text, position)):
            is_whole = commands and (selects or not has_prose) and _LINE_END.match(text, position)
            return (commands, position) if is_whole else None
        elif ASSIGN.match(text, match.start(1)):
            return commands, match.start(1)
        else:
            word, position = match[1].upper(), match.end()
            if commands and _takes(commands[-1], word):
                commands[-1][1].append(word.strip('"'))
            elif word == "LOOP" and commands[-1:] == [("END", [])]:
                commands[-1] = ("END LOOP", [])
            elif word[0] == "@" and word[1:]:
                commands.append(("@", []))
            elif keyword := _keyword(word):
                commands.append((keyword, []))
            elif commands:
                has_prose |= not _VALUE_AHEAD.match(text, position)
                commands.append((_UNKNOWN, []))
            else:
                return None


class Script:
    """Follows one file's commands, and gives each `assign` the term and class that it is in."""

    def __init__(self, notes: list[Skipped], *, deposited: bool) -> None:
        self.statements: list[Statement] = []
        self.notes, self.deposited = notes, deposited
        self._start("")

    def _start(self, part: str) -> None:
        self.part = part
        self.term: str | None = None
        self.classes: list[RestraintClass] = []
        self.current: dict[str, RestraintClass] = {}
        """By term, the class that its next restraints join."""
        self.symbols: dict[str, str] = {}
        self.loops: list[tuple[str, list[str]]] = []
        self.blocks = self.conditions = 0

    def read_assign(self, text: str, start: int, source: Source, context: Context) -> int:
        """Read the `assign` at `start`, once for each turn of its loops. Return where it ends."""
        if context.part != self.part:
            self._start(context.part)
        loops = dict(self.loops) if 0 < prod(len(v) for _, v in self.loops) <= _MOST_TURNS else {}
        for values in product(*loops.values()):
            symbols = self.symbols | dict(zip(loops, values, strict=True))
            statement, end = read_statement(text, start, source, context, symbols)
            if self.conditions:
                statement.obstacles.append("they stand under an `if`, which is not evaluated")
            self.statements.append(statement._replace(group=self._class_of(statement)))
        return end

    def _class_of(self, statement: Statement) -> RestraintClass:
        """Tables are often pasted together without the `end` of the one above."""
        count = statement.shape[0]
        if self.term and not TERMS[self.term].allows(statement.shape):
            self.term = None
        group = self._class()
        if group.selections not in (None, count):
            group = self._class("NIL", fresh=True)
        group.selections = count
        return group

    def _class(self, name: str | None = None, *, fresh: bool = False) -> RestraintClass:
        """Return the open term's current class, after changing to that of a name."""
        term = self.term or ""
        if name is not None or term not in self.current:
            name = name or "NIL"
            known = [each for each in self.classes if (each.term, each.name) == (term, name)]
            if fresh or not known:
                self.classes.append(RestraintClass(term, name))
                known = self.classes
            self.current[term] = known[-1]
        return self.current[term]

    def _named(self, name: str) -> list[RestraintClass]:
        """Return the classes that a name means. Those without a term are taken for NOE's."""
        pattern, term = xplor_pattern(name), self.term or "NOE"
        own = [each for each in self.classes if (each.term or "NOE") == term]
        own = [each for each in own if each.term or each.selections in (None, 2)]
        exact = [each for each in own if pattern.fullmatch(each.name)]
        return exact or [each for each in own if each.name[:4] == name]

    def read_commands(
        self, text: str, start: int, source: Source, context: Context
    ) -> tuple[Context, int] | None:
        """Follow a line of commands, if it is one. Return the context below it, and its end."""
        if not (line := _read_line(text, start)):
            return None
        if context.part != self.part:
            self._start(context.part)
        commands, end = line
        unused = []
        for keyword, words in commands:
            arguments = [self.symbols.get(word, word) for word in words]
            if keyword == "CLASSIFICATION":
                self._class(arguments[0] if arguments else "NIL")
                context = context._replace(section=context.section + 1)
            elif keyword == "COEFFICIENTS" and len(arguments) == 4 and _are_numbers(arguments):
                karplus = tuple(fields.number(each, source, "coefficient") for each in arguments)
                context = context._replace(section=context.section + 1, karplus=karplus)
            elif not (self._follow(keyword, words) or self._set(keyword, arguments, source)):
                unused.append(_why_unused(keyword, words))
            self.blocks += keyword in _BLOCKS
        reasons = [reason for reason in unused if reason != _SETTING] or unused[:1]
        self.notes.extend(Skipped(source, "XPLOR statements", reason) for reason in reasons)
        return context, end

    def _follow(self, keyword: str, words: list[str]) -> bool:
        """Act on a command that gives the script its structure, and say whether it is one."""
        argument = words[0] if words else ""
        if keyword in TERMS and not words:
            self.term, self.blocks = keyword, 0
        elif keyword == "END" and argument == "IF":
            self.conditions = max(self.conditions - 1, 0)
        elif keyword == "END" and self.blocks:
            self.blocks -= 1
        elif keyword == "END":
            self.term = None
        elif keyword == "END LOOP":
            del self.loops[-1:]
        elif keyword == "IF":
            self.conditions += bool(words)
        elif keyword in ("FOR", "WHILE") and words:
            self.loops.append((argument, [] if keyword == "FOR" else [""]))
            self.symbols.pop(argument, None)
        elif keyword == "IN" and self.loops:
            values = re.findall(r'"[^"]*"|[^\s(),]+', argument)
            self.loops[-1] = (self.loops[-1][0], values)
        elif keyword == "EVALUATE" and (assignment := _EVALUATE.match(argument)):
            self.symbols.pop(assignment[1], None)
            if assignment[2] and not self.conditions:
                self.symbols[assignment[1]] = assignment[2]
        elif keyword == "RESET":
            # In a deposition it opens another table, and is not meant to erase the one above.
            erases = self.term and not self.deposited
            for group in [each for each in self.classes if erases and each.term == self.term]:
                group.obstacle = "a later `reset` erases them"
                self.classes.remove(group)
            self.current.pop(self.term or "", None)
        else:
            return keyword in (*_STRUCTURE, "LOOP", "ELSEIF", "VECTOR") or (
                keyword in _BLOCKS and not words
            )
        return True

    def _set(self, keyword: str, arguments: list[str], source: Source) -> bool:
        """Change classes as a command says, and say whether that is all that it does."""
        if not arguments or self.conditions:
            return False
        named = len(arguments) == 2 and (keyword != "FORCECONSTANT" or not _is_value(arguments[0]))
        value = arguments[-1]
        is_weight = keyword in ("SCALE", "FORCECONSTANT")
        is_zero = (
            is_weight and fields.is_number(value) and not fields.number(value, source, "weight")
        )
        for group in self._named(arguments[0]) if named else [self._class()]:
            if is_weight:
                (group.zeros.add if is_zero else group.zeros.discard)(keyword)
            elif keyword in ("AVERAGING", "AVERAGE"):
                group.centred = value[:4] == "CENT"
            elif keyword == "POTENTIAL":
                group.obstacle = _OTHER_POTENTIALS.get(value[:4])
            elif keyword == "SIGN":
                unsigned = value in ("FALSE", "FALS", "OFF", "NO")
                group.obstacle = "their class says that their signs are unknown" * unsigned or None
        return is_zero or (keyword in ("AVERAGING", "AVERAGE") and value[:4] in ("CENT", "SUM"))


def _are_numbers(words: list[str]) -> bool:
    return all(map(fields.is_number, words))


def _why_unused(keyword: str, arguments: list[str]) -> str:
    if keyword == "@":
        return "files included with @ are not opened; name them with the others"
    if keyword in ("AVERAGING", "AVERAGE"):
        return "distances to a group of atoms are r⁻⁶ sums here, not averages"
    if keyword == "OBSERVED":
        return "proton shift restraints are not supported"
    if keyword == "PATCH":
        return "patches change XPLOR's topology; a project file can name disulfides and links"
    if any(argument.startswith("(") for argument in arguments):
        return "they act on selected atoms, as planes, symmetry and fixed atoms do"
    return _SETTING
