"""Two antennas that ship, each with its NEC-2 deck, its pattern and its trained network."""

from pathlib import Path

FOLDERS = {name: Path(__file__).with_name(name) for name in ("spacecraft", "tripole")}
