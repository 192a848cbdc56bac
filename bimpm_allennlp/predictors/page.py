"""An explanation as one HTML page, with no script and nothing to fetch."""

import base64
import io
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

# A larger heat map is one picture, because a cell each would make the page too heavy.
_MAX_CELLS = 120**2
_BLUE = np.array([33, 102, 172])


def render_page(explanation: dict[str, Any]) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    words = explanation["premise"] + explanation["hypothesis"]
    shape = len(explanation["premise"]), len(explanation["hypothesis"])
    cosines = np.array(explanation["alignment"]).reshape(shape)
    return templates.get_template("page.html").render(
        **explanation,
        strongest=max([abs(word["influence"]) for word in words] + [1e-6]),
        picture=_as_png(cosines) if cosines.size > _MAX_CELLS else None,
    )


def _as_png(cosines: np.ndarray) -> str:
    shades = 255 + np.linspace(0, 1, 256)[:, None] * (_BLUE - 255)
    image = Image.fromarray((255 * cosines.clip(0, 1)).astype(np.uint8))
    image.putpalette(shades.astype(np.uint8).tobytes())
    image.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()
