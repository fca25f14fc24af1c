"""Where each box and line of the report's graph goes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from lineage_dagster.engine.graph import Node
from lineage_dagster.spec.address import Address

BOX_WIDTH, BOX_HEIGHT = 160, 42
_ACROSS, _DOWN = 172, 70


@dataclass(frozen=True)
class Layout:
    corners: dict[Address, tuple[int, int]]
    curves: list[str]
    width: int
    height: int


def lay_out(nodes: Sequence[Node]) -> Layout:
    """Top to bottom. Each node comes after its parents, and sits as near below them as there is room."""
    depths: dict[Address, int] = {}
    for node in nodes:
        depths[node.address] = max((depths[one] + 1 for one in node.parents if one in depths), default=0)
    layers = defaultdict(list)
    for node in nodes:
        layers[depths[node.address]].append(node)
    corners: dict[Address, tuple[int, int]] = {}

    def wanted(node: Node) -> int:
        above = [corners[one][0] for one in node.parents if one in corners]
        return median_low(above) if above else 0

    for depth in sorted(layers):
        free = 0
        for node in sorted(layers[depth], key=wanted):
            corners[node.address] = (max(wanted(node), free), depth * _DOWN)
            free = corners[node.address][0] + _ACROSS
    curves = [
        _curve(corners[parent], corners[node.address])
        for node in nodes
        for parent in node.parents
        if parent in corners
    ]
    right, bottom = (max((corner[axis] for corner in corners.values()), default=0) for axis in (0, 1))
    return Layout(corners, curves, right + BOX_WIDTH + _ACROSS // 2, bottom + BOX_HEIGHT)


def _curve(parent: tuple[int, int], child: tuple[int, int]) -> str:
    (x1, y1), (x2, y2) = parent, child
    if y2 - y1 > _DOWN and abs(x2 - x1) < BOX_WIDTH:  # around the boxes between them, not behind
        x1, x2, y1, y2 = x1 + BOX_WIDTH, x2 + BOX_WIDTH, y1 + BOX_HEIGHT // 2, y2 + BOX_HEIGHT // 2
        bulge = min((y2 - y1) // 4, _ACROSS // 2)
        return f"M{x1} {y1}C{x1 + bulge} {y1} {x2 + bulge} {y2} {x2} {y2}"
    x1, x2, y1 = x1 + BOX_WIDTH // 2, x2 + BOX_WIDTH // 2, y1 + BOX_HEIGHT
    return f"M{x1} {y1}C{x1} {y2} {x2} {y1} {x2} {y2}"
