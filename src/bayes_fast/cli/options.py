"""The options that several commands take."""

import argparse


def add_level(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("--level", type=_level, default=0.9, help=f"{meaning} (default: 0.9)")


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=_seed, default=0, help="the random seed (default: 0)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _level(text: str) -> float:
    try:
        if 0 < (level := float(text)) < 1:
            return level
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a probability between 0 and 1, such as 0.9")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)
