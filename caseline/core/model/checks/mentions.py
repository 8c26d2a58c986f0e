"""Which of some possible answers an output gives. One that it denies, doubts or only passes by does not count."""

import re
from collections.abc import Mapping, Sequence

from caseline.core.model.checks.amounts import NUMBER_WORDS
from caseline.core.model.checks.conclusions import HEDGE, RETRACTION

Spellings = Mapping[str, int]
"""The number of the possible answer that each spelling stands for. See `spelling`."""

_LETTER = r"A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u0dff\u0f00-\u1fff"
_JOINER = re.compile(rf"(?<=[{_LETTER}0-9])(?:_+|-(?=[{_LETTER}])|(?<=[{_LETTER}])-)(?=[{_LETTER}0-9])")
_TOKEN = re.compile(
    rf"(?:(?<![{_LETTER}0-9)])-)?[0-9]+(?:\.[0-9]+)?(?![{_LETTER}0-9])|[{_LETTER}0-9]+(?:'t\b)?|[^ \"'$]", re.ASCII
)
_WORD = re.compile(rf"[{_LETTER}0-9]")
_NEEDLESS_ZEROS = re.compile(r"^0(?=[0-9]\Z)|\.0+\Z|(?<=\.[0-9])0+\Z|(?<=\.[0-9][0-9])0+\Z")
_ARTICLES = ("a", "an", "the")
_BRACKETS = ("(", ")", "[", "]", "{", "}", "<", ">")
_SUFFIXES = ("+", "#", "^", "*")
_LINKS = (
    *("is", "are", "was", "were", "be", "s", "as", "in", "on", "at", "by", "of", "to", "for", "from", "with"),
    *("called", "named", "because", "since", "which", "who", "that", "and", "or", *_ARTICLES),
)
_LEAST_WORDS_OF_A_SEQUENCE = 4
_MOST_TOKENS_OF_A_REMARK = 4

# These patterns read a text whose tokens are joined by spaces, with `§` and its number for each possible answer.
_MENTION = re.compile(r"§([0-9]+)")
_SENTENCES = re.compile(r"(?<=[.!?\n]) ")
_CLAUSES = re.compile(r"[.!,;:\n]")
_CONCLUDING = re.compile(r"^(?:so|therefore|thus|hence|overall|in (?:conclusion|summary|short)|all in all)\b", re.ASCII)
_OPENING = re.compile(r"^(?:[(\[] )?§([0-9]+) (?:[)\]] )?(?:[.!,:;)\]\n—–-] |because |since )")
_REASONS = re.compile(r" (?:because|since|which|given that|, as) ")
_DOUBT = re.compile(
    r"\bor\b|/ §|§[0-9]+ /|\?|\b(?:if|whether)\b[^,]*§"
    r"| (?:oder|ou|oppure|или|或(?: 者)?|还 是) §|§[0-9]+ (?:oder|ou|o|oppure|или|或|还 是) |^[^ ]+ o §",
    re.ASCII,
)
_DENIAL_BEFORE = re.compile(
    r"(?:(?:\b(?:not(?! only)|never|neither|nor|cannot|than|unlike|except|instead of)|n't)\b(?:(?!but |§)[^.,;:!?\n])*"
    r"|\b(?:no|non|without) "
    r"|(?:^| )(?:nicht|keine?|pas|niet|geen|não(?: é)?|no es|non è|не|不 是) (?:[^ §.,;:!?\n]{1,3} )?)\Z",
    re.ASCII,
)
_DENIAL_AFTER = re.compile(
    r"^(?: [)\]])? (?:(?:is|are|was|were|would be) (?:not|wrong|incorrect|a common)|(?:is|was|ca)n't|cannot)\b",
    re.ASCII,
)
_SET_ASIDE = re.compile(
    r"^.{0,80}?\b(?:think|say|believe|assume|guess|seems?|sounds?|looks?)\b[^§]{0,80}§.{0,80}? but (?=.* (?:is|s) )",
    re.ASCII,
)
_SECOND_THOUGHT = re.compile(
    r"^(?:or|maybe|perhaps|no ,|wait|correction|on second|actually (?:, )?(?:no|it|the))\b", re.ASCII
)
_BARE_LIST = re.compile(r"^(?:- )?(?:[^.,;\n ]+ ){1,2}(?:[,;\n] (?:- )?(?:[^.,;\n ]+ ){1,2}){2,}(?:\. )?\Z")
_ONE_OF_TWO = re.compile(r"§[0-9]+ and (?:[^. ]+ ){1,2}(?:\. )?\Z|[^, ] and §")


def tokens(text: str) -> list[str]:
    """The words, numbers, signs and line breaks of a plain text. `card_arrival` is two words, and quotes are none."""
    return _TOKEN.findall(_JOINER.sub(" ", text.replace("§", "¶")))


def folded(token: str) -> str:
    """One spelling for a word in any letter case, and for a number."""
    word = token.upper().lower()
    return str(NUMBER_WORDS[word]) if word in NUMBER_WORDS else _NEEDLESS_ZEROS.sub("", word)


def spelling(text: str) -> str:
    """What is left of an answer without what no one means: letter case, an article, commas and a closing stop."""
    kept = [folded(token) for token in tokens(text) if token not in (",", "\n")]
    while len(kept) > 1 and kept[-1] in (".", "!"):
        del kept[-1]
    if len(kept) > 1 and kept[0] in _ARTICLES and kept[1] not in _LINKS and len(kept[1]) > 1:
        del kept[0]
    return " ".join(kept)


def marked(found: Sequence[str], spellings: Spellings, known: Mapping[int, int]) -> str:
    """The tokens as one text, with `§N` for each possible answer. `known` has those that were found by position."""
    words = [folded(token) for token in found]
    by_first_word: dict[str, list[list[str]]] = {}
    for text in sorted(spellings, key=len, reverse=True):
        by_first_word.setdefault(text.split(" ")[0], []).append(text.split(" "))
    pieces, start = [], 0
    while start < len(words):
        piece, end = f"§{known[start]}" if start in known else words[start], start + 1
        for wanted in by_first_word.get(words[start], ()):
            wanted_end = _end_of(wanted, words, start)
            if wanted_end and not (start in known and len(wanted) == 1):
                piece, end = f"§{spellings[' '.join(wanted)]}", wanted_end
                break
        pieces.append(piece)
        start = end
    return " ".join(pieces) + " "


def _end_of(wanted: list[str], words: list[str], start: int) -> int | None:
    """Where a spelling that starts here ends. None if it is not there, or is part of something longer."""
    end = start
    for word in wanted:
        if words[end : end + 1] == [","]:
            end += 1
        if words[end : end + 1] != [word]:
            return None
        end += 1
    neighbours = words[max(0, start - 1) : start] + words[end : end + 1]
    if all(word in _BRACKETS for word in wanted):
        return None if any(word in _BRACKETS for word in neighbours) else end
    if len(wanted) >= _LEAST_WORDS_OF_A_SEQUENCE and any(_WORD.search(w) and w not in _LINKS for w in neighbours):
        return None
    return None if any(word in _SUFFIXES for word in words[end : end + 1]) else end


def given(text: str, *, several: bool = False) -> set[int]:
    """The possible answers that a marked text gives. Only with `several` may it list them."""
    if not several and _BARE_LIST.search(text) and not _is_explained(text):
        return set()
    opening = None if several else _OPENING.search(text)
    if opening and _stands(int(opening[1]), text[opening.end() - 2 :]):
        return {int(opening[1])}
    answers: set[int] = set()
    for sentence in _deciding_sentences(text):
        claim = _REASONS.split(sentence)[0] + " "
        claim = _SET_ASIDE.sub("", claim if "§" in claim else sentence)
        if "§" in claim and (HEDGE.search(claim) or _DOUBT.search(claim)):
            return set()
        if _SECOND_THOUGHT.search(claim):
            answers = set()
        for number, is_affirmed in stances(claim):
            is_alone = several or not _ONE_OF_TWO.search(claim.rstrip(" ") + " ")
            answers = answers | {number} if is_affirmed and is_alone else answers - {number}
    return answers


def stances(text: str) -> list[tuple[int, bool]]:
    """Each possible answer in a marked text, and whether it is affirmed and not denied."""
    found = []
    for mention in _MENTION.finditer(text):
        before, after = text[max(0, mention.start() - 120) : mention.start()], text[mention.end() :][:60]
        found.append((int(mention[1]), not (_DENIAL_BEFORE.search(before) or _DENIAL_AFTER.search(after))))
    return found


def _is_explained(text: str) -> bool:
    """Whether short phrases such as "yes, it is, always" are a sentence and no list."""
    return any(word in _LINKS for word in text.split(" "))


def _stands(number: int, rest: str) -> bool:
    """Whether the rest of an output only explains the answer that it opens with."""
    if RETRACTION.search(rest) or any(_CONCLUDING.search(sentence) for sentence in _SENTENCES.split(rest)):
        return False
    for clause in _CLAUSES.split(rest):
        words = clause.strip(" )]—–-")
        is_remark = len(words.split(" ")) <= _MOST_TOKENS_OF_A_REMARK
        has_rival = any(is_affirmed and other != number for other, is_affirmed in stances(clause))
        is_next_item = has_rival and _OPENING.search(f"{words} ")
        if words.startswith("or ") or is_next_item or (is_remark and (has_rival or HEDGE.search(words))):
            return False
    return True


def _deciding_sentences(text: str) -> list[str]:
    """Those from a closing "so" on, or else the first two and the last two. The others are reasoning."""
    sentences = [sentence for sentence in _SENTENCES.split(text) if sentence.strip(" .\n")]
    for place in range(max(0, len(sentences) - 2), len(sentences)):
        is_conclusion = _CONCLUDING.search(sentences[place])
        ends_reasoning = place == len(sentences) - 1 and place > 1
        if is_conclusion and ("§" in sentences[place] or ends_reasoning):
            return sentences[place:]
    return sentences if len(sentences) <= 4 else [*sentences[:2], *sentences[-2:]]
