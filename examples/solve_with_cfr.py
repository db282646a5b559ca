"""Solve a small two-player Linger Longer with OpenSpiel, and find agents' exact exploitability.

python examples/solve_with_cfr.py basic runs/linger2-tiny-selfplay-1
"""

import argparse
from collections.abc import Iterator

import pyspiel
from open_spiel.python.algorithms import gambit

import lingerstone
import lingerstone.envs.openspiel  # registers the games


def decision_states(state: pyspiel.State) -> Iterator[pyspiel.State]:
    if state.is_player_node():
        yield state
    for action in state.legal_actions():
        yield from decision_states(state.child(action))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=["basic"], help="deterministic agents")
    parser.add_argument("--hand-size", type=int, default=3)
    parser.add_argument("--iterations", type=int, default=300)
    args = parser.parse_args(arguments)

    # The dealer's advantage is large, so figures are averaged over both seats.
    options = {"players": 2, "ranks": 2, "hand_size": args.hand_size}
    game = pyspiel.load_game("lingerstone_linger_longer", options)

    # CFR walks the tree hundreds of times, so give it a copy that lives in C++.
    copy = pyspiel.load_efg_game(gambit.export_gambit(game))
    solver = pyspiel.CFRPlusSolver(copy)
    for _ in range(args.iterations):
        solver.evaluate_and_update_policy()
    report("CFR+", pyspiel.nash_conv(copy, solver.average_policy()))

    states = {
        state.information_state_string(): state
        for state in decision_states(game.new_initial_state())
    }
    for spec in args.agents:
        agent = lingerstone.make_agent(spec)
        choices = {key: agent.act(state.view()) for key, state in states.items()}
        policy = {
            key: [(card, float(card == choices[key])) for card in state.legal_actions()]
            for key, state in states.items()
        }
        report(spec, pyspiel.nash_conv(game, policy))


def report(name: str, nash_conv: float) -> None:
    # Payoffs are +1 and -1, so a point of win rate is worth 0.02.
    exploitability = nash_conv / 2
    print(
        f"{name}: exploitability {exploitability:.5f}, or {50 * exploitability:.2f} points over par"
    )


if __name__ == "__main__":
    main()
