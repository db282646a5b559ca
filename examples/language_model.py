"""Put a language model through a small suite, with a conversation as its memory of each game.

    python examples/language_model.py [--model google/flan-t5-small] [--players 4] [--deals 2]

A model from Hugging Face needs `transformers` and `torch`. Without `--model`, a stand-in answers
with the last card that it was told of. For a hosted model, write a class like that stand-in's.
"""

import argparse
import functools
import re
from typing import Any, Literal

import lingerstone

Conversation = list[dict[str, str]]  # messages, each with a role and a content

LONGEST_ANSWER = 16  # tokens
LARGEST_BATCH = 16  # conversations

CARD = re.compile(r"\b(?:10|[2-9TJQKA])[CDHS]\b")
# What an answer rejects or only considers, as in "Don't play KS", "If I play KS" and "KS?".
SET_ASIDE = re.compile(r"(?i:\b(?:not|never|avoid|if)|n\Wt)\b[^.,;!\n]*|[^.,;!?\n]*\?")
# The ways in which an answer can single out one card, from the clearest down.
CHOICES = (
    rf"^\W*({CARD.pattern})(?! \w|\W*{CARD.pattern})",  # "7C. That keeps KS for later."
    # "KS can wait, so I play 7C."
    rf"\b(?i:play|choose|pick|answer)(?: is| the)?\W*({CARD.pattern})(?! (?:or )?{CARD.pattern})",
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


class Echo:
    """A stand-in, with all that `TextAgent` needs of a model."""

    name = "echo"

    def has_room_for(self, conversation: Conversation) -> bool:
        return True

    def reply(self, conversations: list[Conversation]) -> list[str]:
        return [CARD.findall(messages[-1]["content"])[-1] for messages in conversations]


@functools.cache
def load(name: str) -> tuple[Any, Any]:
    """A tokenizer and a network. They are kept here so that copies of an agent share them."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

    has_encoder = AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = AutoModelForSeq2SeqLM if has_encoder else AutoModelForCausalLM
    # A prompt that is too long loses its start, since the legal cards come last.
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left", truncation_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, kind.from_pretrained(name, dtype="float32")


class HuggingFaceModel:
    """A chat model, or one such as Flan-T5 that reads a conversation as a single text."""

    def __init__(self, name: str) -> None:
        self.name = name
        tokenizer, network = load(name)
        positions = getattr(network.config, "max_position_embeddings", tokenizer.model_max_length)
        self.longest_prompt = min(positions, tokenizer.model_max_length) - LONGEST_ANSWER

    def tokens(self, conversations: list[Conversation], **options: Any) -> Any:
        tokenizer, _ = load(self.name)
        if tokenizer.chat_template:
            return tokenizer.apply_chat_template(
                conversations, add_generation_prompt=True, return_dict=True, **options
            )
        texts = ["\n\n".join(one["content"] for one in messages) for messages in conversations]
        return tokenizer(texts, **options)

    def has_room_for(self, conversation: Conversation) -> bool:
        tokens = self.tokens([conversation], truncation=True, max_length=self.longest_prompt + 1)
        return len(tokens.input_ids[0]) <= self.longest_prompt

    def reply(self, conversations: list[Conversation]) -> list[str]:
        tokenizer, network = load(self.name)
        fitted = {"padding": True, "truncation": True, "max_length": self.longest_prompt}
        prompts = self.tokens(conversations, return_tensors="pt", **fitted)
        written = network.generate(**prompts, max_new_tokens=LONGEST_ANSWER, do_sample=False)
        if not network.config.is_encoder_decoder:
            written = written[:, prompts.input_ids.shape[1] :]
        return tokenizer.batch_decode(written, skip_special_tokens=True)


class TextAgent:
    """Each seat of each episode has a conversation, in which it is told only what is new."""

    def __init__(self, model: Echo | HuggingFaceModel) -> None:
        self.model = model
        self.name = model.name

    def initial_memory(self, n: int) -> list[Conversation]:
        return [[] for _ in range(n)]

    def act_batch(
        self, views: lingerstone.Views, memory: list[Conversation]
    ) -> tuple[list[str], list[Conversation]]:
        conversations = list(map(self.with_question, views, memory))
        answers = []
        for first in range(0, len(views), LARGEST_BATCH):
            answers += self.model.reply(conversations[first : first + LARGEST_BATCH])
        for conversation, answer in zip(conversations, answers, strict=True):
            conversation.append({"role": "assistant", "content": answer})
        return list(map(card_in, answers)), conversations

    def with_question(self, view: lingerstone.View, so_far: Conversation) -> Conversation:
        """A conversation that outgrows the model begins again, from the rules and this deal."""
        longer = [*so_far, question(view, "new")]
        return longer if self.model.has_room_for(longer) else [question(view, "current")]


def question(view: lingerstone.View, deals: Literal["current", "new"]) -> dict[str, str]:
    """A small model seldom names just one legal card unless it is given them as options."""
    options = [f"- {lingerstone.card_name(card)}" for card in view.legal]
    lines = [view.describe(deals), "Which card do you play?", "OPTIONS:", *options]
    return {"role": "user", "content": "\n".join(lines)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--game", default="linger_longer")
    parser.add_argument("--players", type=int, default=4)
    parser.add_argument("--protocol", type=int, default=1)
    parser.add_argument("--deals", type=int, default=2, help="at each style's table")
    parser.add_argument("--opponents", help="one agent, in place of the protocol's test styles")
    parser.add_argument("--out")
    options = vars(parser.parse_args(arguments))
    name = options.pop("model")
    agent = TextAgent(HuggingFaceModel(name) if name else Echo())
    try:
        # `assume_unchanged` spares the model the deals by which a suite would know it again.
        run = lingerstone.suite(
            agent, illegal="random", workers=1, assume_unchanged=True, **options
        )
    except lingerstone.InputError as error:
        parser.error(str(error))
    print(run)


if __name__ == "__main__":
    main()
