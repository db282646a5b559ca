"""Card faces and backs, drawn from curves. The only font is the one inside Pillow."""

import functools
import math
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from lingerstone.envs.core.cards import RANK_LETTERS

WIDTH, HEIGHT = 54, 76
OVERSAMPLE = 4  # Pillow does not smooth edges, so draw large and shrink
RED, BLACK, PAPER, GOLD = "#c22b2b", "#1c2024", "#fffdf6", "#f2c14e"
CLUBS, DIAMONDS, HEARTS, SPADES = range(4)


@functools.cache
def font(size: int) -> Any:
    return ImageFont.load_default(size)


def draw_suit(
    pen: ImageDraw.ImageDraw, suit: int, x: float, y: float, radius: float, colour: str
) -> None:
    def fill(points: Any) -> None:
        pen.polygon([(x + across * radius, y + down * radius) for across, down in points], colour)

    turns = [math.tau * step / 96 for step in range(96)]
    heart = [
        (
            math.sin(t) ** 3,
            (-13 * math.cos(t) + 5 * math.cos(2 * t) + 2 * math.cos(3 * t) + math.cos(4 * t)) / 15
            - 0.15,
        )
        for t in turns
    ]
    if suit == DIAMONDS:
        fill([(0, -1.05), (0.8, 0), (0, 1.05), (-0.8, 0)])
    elif suit == HEARTS:
        fill(heart)
    elif suit == SPADES:
        fill([(across * 0.92, -down * 0.85 - 0.22) for across, down in heart])
    else:
        for across, down in ((0, -0.58), (-0.54, 0.2), (0.54, 0.2)):
            fill([(across + 0.44 * math.cos(t), down + 0.44 * math.sin(t)) for t in turns])
        fill([(0, -0.4), (0.4, 0.2), (-0.4, 0.2)])
    if suit in (CLUBS, SPADES):
        fill([(0, 0), (0.1, 0.65), (0.36, 1.02), (-0.36, 1.02), (-0.1, 0.65)])


def _blank(edge: str, edge_width: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (WIDTH * OVERSAMPLE, HEIGHT * OVERSAMPLE))
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 24, PAPER, edge, edge_width)
    return image, pen


@functools.cache
def face(card: int, marked: bool = False) -> Image.Image:
    """The index fits the top left 21 by 38 pixels, which is all that shows in a crowded hand."""
    suit, rank = divmod(card, 13)
    colour = RED if suit in (DIAMONDS, HEARTS) else BLACK
    image, pen = _blank(GOLD, 12) if marked else _blank("#79807b", 4)
    label = RANK_LETTERS[rank].replace("T", "10")
    size = 62 if label == "10" else 76
    pen.text((46, 46), label, colour, font(size), anchor="mm", stroke_width=2, stroke_fill=colour)
    draw_suit(pen, suit, 46, 116, 27, colour)
    draw_suit(pen, suit, 142, 220, 54, colour)
    return image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)


@functools.cache
def back() -> Image.Image:
    image, pen = _blank("#79807b", 4)
    pen.rounded_rectangle((16, 16, image.width - 17, image.height - 17), 14, "#2c4a7c")
    for x in range(48, image.width - 30, 40):
        for y in range(47, image.height - 30, 42):
            draw_suit(pen, DIAMONDS, x, y, 17, "#5677b0")
    return image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
