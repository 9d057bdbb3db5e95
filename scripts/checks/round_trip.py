#!/usr/bin/env python3
"""Checks that models pass the same cases after `tsrun convert` to YAML and to JSON.

Converting the result again must also give the same files. The folders are searched for
NAME.test.json and for ONNX's test folders. Cases that expect an error are left out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

PATH_KEYS = ("file", "restore", "feeds", "expect")


class Failure(Exception):
    """A converted model differs from its original."""


def with_absolute_paths(value: object, folder: Path, key: str = "") -> object:
    if isinstance(value, dict):
        return {name: with_absolute_paths(item, folder, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_absolute_paths(item, folder) for item in value]
    return str(folder / value) if isinstance(value, str) and key in PATH_KEYS else value


class TestFile:
    def __init__(self, path: Path) -> None:
        document: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        self.folder = path.parent
        self.model: Path = path.parent / document["model"]
        cases = [case for case in document["cases"] if not case.get("expect_error")]
        self.cases = cast(list[dict[str, Any]], with_absolute_paths(cases, path.parent))

    def apply_to(self, model: Path, folder: Path) -> Path:
        """Puts the cases into `folder`, for another model. Gives what `tsrun test` takes."""
        path = folder / "cases.test.json"
        path.write_text(json.dumps({"model": str(model), "cases": self.cases}))
        return path


class OnnxFolder:
    def __init__(self, path: Path) -> None:
        self.folder = path
        self.model = path / "model.onnx"
        self.data_sets = sorted(path.glob("test_data_set_*"))

    def apply_to(self, model: Path, folder: Path) -> Path:
        # A model's format is told by its content, so the link's name does no harm.
        for name, target in [("model.onnx", model), *((one.name, one) for one in self.data_sets)]:
            (folder / name).symlink_to(target)
        return folder


Suite = TestFile | OnnxFolder


def contents_of(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@dataclass
class Checker:
    binary: Path

    def tsrun(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [self.binary, *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace")

    def convert(self, source: Path, target: Path) -> None:
        target.parent.mkdir()
        done = self.tsrun("convert", source, target)
        if done.returncode != 0:
            raise Failure(f"converting {source.name}: {done.stderr}")

    def test(self, suite: Suite, model: Path, folder: Path) -> tuple[list[bool], str]:
        """Whether each case passes, and the report on those that do not."""
        path = suite.apply_to(model, folder)
        # The copy of the cases still names the files beside the original.
        allowed = [f"--allow={place}" for place in (suite.folder, model.parent)]
        done = self.tsrun("test", path, "--device=cpu", "--threads=1", "--verbose", *allowed)
        lines = done.stdout.splitlines()
        passes = [line.startswith("ok") for line in lines if line.startswith(("ok   ", "FAIL "))]
        return passes, "\n".join(line for line in lines if not line.startswith("ok")) + done.stderr

    def check_format(self, suite: Suite, passes: list[bool], target: Path) -> None:
        self.convert(suite.model, target)
        again = target.parent.with_suffix(".again") / target.name
        self.convert(target, again)
        is_stable = contents_of(target.parent) == contents_of(again.parent)
        converted, report = self.test(suite, target, target.parent)
        if converted != passes:
            raise Failure(f"{target.name} passes other cases:\n{report}")
        if not is_stable:
            raise Failure(f"{target.name} changes when it is converted again")

    def check(self, path: Path) -> Counter[str]:
        suite: Suite = OnnxFolder(path) if path.is_dir() else TestFile(path)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            passes, _ = self.test(suite, suite.model, folder)
            if not any(passes):
                return Counter({"models without a passing case": 1})
            try:
                for suffix in "yaml", "json":
                    self.check_format(suite, passes, folder / suffix / f"converted.{suffix}")
            except Failure as failure:
                print(f"FAIL {path}: {str(failure)[:600].strip()}", flush=True)
                return Counter({"models failed": 1})
        return Counter({"models passed": 1, "cases passed": sum(passes)})


def find_suites(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    onnx_folders = {data_set.parent for data_set in path.rglob("test_data_set_*")}
    return sorted([*path.rglob("*.test.json"), *onnx_folders])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path, help="the binary")
    parser.add_argument("folders", type=Path, nargs="+", help="or single test files")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    suites = [suite for folder in options.folders for suite in find_suites(folder.resolve())]
    with ThreadPoolExecutor(options.jobs) as pool:
        counts = sum(pool.map(Checker(options.tsrun.resolve()).check, suites), Counter[str]())
    for outcome, count in sorted(counts.items()):
        print(f"{outcome}: {count}")
    return int(counts["models failed"] > 0 or counts["models passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
