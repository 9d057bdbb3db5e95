"""Finds the commands that the README, the manual, the example models and `--help` show.

A block marked `sh` is all commands, and so is the `script` of a CI job. Elsewhere a line of a block
or a span of code is one if it starts with one of PROGRAMS. A `yaml` block whose first line is a
comment with a file's name is written to that file.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ruamel.yaml import YAML
from support import FENCE, PAGES, SOURCE, Block, blocks_in, command_names, tsrun

PROGRAMS = r"(build/)?tsrun\w*|scripts/[-\w]+|\.ci/run|cmake|cpack|ctest|git|man|sudo|apt(-get)?"
STARTS_COMMAND = re.compile(rf"(.*\| )?(\w+=\S* )*({PROGRAMS})( |$)")
PLACEHOLDER = re.compile(r" \[?[A-Z]+\b\]?(\.\.\.\]?|\.\w+)?( |$)")


@dataclass
class Command:
    text: str
    exit_code: int = 0
    # It cannot be typed as it stands: a synopsis such as `tsrun diff A B`, or just a name.
    is_form: bool = False


# The commands of one block run in one shell.
Example = list[Command]


def command_from(line: str) -> Command:
    """A command that fails on purpose has a comment with "exits with N"."""
    text, _, comment = line.partition(" # ")
    code = re.search(r"exits with (\d+)", comment)
    return Command(text.strip(), int(code[1]) if code else 0)


def commands_in(script: str) -> Example:
    lines = [line.strip() for line in re.sub(r" *\\\n *", " ", script).splitlines()]
    return [command_from(line) for line in lines if line and not line.startswith("#")]


def commands_among(text: str) -> Example:
    commands = [command for command in commands_in(text) if STARTS_COMMAND.match(command.text)]
    for command in commands:
        command.is_form = PLACEHOLDER.search(command.text) is not None
    return commands


def example_in_block(block: Block) -> Example:
    if block.language in ("sh", "bash", "shell"):
        return commands_in(block.text)
    if block.language == "yaml" and (file := re.match(r"# (\S+\.yaml)\n", block.text)):
        return [Command(f"cat > {file[1]} <<'END'\n{block.text}END")]
    if block.language == "yaml" and "runs-on:" in block.text:
        jobs = YAML(typ="safe", pure=True).load(block.text)["jobs"].values()
        return commands_in("\n".join(step.get("run", "") for job in jobs for step in job["steps"]))
    if block.language == "yaml" and "script:" in block.text:
        jobs = YAML(typ="safe", pure=True).load(block.text).values()
        return [command_from(line) for job in jobs for line in job["script"]]
    return commands_among(re.sub(r"(?m)^\$ ", "", block.text))


def example_in_span(code: str) -> Example:
    commands = commands_among(" ".join(code.split()).replace(r"\|", "|"))
    for command in commands:
        command.is_form |= re.fullmatch(r"\S+|tsrun [a-z]+( --?[-\w]+)?", command.text) is not None
    return commands


def examples_in_page(markdown: str) -> list[Example]:
    prose = FENCE.sub(lambda fence: " " * len(fence[0]), markdown)
    found = [(block.offset, example_in_block(block)) for block in blocks_in(markdown)]
    found += [(span.start(), example_in_span(span[1])) for span in re.finditer("`([^`]+)`", prose)]
    return [example for _, example in sorted(found, key=lambda pair: pair[0]) if example]


def examples_in_model(text: str) -> list[Example]:
    """They are the indented lines of its comments."""
    example = commands_in("\n".join(re.findall(r"(?m)^(?:#|//)   (.*)", text)))
    return [example] if example else []


def documents() -> Iterator[tuple[str, list[Example]]]:
    """Each one's name, and its examples in order: one may need the files of those before it."""
    for page in PAGES:
        yield page.name, examples_in_page(page.read_text())
    for model in sorted([*SOURCE.glob("models/*.yaml"), *SOURCE.glob("models/*.json")]):
        yield model.name, examples_in_model(model.read_text())
    for words in [[], *([name] for name in command_names())]:
        examples = tsrun(*words, "--help").stdout.split("Examples:\n")[1].split("\n\n")[0]
        yield " ".join(["tsrun", *words, "--help"]), [commands_in(examples)]
