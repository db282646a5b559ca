"""A scene drawn as a card table."""

import functools
import math
import unicodedata
from collections.abc import Sequence

from PIL import Image, ImageDraw

from lingerstone.envs.core.cards import SUIT_WORDS

from .card_art import BLACK, GOLD, HEIGHT, PAPER, WIDTH, back, face, font
from .scene import Scene, SeatScene

SIZE = 1024, 736  # video codecs like multiples of 16
CENTRE = 512, 362
ROOM, FELT, PLATE, FADED = "#16201b", "#23694a", "#143a2a", "#9dbfae"
TIGHTEST_STEP, LOOSEST_STEP, ROW_STEP = 21, 36, 39

# Where a seat sits: the middle and top of its name plate, and the width its cards may take.
BOTTOM, TOP = (512, 522, 460), (512, 66, 460)
LEFT, RIGHT = (168, 290, 264), (856, 290, 264)
TOP_LEFT, TOP_RIGHT = (362, 66, 280), (662, 66, 280)
UPPER_LEFT, UPPER_RIGHT = (168, 214, 264), (856, 214, 264)
LOWER_LEFT, LOWER_RIGHT = (168, 396, 264), (856, 396, 264)
SEATING = {
    2: (BOTTOM, TOP),
    3: (BOTTOM, UPPER_LEFT, UPPER_RIGHT),
    4: (BOTTOM, LEFT, TOP, RIGHT),
    5: (BOTTOM, LEFT, TOP_LEFT, TOP_RIGHT, RIGHT),
    6: (BOTTOM, LOWER_LEFT, UPPER_LEFT, TOP, UPPER_RIGHT, LOWER_RIGHT),
    7: (BOTTOM, LOWER_LEFT, UPPER_LEFT, TOP_LEFT, TOP_RIGHT, UPPER_RIGHT, LOWER_RIGHT),
}


def draw_picture(scene: Scene) -> Image.Image:
    image = _background().copy()
    pen = ImageDraw.Draw(image)
    _write(pen, (24, 24), scene.title, 22, PAPER, "lm")
    _write(pen, (SIZE[0] - 24, 24), scene.progress, 17, FADED, "rm", 700)
    players = len(scene.seats)
    for number, seat in enumerate(scene.seats):
        place = (number - (scene.viewer or 0)) % players
        x, y, width = SEATING[players][place]
        _draw_plate(pen, seat, x, y, scene.shows_totals)
        cards = [face(card, seat.to_move and card in scene.legal) for card in seat.cards]
        _draw_hand(image, cards + [back()] * seat.hidden, x, y + 36, width)
        if seat.played is not None:
            angle = math.tau * place / players
            x, y = (
                CENTRE[0] - round(140 * math.sin(angle)),
                CENTRE[1] + round(100 * math.cos(angle)),
            )
            _put(image, face(seat.played, number == scene.taker), x - WIDTH // 2, y - HEIGHT // 2)
    if scene.trick_order:
        first = scene.seats[scene.trick_order[0]].played or 0
        _write(
            pen,
            CENTRE,
            "last trick" if scene.trick_is_over else f"{SUIT_WORDS[first // 13]} led",
            16,
            FADED,
        )
    if scene.shown is not None:
        _draw_stock(image, pen, scene.stock, scene.shown)
    long = font(17).getlength(scene.caption) > SIZE[0] - 40
    _write(
        pen, (CENTRE[0], SIZE[1] - 23), scene.caption, 13 if long else 17, PAPER, width=SIZE[0] - 40
    )
    return image


@functools.cache
def _background() -> Image.Image:
    width, height = 2 * SIZE[0], 2 * SIZE[1]
    image = Image.new("RGB", (width, height), ROOM)
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((16, 92, width - 17, height - 92), 120, FELT, "#6b4527", 20)
    x, y = 2 * CENTRE[0], 2 * CENTRE[1]
    pen.ellipse((x - 400, y - 290, x + 400, y + 290), "#287352", "#3b8765", 3)
    return image.resize(SIZE, Image.Resampling.LANCZOS)


def _put(image: Image.Image, card: Image.Image, x: int, y: int) -> None:
    image.paste(card, (x, y), card)


def _write(
    pen: ImageDraw.ImageDraw,
    at: tuple[int, int],
    text: str,
    size: int,
    colour: str,
    anchor: str = "mm",
    width: int = SIZE[0],
) -> None:
    letters = unicodedata.normalize("NFKD", text[:400])  # the font has little beyond ASCII
    text = "".join(c if " " <= c <= "~" else "?" for c in letters if not unicodedata.combining(c))
    while font(size).getlength(text) > width:
        text = text[:-4] + "..."
    pen.text(at, text, colour, font(size), anchor=anchor)


def _draw_plate(
    pen: ImageDraw.ImageDraw, seat: SeatScene, x: int, y: int, with_total: bool
) -> None:
    fill, ink = (
        (GOLD, BLACK) if seat.to_move or seat.has_won else (PLATE, FADED if seat.is_out else PAPER)
    )
    pen.rounded_rectangle((x - 124, y, x + 124, y + 28), 14, fill)
    if seat.is_dealer:
        pen.ellipse((x - 120, y + 4, x - 100, y + 24), PAPER, BLACK)
        _write(pen, (x - 109, y + 14), "D", 14, BLACK)
    held = len(seat.cards) + seat.hidden
    status = "wins" if seat.has_won else "out" if seat.is_out else f"{held} card{'s' * (held != 1)}"
    status += f" | {round(seat.total, 2):+g}" if with_total else ""
    _write(pen, (x + 112, y + 14), status, 14, ink, "rm")
    _write(pen, (x - 94, y + 14), seat.name, 16, ink, "lm", 198 - int(font(14).getlength(status)))


def _draw_hand(
    image: Image.Image, cards: Sequence[Image.Image], x: int, y: int, width: int
) -> None:
    if not cards:
        return
    rows = math.ceil(len(cards) / ((width - WIDTH) // TIGHTEST_STEP + 1))
    per_row = math.ceil(len(cards) / rows)
    step = min(LOOSEST_STEP, (width - WIDTH) // max(1, per_row - 1))
    left = x - (WIDTH + step * (per_row - 1)) // 2
    for index, card in enumerate(cards):
        _put(image, card, left + step * (index % per_row), y + ROW_STEP * (index // per_row))


def _draw_stock(image: Image.Image, pen: ImageDraw.ImageDraw, stock: int, shown: int) -> None:
    x, y = 66, 570
    pen.rounded_rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), 6, None, FADED)
    for depth in range(min(stock, 3)):
        _put(image, back(), x - 2 * depth, y - 2 * depth)
    _write(pen, (x + WIDTH // 2, y + HEIGHT + 14), f"stock {stock}", 15, PAPER)
    _put(image, face(shown), x + 84, y)
    _write(pen, (x + 84 + WIDTH // 2, y + HEIGHT + 14), "trumps", 15, PAPER)
