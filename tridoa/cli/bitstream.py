"""`tridoa bitstream`: the core on a board, by open tools alone."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from tridoa import pipeline
from tridoa.cli.stages import add_config_argument, config_of
from tridoa.firmware.boards import BOARDS

FOLDER = "bitstream"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--board", choices=BOARDS, required=True, help="the board to build for")
    add_config_argument(parser)
    add(
        "--output",
        type=Path,
        default=pipeline.DEFAULT_OUTPUT,
        metavar="DIR",
        help="the run's folder (default: %(default)s)",
    )
    add("--seed", type=int, default=1, metavar="N", help="of the placement (1)")


def main(args: argparse.Namespace) -> None:
    from tridoa.base.files import Manifest, digest
    from tridoa.firmware.boards import sources
    from tridoa.firmware.boards.board import Board
    from tridoa.network import trained
    from tridoa.pipeline.folder import RunFolder
    from tridoa.synthesis import bitstream, route

    board, config, output = Board.named(args.board), config_of(args), args.output
    Manifest(output, FOLDER).check([FOLDER])
    sources.pll_for(board, config)  # which can refuse, and so comes before the training
    pipeline.hls(config, output)
    networks = trained.of_run(output)
    made = sources.of(board, networks.configured(config), networks.network)
    key = digest(*made.texts.values(), route.tools(), str(args.seed))
    build = partial(bitstream.build, board, made, seed=args.seed)
    folder = RunFolder(config, output).write_folder(FOLDER, FOLDER, key, build)
    print("\n".join(bitstream.describe(folder)))
    print(f"\nTo load it: {board.programmer} {folder / bitstream.BITSTREAM}")
