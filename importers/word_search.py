"""Find known phrases in text, as whole words, whatever their letter case and punctuation."""

from collections.abc import Iterable

from ahocorasick_rs import AhoCorasick

from contextsafe.contracts.terminology import fold, words_of


class WordSearch:
    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = [phrase for phrase in dict.fromkeys(phrases) if words_of(phrase)]
        self._search = AhoCorasick([_spaced(phrase) for phrase in self._phrases])
        # Taking a text apart costs far more than this first look, which most texts fail.
        self._first_look = AhoCorasick([max(words_of(phrase), key=len) for phrase in self._phrases])

    def found_in(self, text: str) -> tuple[str, ...]:
        """The phrases that occur in the text, each once."""
        text = fold(text.encode(errors="replace").decode())  # JSON allows half of a character.
        if not self._first_look.find_matches_as_indexes(text):
            return ()
        matches = self._search.find_matches_as_indexes(_spaced(text), overlapping=True)
        return tuple(sorted({self._phrases[index] for index, _, _ in matches}))


def _spaced(text: str) -> str:
    return f" {' '.join(words_of(text))} "
