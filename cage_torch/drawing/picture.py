"""What every figure shares: colours, size, and its way into the page as SVG."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREY = "#0072B2", "#E69F00", "#777777"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
MARKERS = "os^DvPX*"
LINES = ("-", "--", "-.", ":")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


class Picture(NamedTuple):
    title: str
    reading: str  # how to read it
    svg: Markup
    link: str
    wide: bool


def picture(
    title: str,
    reading: str,
    draw: Callable[..., None],
    panels: int = 1,
    *,
    wide: bool = False,
    height: float = 3.5,
) -> Picture:
    """Call `draw` with the axes of `panels` side by side."""
    wide = wide or panels > 1
    with _style(title):
        figure = Figure((9.6 if wide else 4.6, height), layout="constrained")
        draw(*figure.subplots(1, panels, squeeze=False)[0])
        # `savefig` would draw everything once more, only to lay it out.
        text = io.StringIO()
        FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Matplotlib has escaped every label in it.
    svg = "<svg" + text.getvalue().partition("<svg")[2]
    return Picture(
        title,
        reading,
        Markup(svg),
        f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}",
        wide,
    )


@contextmanager
def _style(salt: str) -> Iterator[None]:
    # The browser draws the text, so a glyph that Matplotlib's own font lacks is no fault.
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": salt}), warnings.catch_warnings(action="ignore"):
        yield


def short(name: object, most: int = 24) -> str:
    text = " ".join(str(name).split())
    end = most // 3  # Long names often differ only at their end.
    return text if len(text) <= most else f"{text[: most - 1 - end]}…{text[-end:]}"


def look(number: int) -> dict[str, Any]:
    """A colour, and a line style that tells series apart without it."""
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": LINES[number % len(LINES)]}


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[object], **place: Any) -> None:
    # Matplotlib skips a name that starts with an underscore, so the names are filled in afterwards.
    drawn = axes.legend(handles, ["name"] * len(names), **place)
    for text, name in zip(drawn.get_texts(), names, strict=True):
        text.set_text(short(name, 34))
