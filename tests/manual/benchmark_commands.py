"""Runs a short form of each benchmark that the manual gives. It judges no time."""

import sys

from commands_test import failures_in, is_benchmark
from documented import documents

if __name__ == "__main__":
    benchmarks = [each for _, examples in documents() for each in examples if is_benchmark(each)]
    failures = failures_in(benchmarks) if benchmarks else ["the manual gives no benchmark"]
    sys.exit("\n".join(failures) or 0)
