"""An opponent and a loss that note the arguments that they are given."""

given = {}


class Opponent:
    def __init__(self, n, flag, sizes: str):
        given["opponent"] = n, flag, sizes

    def act_batch(self, views):
        return views.action_mask.argmax(axis=1)


def loss(outputs, batch, network, n, flag, sizes):
    given["loss"] = n, flag, sizes
    return {"small": outputs["values"].square().mean()}
