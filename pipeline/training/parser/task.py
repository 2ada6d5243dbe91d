"""Training the parser's tagger."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from itertools import batched
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sayseg.pipeline.training.parser.corpus import Sentence, generate
from sayseg.pipeline.training.parser.grammar import Grammar, read_rules
from sayseg.pipeline.training.parser.inflection import Form, inflect
from sayseg.pipeline.training.trainer import Task
from sayseg.stages.refer.zeroshot.parsing.tagger import Tagger, load_tagger
from sayseg.stages.refer.zeroshot.parsing.tags import Tag
from sayseg.stages.runtime import Runtime

_BUCKET = 12
"""An example is this many sentences of about one length, so that little of the work is on padding."""
_VALIDATION_SENTENCES = 480
_FIRST_RARE_TOKEN = 5000  # the vocabulary is sorted by frequency
_INFLECTED = ("s", "ing", "ed", "est", "ly")
_PADDING = -100

type Bucket = tuple[Sentence, ...]


class ParserTask(Task[Bucket]):
    network: Tagger

    def __init__(self, sentences: int, seed: int, start: Path | None, runtime: Runtime) -> None:
        super().__init__()
        self.network = load_tagger(start, runtime.device) if start else Tagger().to(runtime.device)
        rules = _with_rare_words(read_rules(), self.network.tokenizer.get_vocab())
        drawn = generate(Grammar(rules), _VALIDATION_SENTENCES + sentences, seed)
        self._validation = _buckets(drawn[:_VALIDATION_SENTENCES])
        self._training = _buckets(drawn[_VALIDATION_SENTENCES:])
        self.examples = len(self._training)
        self.load = self._bucket
        self.identity = [hashlib.sha256(repr(rules).encode()).hexdigest(), sentences, str(start)]

    def _bucket(self, number: int, device: str) -> Bucket:
        return self._training[number]

    def losses(self, examples: Sequence[Bucket], progress: float) -> dict[str, Tensor]:
        self.network.eval()  # no sentence comes twice, so dropout would only cost time
        sentences = [sentence for bucket in examples for sentence in bucket]
        classes = [torch.tensor([tag.classes() for tag in sentence.tags]) for sentence in sentences]
        truths = pad_sequence(classes, batch_first=True, padding_value=_PADDING).unbind(-1)
        logits = self.network([sentence.tokens for sentence in sentences])
        return {
            name: functional.cross_entropy(scores.mT, truth.to(scores.device), reduction="sum") / _BUCKET
            for name, scores, truth in zip(Tag._fields, logits, truths, strict=True)
        }

    def validate(self) -> dict[str, list[float]]:
        """Return whether each sentence has all its tags right."""
        exact = []
        for bucket in self._validation:
            predicted = self.network.predict([sentence.tokens for sentence in bucket])
            for sentence, classes in zip(bucket, predicted, strict=True):
                exact.append(float(classes == [tag.classes() for tag in sentence.tags]))
        return {"exact": exact}

    def save(self, file: Path) -> None:
        self.network.save(file)


def _with_rare_words(rules: Mapping[str, str], vocabulary: Mapping[str, int]) -> dict[str, str]:
    """Add words that the rules lack, as nouns and verbs. They teach the tagger to tell an unknown word by its place."""
    known = {*re.findall(r"[a-z]+", " ".join(rules.values()))}
    words = sorted(word for word in vocabulary if re.fullmatch(r"[a-z]{4,}", word) and word not in known)
    nouns = [word for word in words if vocabulary[word] >= _FIRST_RARE_TOKEN and not word.endswith(_INFLECTED)]
    verbs = [word for word in words if all(inflect(word, form) in vocabulary for form in (Form.ING, Form.PAST))]
    return {**rules, "rare_word": " | ".join(nouns), "rare_verb": " | ".join(verbs)}


def _buckets(sentences: Sequence[Sentence]) -> list[Bucket]:
    return [*batched(sorted(sentences, key=lambda sentence: len(sentence.tokens)), _BUCKET, strict=False)]
