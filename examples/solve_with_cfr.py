"""Solve a small two-player Linger Longer with OpenSpiel, and find agents' exact exploitability.

python examples/solve_with_cfr.py basic runs/linger2-tiny-selfplay-1
"""

import argparse
import itertools
from collections.abc import Iterator

import pyspiel

import lingerstone
import lingerstone.envs.openspiel  # registers the games


def copy_into_cpp(game: pyspiel.Game) -> tuple[pyspiel.Game, dict[str, lingerstone.View]]:
    """The tree as a Gambit game, and a view of each information state, by its name there.

    Solvers walk the tree hundreds of times, which is far quicker without calls back into Python.
    """
    numbers: list[dict[str, int]] = [{}, {}]
    views, serial = {}, itertools.count(1)

    def lines(state: pyspiel.State) -> Iterator[str]:
        if state.is_terminal():
            yield f't "" {next(serial)} "" {{ {" ".join(map(str, state.returns()))} }}'
            return
        actions = state.legal_actions()
        if len(actions) == 1:
            pass  # nothing to choose, so no node
        elif state.is_chance_node():
            odds = " ".join(f'"{card}" {p:.17f}' for card, p in state.chance_outcomes())
            yield f'c "" {next(serial)} "" {{ {odds} }} 0'
        else:
            seat = state.current_player()
            number = numbers[seat].setdefault(
                state.information_state_string(), len(numbers[seat]) + 1
            )
            views.setdefault(f"{seat}.{number}", state.view())
            choices = " ".join(f'"{index}"' for index in range(len(actions)))
            yield f'p "" {seat + 1} {number} "{seat}.{number}" {{ {choices} }} 0'
        for action in actions:
            yield from lines(state.child(action))

    text = "\n".join(['EFG 2 R "copy" { "0" "1" }', *lines(game.new_initial_state()), ""])
    return pyspiel.load_efg_game(text), views


def report(name: str, nash_conv: float) -> None:
    """Exploitability is a best response's gain, averaged over the seats. Payoffs are +1 and -1."""
    print(f"{name}: exploitability {nash_conv / 2:.5f}, or {25 * nash_conv:.2f} points over par")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=["basic"], help="deterministic agents")
    parser.add_argument("--trump", default="dealer_card")
    parser.add_argument("--iterations", type=int, default=200)
    args = parser.parse_args(arguments)

    options = {"players": 2, "ranks": 2, "hand_size": 3, "trump": args.trump}
    game, views = copy_into_cpp(pyspiel.load_game("lingerstone_linger_longer", options))
    solver = pyspiel.CFRPlusSolver(game)
    for _ in range(args.iterations):
        solver.evaluate_and_update_policy()
    solution = solver.tabular_average_policy().policy_table()
    report("CFR+", pyspiel.nash_conv(game, solution))

    for spec in args.agents:
        agent, policy = lingerstone.make_agent(spec), {}
        for key, choices in solution.items():
            view = views[key.rpartition("-")[2]]
            chosen = view.legal.index(agent.act(view))
            policy[key] = [(index, float(index == chosen)) for index, _ in choices]
        report(spec, pyspiel.nash_conv(game, policy))


if __name__ == "__main__":
    main()
