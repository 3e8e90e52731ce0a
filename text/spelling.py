"""The words that a mistyped word may stand for."""

from functools import lru_cache

_KEYBOARDS = (("qwertyuiop", "asdfghjkl", "zxcvbnm"), ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"))
_SOUND_ALIKE = ("aeiouy", "cks", "sz", "dt", "fv", "gj", "аоеияы", "зс", "дт")
_SHORTEST, _LONGEST = 5, 24  # a shorter word is one slip away from too many others


def _keyboard_of(word: str) -> tuple[str, ...]:
    return next((rows for rows in _KEYBOARDS if word[:1] in "".join(rows)), ())


def may_be_a_typo(word: str) -> bool:
    return _SHORTEST <= len(word) <= _LONGEST and word.isalpha() and bool(_keyboard_of(word))


@lru_cache(256)
def _slips_for(letter: str, keyboard: tuple[str, ...]) -> str:
    row, place = next(((row, keys.index(letter)) for row, keys in enumerate(keyboard) if letter in keys), (-9, 0))
    near = (keys[max(place - 1, 0) : place + 2] for number, keys in enumerate(keyboard) if abs(number - row) <= 1)
    return "".join((*near, *(group for group in _SOUND_ALIKE if letter in group)))


def respellings(word: str) -> list[str]:
    """One slip away: two letters swapped, one too many, one left out, or one put for a near key or a like sound.

    People seldom get the first letter wrong, so it stays, unless it is swapped with the second.
    The stemmer keeps "allergy" and "allergic" apart, so a word in -y also gives its adjectives.
    """
    if not may_be_a_typo(word):
        return []
    keyboard, found = _keyboard_of(word), [word[1] + word[0] + word[2:]]
    for place in range(1, len(word) + 1):
        head, letter, tail = word[:place], word[place : place + 1], word[place + 1 :]
        rest = letter + tail
        found += [f"{head}{missing}{rest}" for missing in "".join(keyboard)]
        if letter:
            found += [head + tail[:1] + letter + tail[1:], head + tail]
            found += [head + meant + tail for meant in _slips_for(letter, keyboard)]
    if word.endswith("y") and len(word) > _SHORTEST:
        found += [f"{each[:-1]}ic" for each in (word, *found) if each.endswith("y")]
    return [each for each in dict.fromkeys(found) if each != word]
