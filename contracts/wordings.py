"""What plain words say of a concept: the text beside a code, or a title before a name."""

import re

from contextsafe.contracts.terminology import PRONOUN_CODES, PRONOUN_FORMS, RARER_PRONOUNS, meaning, words_of
from contextsafe.contracts.values import PRONOUNS, Concept

# A neutral title, such as Mx, or a professional one fits anyone.
PRONOUNS_OF_TITLES = {
    **dict.fromkeys(("mr", "mister", "master", "mstr", "sir", "herr", "monsieur", "señor"), "he/him"),
    **dict.fromkeys(("mrs", "ms", "miss", "madam", "dame"), "she/her"),
    **dict.fromkeys(("frau", "madame", "mme", "mlle", "sra", "srta", "señora"), "she/her"),
}

# These words surround the one that matters, as in "Identifies as female gender (finding)".
_FILLING = {"identifies", "as", "gender", "identity", "finding", "cis", "cisgender", "transsexual", "typical"}
_FILLING |= {"apply", "setting", "or", "reference", "range", "patient", "pronoun", "pronouns"}
# Keyed by the remaining words, run together.
_WORDINGS = {
    **dict.fromkeys(("female", "woman", "feminine"), "female"),
    **dict.fromkeys(("male", "man", "masculine"), "male"),
    **dict.fromkeys(("nonbinary", "genderqueer"), "nonbinary"),
    **dict.fromkeys(("transwoman", "transgenderwoman", "transgenderfemale", "maletofemale", "mtf"), "trans woman"),
    **dict.fromkeys(("transman", "transgenderman", "transgendermale", "femaletomale", "ftm"), "trans man"),
}
_NO_ANSWER = {
    **dict.fromkeys(("askedbutdeclined", "choosenottodisclose", "prefernottoanswer", "declinedtoanswer"), "declined"),
    **dict.fromkeys(("declined", "refused"), "declined"),
    **dict.fromkeys(("askedbutunknown", "notknown"), "unknown"),
}
# One of each pair is a wider word for the other.
_WIDER = (
    {"female", "trans woman"},
    {"male", "trans man"},
    {"nonbinary", "other"},
    {"nonbinary", "non-conforming"},
    {"nonbinary", "undifferentiated"},
)
_DENIAL = re.compile(r"\b(?:not|neither|both|outside|beyond)\b.*", re.IGNORECASE)
_OF_ANY_CONCEPT = ("declined", "unknown")


def plain_meaning(concept: Concept, text: str) -> str | None:
    """What a standard token says, or words that leave no doubt, such as she/her/hers or Identifies as male."""
    if whole := _meaning_of(concept, text):
        return whole
    # A pick list often joins several wordings of one answer. But one pronoun may belong to a mixed set.
    parts = () if concept == PRONOUNS else re.split(r"[,;()/]", _DENIAL.sub("", text))
    said = {_meaning_of(concept, part) for part in parts if len(part.strip()) > 1} - {None}
    return said.pop() if len(said) == 1 else None


def _meaning_of(concept: Concept, text: str) -> str | None:
    words = [word for word in words_of(text) if word not in _FILLING]
    if found := meaning(concept, text) or _NO_ANSWER.get("".join(words)):
        return found
    if concept == PRONOUNS:
        return next((name for name, forms in PRONOUN_FORMS.items() if words and forms.issuperset(words)), None)
    return _WORDINGS.get("".join(words))


def value_said(concept: Concept, text: str) -> str | None:
    """The same, if it is a value of this concept. "Female" beside a pronoun is none, and nor is "NA"."""
    said = plain_meaning(concept, text)
    if said is None or said in _OF_ANY_CONCEPT:
        return said
    is_pronouns = said in PRONOUN_CODES or said in RARER_PRONOUNS
    return said if said != "absent" and is_pronouns == (concept == PRONOUNS) else None


def agree(one: str | None, other: str | None) -> bool:
    """Whether two meanings can both be true. One that is not known contradicts nothing."""
    return one is None or other is None or one == other or {one, other} in _WIDER
