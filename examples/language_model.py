"""Play through any function from text to text, such as a language model.

    python examples/language_model.py [--model NAME] [--deals N]

With `--model`, the function is a chat model from Hugging Face, which needs `transformers`. Without
it, a stand-in answers with the last card that the prompt names.
"""

import argparse
import re
from collections.abc import Callable

import lingerstone

CARD = re.compile(r"\b(?:10|[2-9TJQKA])[CDHS]\b")
# What an answer rejects or only considers, as in "Don't play KS", "If I play KS" and "KS?".
SET_ASIDE = re.compile(r"(?i:\b(?:not|never|avoid|if)|n\Wt)\b[^.,;!\n]*|[^.,;!?\n]*\?")
# The ways in which an answer can single out one card, from the clearest down.
CHOICES = (
    rf"^\W*({CARD.pattern})(?! \w|\W*{CARD.pattern})",  # "7C. That keeps KS for later."
    rf"\b(?i:play|choose|answer)(?: is| the)?\W*({CARD.pattern})",  # "KS can wait, so I play 7C."
    rf"^\W*({CARD.pattern}) (?:because|since|to) ",  # "7C to keep KS for later."
    CARD.pattern,
)


def card_in(answer: str) -> str:
    """The card that an answer chooses. One that is unclear stays as it is, and so is illegal."""
    meant = SET_ASIDE.sub("", answer)
    for pattern in CHOICES:
        if chosen := set(re.findall(pattern, meant)):
            return chosen.pop() if len(chosen) == 1 else answer
    return answer


class TextAgent:
    def __init__(self, reply: Callable[[str], str], name: str) -> None:
        self.reply = reply
        self.name = name

    def act(self, view: lingerstone.View) -> int | str:
        if len(view.legal) == 1:  # there is no choice, so spare the call
            return view.legal[0]
        return card_in(self.reply(f"{view.describe()}\nAnswer with one legal card."))


def chat_model(name: str) -> Callable[[str], str]:
    from transformers import pipeline

    chat = pipeline("text-generation", name, max_new_tokens=16, do_sample=False)

    def reply(prompt: str) -> str:
        conversation = chat([{"role": "user", "content": prompt}])[0]["generated_text"]
        return conversation[-1]["content"]

    return reply


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--deals", type=int, default=20)
    options = parser.parse_args(arguments)
    if options.model:
        agent = TextAgent(chat_model(options.model), options.model)
    else:
        agent = TextAgent(lambda prompt: CARD.findall(prompt)[-1], "echo")
    try:
        result = lingerstone.evaluate(
            agent, "linger_longer", "basic", options.deals, duplicate=False, illegal="random"
        )
    except lingerstone.InputError as error:
        parser.error(str(error))
    print(result)


if __name__ == "__main__":
    main()
