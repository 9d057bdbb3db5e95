"""Runs the manual's commands that download something: the published models, and a short form of
each benchmark. It judges no time."""

import sys

from commands_test import failures_in, needs_network
from documented import documents

if __name__ == "__main__":
    online = [each for _, examples in documents() for each in examples if needs_network(each)]
    failures = failures_in(online) if online else ["the manual gives no such command"]
    sys.exit("\n".join(failures) or 0)
