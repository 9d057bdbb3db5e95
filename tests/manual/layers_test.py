"""The folders of src are those that CONTRIBUTING.md lists, and none includes a later one."""

import re
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]


class Layers(unittest.TestCase):
    def test_includes_point_upwards(self) -> None:
        page = (SOURCE / "CONTRIBUTING.md").read_text()
        order = re.findall(r"^\| `src/(\w+)` \|", page, re.MULTILINE)
        folders = [path.name for path in (SOURCE / "src").iterdir() if path.is_dir()]
        self.assertCountEqual(order, folders)
        downward = [
            f"{file.relative_to(SOURCE)} includes from {included}"
            for place, folder in enumerate(order)
            for pattern in ("*.h", "*.cpp")
            for file in (SOURCE / "src" / folder).rglob(pattern)
            for included in re.findall(r'#include "(\w+)/', file.read_text())
            if included in order[place + 1 :]
        ]
        self.assertEqual(downward, [])


if __name__ == "__main__":
    unittest.main()
