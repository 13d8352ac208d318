"""Turning documents into rows of word ids."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    """Split each document into words. CamelCase is split, and punctuation other than ' and - is dropped."""
    for document in iterator:
        yield re.findall(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w\-]+", document)


class CategoricalVocabulary:
    """Numbers words in the order in which they are met. Id 0 stands for an unknown word."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        # These names are in pickled vocabularies, and programs read `_mapping` directly.
        self._unknown_token = unknown_token
        self._support_reverse = support_reverse
        self._mapping: dict[Any, int] = {unknown_token: 0}
        self._reverse_mapping: list[Any] = [unknown_token]
        self._freq: dict[Any, int] = {}
        self._freeze = False

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            if self._support_reverse:
                self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] = self._freq.get(category, 0) + count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep the words whose count lies strictly between the limits, and renumber them, commonest first."""
        limit = max_frequency if max_frequency > 0 else float("inf")
        kept = [word for word, count in self._freq.items() if min_frequency < count < limit]
        kept.sort(key=lambda word: (-self._freq[word], isinstance(word, str), word))
        self._freq = {word: self._freq[word] for word in kept}
        self._reverse_mapping = [self._unknown_token, *kept]
        self._mapping = {word: index for index, word in enumerate(self._reverse_mapping)}

    def reverse(self, class_id: int) -> Any:
        if not self._support_reverse:
            raise ValueError("this vocabulary was made with support_reverse=False")
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Learns a vocabulary, and maps each document to `max_document_length` ids, padded with 0."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[str]], Iterable[list[str]]] | None = None,
    ) -> None:
        self.max_document_length = max_document_length
        self.min_frequency = min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[str], unused_y: Any = None) -> VocabularyProcessor:
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def transform(self, raw_documents: Iterable[str]) -> Iterator[np.ndarray]:
        for words in self._tokenizer(raw_documents):
            ids = np.zeros(self.max_document_length, np.int64)
            for position, word in zip(range(len(ids)), words, strict=False):
                ids[position] = self.vocabulary_.get(word)
            yield ids

    def fit_transform(self, raw_documents: Iterable[str], unused_y: Any = None) -> Iterator[np.ndarray]:
        return self.fit(raw_documents).transform(raw_documents)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        for ids in documents:
            yield " ".join(map(self.vocabulary_.reverse, ids))

    def save(self, filename: str) -> None:
        with open(filename, "wb") as file:
            pickle.dump(self, file)

    @classmethod
    def restore(cls, filename: str) -> VocabularyProcessor:
        """Load what `save` wrote, here or under TensorFlow 1. The file is a pickle, so it must be trusted."""
        moved = {each.__name__: each for each in (VocabularyProcessor, CategoricalVocabulary, tokenizer)}

        class Reader(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                if module.startswith("tensorflow") and name in moved:
                    return moved[name]
                return super().find_class(module, name)

        with open(filename, "rb") as file:
            return Reader(file).load()
