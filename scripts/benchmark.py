"""Time cage_torch beside what a user would run instead, and print Markdown tables."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Options

from cage_torch.device import Compute

SECTIONS = (
    "engine",
    "raw",
    "gpu",
    "study",
    "commands",
    "features",
    "reading",
    "cage",
    "matryoshka",
    "guided",
    "classifier",
    "outcomes",
    "breadth",
    "calls",
    "rivals",
    "panel",
    "transfer",
    "check",
    "pooling",
    "replicates",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}, all (default: engine)")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--cohorts", type=Path, help="a folder of real cohorts; see docs/benchmarks.md")
    parser.add_argument("--corpus", type=Path, help="the folder of the corpus; see docs/benchmarks.md")
    parser.add_argument("--quick", action="store_true", help="fewer and smaller cases")
    arguments = parser.parse_args()
    sections = SECTIONS if "all" in arguments.sections else arguments.sections or ["engine"]
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"unknown section: {', '.join(unknown)}")
    print(f"Device: {Compute.choose(arguments.device)}")
    for name in sections:
        section = import_module(f"benchmarks.{name}")
        print(f"\n## {name}\n\n{section.__doc__}\n")
        section.run(Options(arguments.device, arguments.cohorts, arguments.quick, arguments.corpus))


if __name__ == "__main__":
    main()
