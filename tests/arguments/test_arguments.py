"""What holds for every command, because its arguments are declared once."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import ensemblage
from ensemblage import InputError, InputOptions
from ensemblage.arguments.nmr import CheckArguments
from ensemblage.cli.main import COMMANDS, app

CYANA = Path(__file__).parents[2] / "examples" / "cyana"
LIMITS, SEQUENCE = CYANA / "hairpin.upl", CYANA / "hairpin.seq"


def function_of(command):
    name = "error_distribution" if command == "errors" else command.replace("-", "_")
    return getattr(ensemblage, name)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_a_keyword_with_the_same_default(command):
    parameters = inspect.signature(function_of(command)).parameters
    for argument in app[command].assemble_argument_collection():
        default = parameters[argument.field_info.name].default
        assert argument.required or (argument.field_info.default or None) == (default or None)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_misspelt_keyword_raises_before_any_work(command, tmp_path):
    with pytest.raises(TypeError, match="overwirte"):
        function_of(command)("input", out=tmp_path / "out", overwirte=True)
    assert not (tmp_path / "out").exists()


def test_help_loads_no_numerical_library():
    code = (
        "import sys; from ensemblage.cli.main import COMMANDS, main\n"
        "assert not any(main([name, '--help']) for name in COMMANDS)\n"
        "sys.exit(bool({'numpy', 'numba'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize(
    "command", ["infer", "anneal", "cross-validate", "kalman", "check", "errors"]
)
@pytest.mark.parametrize("option", ["sequence", "project"])
def test_every_reader_of_restraints_takes_the_reading_options_by_name(command, option, tmp_path):
    named = {
        option: str(tmp_path / "absent"),
        **({"models": "any.pdb"} if command == "errors" else {}),
    }
    with pytest.raises((InputError, FileNotFoundError), match="absent"):
        function_of(command)(LIMITS, **named)


def test_a_reading_option_gives_the_same_by_name_as_in_inputs():
    named = ensemblage.check(LIMITS, sequence=str(SEQUENCE)).summary
    within = ensemblage.check(LIMITS, inputs=InputOptions(sequence=SEQUENCE)).summary
    assert named["usable"] and named["settings"]["sequence"] == str(SEQUENCE)
    assert all(named[key] == within[key] for key in ("inputs", "settings", "datasets"))


def test_a_reading_option_by_name_prevails_and_keeps_the_others():
    inputs = InputOptions(sequence="old.seq", leave_out_unmatched=True)
    merged = CheckArguments(LIMITS, inputs=inputs, sequence="new.seq").inputs
    assert merged == InputOptions(sequence=Path("new.seq"), leave_out_unmatched=True)
