"""python -m benchmarks [SUITE ...]"""

import argparse
import tempfile

from benchmarks import page, peers
from benchmarks.inputs import Scratch
from benchmarks.suites import SUITES


def main():
    suites = {suite.__name__: suite for suite in SUITES}
    parser = argparse.ArgumentParser(
        description="Time segscore beside its peers. A full run writes docs/benchmarks.md."
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(suites))
    parser.add_argument("--scratch", help="a folder in which to keep the synthetic inputs between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(suites):
        parser.error(f"there is no suite {unknown.pop()}")

    results = {}
    peers.warm_up(every_peer=True)
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.suites or suites:
            print(f"== {name}")
            for row in suites[name](Scratch(arguments.scratch or temporary)):
                print("  ".join(page.cells(row)), flush=True)
                results.setdefault(suites[name], []).append(row)
    if not arguments.suites:
        page.write(results)


if __name__ == "__main__":
    main()
