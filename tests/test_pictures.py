from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import GYM_IDS, play_randomly, start
from PIL import Image

from lingerstone import Record, write_records


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
@pytest.mark.parametrize(
    ("game", "players"), [("linger_longer", 7), ("linger_longer", 2), ("rolling_stone", 6)]
)
def test_a_seats_picture_does_not_depend_on_hidden_cards_but_the_open_one_does(mode, game, players):
    for view, alike in ((1, True), ("all", False)):
        env = start(game, players=players, render_mode=mode, render_view=view)
        play_randomly(env.game, plays=1)
        real = env.render()
        env._game = env.view("player_1").sample(0)
        assert np.array_equal(env.render(), real) == alike


@pytest.mark.parametrize("game", GYM_IDS)
def test_a_seats_replay_page_does_not_depend_on_hidden_cards(game, cli):
    real = play_randomly(start(game).game, plays=6)
    write_records("games.jsonl", [Record.of(real), Record.of(real.view(1).sample(0))])

    def page(episode, *flags):
        out = Path(f"{episode}-{len(flags)}.html")
        cli(
            "replay",
            "games.jsonl",
            "--episode",
            episode,
            "--html",
            out,
            "--agent",
            "counter",
            *flags,
        )
        return out.read_bytes()

    assert page(1, "--seat", 1) == page(2, "--seat", 1)
    assert page(1) != page(2)


def test_a_gif_has_a_frame_for_each_position(cli):
    env = start("linger_longer")
    play_randomly(env.game)
    write_records("game.jsonl", [env.record()])
    cli("replay", "game.jsonl", "--gif", "game.gif")
    with Image.open("game.gif") as animation:
        assert animation.n_frames == len(env.record().deals[0].plays) + 1
    assert "already exists" in cli("replay", "game.jsonl", "--gif", "game.gif", status=2).err


@pytest.mark.filterwarnings("ignore")
def test_gymnasium_records_a_video(tmp_path):
    pytest.importorskip("moviepy")
    env = gymnasium.make(GYM_IDS["linger_longer"], render_mode="rgb_array", illegal="random")
    env = gymnasium.wrappers.RecordVideo(env, "videos", disable_logger=True)
    env.reset(seed=0)
    while not env.step(0)[2]:
        pass
    env.close()
    [video] = (tmp_path / "videos").glob("*.mp4")
    assert video.stat().st_size > 10_000
