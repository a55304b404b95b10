"""Times every analysis and path: python -m benchmarks [TOPIC...] [--seed N] [--no-peers] [--no-command-line]"""

import argparse
import importlib
import platform
import secrets

import psutil

from benchmarks.harness import Harness

TOPICS = ("service", "gca", "fixations", "clusters", "trace", "mixture", "reports", "load")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; all by default")
parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000), help="a new one by default")
parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
parser.add_argument("--command-line", action=argparse.BooleanOptionalAction, default=True)
options = parser.parse_args()
if unknown := set(options.topics) - set(TOPICS):
    parser.error(f"there is no topic {min(unknown)}; choose from {', '.join(TOPICS)}")

print(f"Seed {options.seed}; {psutil.cpu_count()} cores; {platform.system()}; Python {platform.python_version()}\n")
with Harness(command_line=options.command_line, peers=options.peers) as bench:
    for topic in options.topics or TOPICS:
        bench.restart()
        importlib.import_module(f"benchmarks.{topic}").run(bench, options.seed)
    print(bench.table())
