"""Runs every documented command, in a folder that looks like a built clone."""

import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from documented import Command, Example, documents, examples_in_page
from support import BUILD, SOURCE, command_names, environment, options_of

# What would take too long or needs a GPU or a cluster, and what runs in its place.
SHORTENED = {
    r"^scripts/test$": "scripts/test --source-file='*tests/core/*'",
    r"^scripts/train-fashion .*": r"\g<0> --max-steps 3",
    r"^scripts/benchmark processes$": r"\g<0> --data small-fashion",
    r"^scripts/benchmark inference\b.*": (
        r"\g<0> --only mlp_b1 minilm_b1 --rounds 1 --peers onnxruntime"
    ),
    r"^scripts/benchmark networks$": r"\g<0> --only minilm_int8 --rounds 1",
    r"^scripts/benchmark gpu\b.*": r"\g<0> --only seed_model --device opencl --peers",
    r"^scripts/benchmark training$": r"\g<0> --data small-fashion --peers",
    r"^scripts/benchmark batch$": r"\g<0> --millions 1",
    r"^scripts/benchmark tables$": r"\g<0> --trees 10 --rows 20000 --rounds 1",
    r"^scripts/benchmark media$": r"\g<0> --sentences 40 --pictures 0 --rounds 1",
    r"^scripts/benchmark sizes$": r"\g<0> --sentences 40 --layers 1 --tokens 64 --rounds 1",
    r"^scripts/benchmark scaling$": r"\g<0> --nodes 1000",
    r"^scripts/benchmark mpi$": r"\g<0> --rows 500 --rounds 1",
    r"^hf download \S*/SmolLM2.*": "python3 tests/manual/tiny_llama.py models",
    r"^sudo apt-get install dataset-fashion-mnist$": "true",  # scripts/test has installed it.
    r"^srun .*?(?=tsrun-mpi)": "mpirun -n 2 ",
    r"(-d|--device) gpu\b": r"\1 opencl",
}
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")

# Commands that build from nothing or change the system are left to that script.
RUN_BY_TEST_INSTALL = {
    line.strip() for line in (SOURCE / "scripts/test-install").read_text().splitlines()
}

PRELUDE = """set -o pipefail
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
sudo() { echo 'a command that needs root belongs in scripts/test-install' >&2; return 1; }
expect() { [ "$1" = "$2" ] || { echo "exit code $1 and not $2 from: $3" >&2; exit 1; }; }
"""


def lay_out(folder: Path) -> None:
    for name in "man", "models":
        shutil.copytree(SOURCE / name, folder / name)
    for name in "grammar", "scripts", "tests":
        (folder / name).symlink_to(SOURCE / name)
    (folder / "build").symlink_to(BUILD)
    (folder / "small-fashion").mkdir()
    for file in FASHION_MNIST.glob("t10k-*"):
        for name in file.name, file.name.replace("t10k", "train"):
            (folder / "small-fashion" / name).symlink_to(file)


def shortened(text: str) -> str:
    for pattern, replacement in SHORTENED.items():
        text = re.sub(pattern, replacement, text)
    return text


def failure_of(example: Example, folder: Path) -> str:
    """What went wrong, or nothing."""
    script = PRELUDE
    for command in example:
        if not command.is_form and command.text not in RUN_BY_TEST_INSTALL:
            text = shortened(command.text)
            script += f"{text}\nexpect $? {command.exit_code} {shlex.quote(text)}\n"
    # With CI=true the scripts would configure the build again, under the other tests' feet.
    variables = environment(CI="", TSRUN_BUILD_DIR=BUILD, CI_NODE_INDEX="1", CI_NODE_TOTAL="4")
    variables["GITHUB_STEP_SUMMARY"] = "summary.txt"
    done = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return f"failed:\n{done.stdout[-3000:].decode(errors='replace')}" if done.returncode else ""


def unknown_names(form: Command) -> list[str]:
    """The script, command or options in a form that do not exist."""
    program, *words = re.sub(r"[][]", "", form.text).split()
    if program.startswith(("scripts/", ".ci/")):
        return [] if (SOURCE / program).exists() else [program]
    if program != "tsrun" or not words:
        return []
    command = words[0] if re.fullmatch("[a-z]+", words[0]) else "run"
    if command not in command_names():
        return [command]
    return [word for word in words if re.match(r"--?\w", word) and word not in options_of(command)]


def failures_in(examples: list[Example]) -> list[str]:
    forms = [command for example in examples for command in example if command.is_form]
    failures = [f"no {name} for: {form.text}" for form in forms for name in unknown_names(form)]
    with tempfile.TemporaryDirectory() as name:
        lay_out(Path(name))
        failures += [failure_of(example, Path(name)) for example in examples]
    return [failure for failure in failures if failure]


def needs_network(example: Example) -> bool:
    """Those download peers or published models, so they are left to online_commands.py."""
    starts = ("scripts/benchmark ", "cd models/published")
    return any(not each.is_form and each.text.startswith(starts) for each in example)


class DocumentedCommandsTest(unittest.TestCase):
    def test_they_all_work(self) -> None:
        for name, examples in documents():
            with self.subTest(name):
                if failures := failures_in([each for each in examples if not needs_network(each)]):
                    self.fail("\n".join(failures))

    def test_a_wrong_command_is_noticed_wherever_it_stands(self) -> None:
        for page in [
            "```sh\ntsrun devices\ntsrun eval \\\n  missing\ntsrun devices\n```",
            "```sh\ntsrun MODEL\n```",
            "```sh\ntsrun eval missing | cat\n```",
            "```sh\ntsrun devices  # exits with 3\n```",
            "```\ntsrun models/missing.yaml --dim N=2\n```",
            "```yaml\njob:\n  script:\n    - tsrun test missing\n```",
            "```yaml\njobs:\n  a:\n    runs-on: b\n    steps:\n      - run: tsrun test no\n```",
            "```yaml\n# m.yaml\nnodes: {y: missing}\n```\n```sh\ntsrun m.yaml\n```",
            "Try `tsrun ops\nmissing` first.",
            "Try `tsrun diff A --missing` first.",
            "Try `tsrun missing` first.",
            "Try `scripts/missing` first.",
        ]:
            with self.subTest(page):
                self.assertEqual(len(failures_in(examples_in_page(page))), 1)

    def test_a_command_may_fail_on_purpose_or_need_a_gpu(self) -> None:
        page = "```sh\ntsrun eval '1 // 0'  # exits with 3\ntsrun eval 1 -d gpu\n```"
        self.assertEqual(failures_in(examples_in_page(page)), [])


if __name__ == "__main__":
    unittest.main()
