"""Your own agent, in an evaluation and in a tournament.

python examples/own_agent.py
lingerstone tournament examples.own_agent:Cautious basic counter --game linger_longer
"""

import lingerstone


class Cautious:
    """Plays its lowest card, and a trump only when it has to. An agent needs only `act`."""

    def act(self, view: lingerstone.View) -> int:
        return min(view.legal, key=lambda card: (card // 13 == view.trump, card % 13))


if __name__ == "__main__":
    for game in ("linger_longer", "rolling_stone"):
        print(lingerstone.evaluate(Cautious(), game, against="basic", deals=200))
