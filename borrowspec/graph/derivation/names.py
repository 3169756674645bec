"""A LaTeX for each name in a spec, and other letters for the built-in notation where the spec has taken its own."""

import re
import unicodedata
from collections.abc import Collection, Iterable

_LOWER = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_GREEK = {*_LOWER.split(), "omega", "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"}
_SPELLED = {
    unicodedata.lookup(f"GREEK {'CAPITAL' if name.istitle() else 'SMALL'} LETTER {name.replace('mbda', 'mda')}"): name
    for name in _GREEK
}
"""The name of each Greek character."""

_SPARE = {
    r"\theta": (r"\phi", r"\vartheta"),
    "y": ("Y", "r"),
    "n": ("N",),
    "s": ("S",),
    "t": ("T",),
    "k": (r"\ell", "K"),
    "j": ("J",),
    "i": ("h", "I"),
    "w": ("W", r"\omega"),
    "p": ("g", "h"),
    "f": ("h", "g"),
    "m": (r"\eta", r"\xi"),
    "v": (r"\zeta", r"\xi"),
    "d": (r"\Delta", r"\xi"),
    r"\tau": (r"\varsigma",),
    r"\mu": (r"\xi", r"\eta"),
    r"\alpha": (r"\gamma", r"\eta"),
    r"\gamma": (r"\xi", r"\eta"),
    "x": ("X",),
    "c": ("C",),
    "z": ("Z",),
    "L": (r"\Lambda",),
    "F": ("G",),
    **dict.fromkeys(("E", "V", "M", "P", "D", "q", "l", "u", r"\psi", r"\nu", r"\sigma"), ()),
}
"""For each built-in letter, those that may stand in for it."""
_SPARE_FOR_LOOKS = {
    r"\Psi": (r"\Omega",),
    "A": ("Q",),
    "H": ("U",),
    "K": ("W",),
    "R": ("G",),
    "N": ("T", "U"),
    "r": ("h", "I"),
    **dict.fromkeys((r"\lambda", r"\rho", r"\kappa", r"\varepsilon"), (r"\chi", r"\omega", r"\xi")),
    r"\beta": (r"\chi", r"\omega"),
    "h": ("I",),
}
"""The same for those of looks, hazards, groups and meta-regression. They yield to all others, stand-ins included."""
_SHAPES = (("a", "b"), (r"\alpha", r"\beta"), ("A", "B"), (r"\breve{a}", r"\breve{b}"))
_OTHER_DATA = re.compile(r"[ynst]_\{(?![iTC]\}).*|\{?E_\{0\}.*")
"""Such as n_0, which nobody takes for the current trial's n."""
LETTER = re.compile(r"\\(?:mathrm|mathcal|text|operatorname)\{[^}]*\}|\\[a-zA-Z]+|[a-zA-Z]")
"""One letter of a formula: a Latin or a Greek one, or an upright word."""
_STEM_AND_SUBSCRIPT = re.compile(r"([^\W\d_]+)(?:_?([0-9]+)|_([^\W_]+(?:_[^\W_]+)*))?")
"""Letters, then perhaps digits, or words after an underscore."""
_LONGEST_SUBSCRIPT_OF_WORD = 2


def label(name: str) -> str:
    """A name of the spec as words: `no_borrowing` is "no borrowing". One with other punctuation is left as typed."""
    return name.replace("_", " ") if re.fullmatch(r"[^\W_]+([_/][^\W_]+)*", name) else name


def _upright(name: str) -> str:
    name = label(name).replace("_", r"\_")
    return rf"\mathrm{{{name}}}" if name.isascii() and " " not in name else rf"\text{{{name}}}"


def _word(word: str) -> str:
    """A Greek letter, a Latin letter or a number as such; anything else upright."""
    word = _SPELLED.get(unicodedata.normalize("NFKC", word), word)
    if word in _GREEK:
        return f"\\{word}"
    return word if word.isascii() and (len(word) == 1 or word.isdigit()) else _upright(word)


def latex_of(name: str) -> str:
    """The LaTeX of an identifier, or of a name inside a structure, such as `historical/a0` or `informative.mean`."""
    name, _, moment = name.rpartition("/")[2].partition(".")
    if moment:
        return "E_{0}" if moment == "mean" else r"\mathrm{SD}_{0}"
    match = _STEM_AND_SUBSCRIPT.fullmatch(name)
    if not match:
        return _upright(name)
    stem, digits, suffix = _word(match[1]), match[2], match[3]
    # Two words, as in historical_weight, are a phrase and not a symbol with a subscript.
    if stem.endswith("}") and suffix and len(suffix) > _LONGEST_SUBSCRIPT_OF_WORD:
        return _upright(name)
    subscript = digits or suffix
    if not subscript:
        return stem
    return f"{stem}_{{{','.join(map(_word, subscript.split('_')))}}}"


def latex_of_column(name: str) -> str:
    """Of patient i's value in a column. It is upright, so that it is taken for no other letter."""
    return f"{_upright(name)}_{{i}}"


def distinct_latex(names: Iterable[str]) -> dict[str, str]:
    """Primes tell apart the names that would look alike, such as `a0` and `a_0`."""
    found: dict[str, str] = {}
    for name in dict.fromkeys(names):
        latex = base = latex_of(name)
        primes = ""
        while latex in found.values():
            primes += r"\prime"
            latex = f"{{{base}^{{{primes}}}}}"
        found[name] = latex
    return found


def _free_letter(letter: str, spares: Iterable[str], taken: Collection[str]) -> str:
    """The built-in letter itself, or else a spare one that is not built in, or else the letter with an accent."""
    spares = [spare for spare in spares if spare not in _SPARE]
    for candidate in (letter, *spares):
        if candidate not in taken:
            return candidate
    return rf"\breve{{{letter}}}"


def free_letters(theirs: Collection[str], has_substudies: bool = False) -> dict[str, str]:
    """What to print for each built-in letter, given the LaTeX of the user's names. Substudies have the index g."""
    taken = set()
    for latex in theirs:
        first_letter = LETTER.search(latex)
        if first_letter and not _OTHER_DATA.fullmatch(latex):
            taken.add(first_letter[0])
    shapes = next(pair for pair in _SHAPES if not taken & set(pair))
    letters = dict(zip("ab", shapes, strict=True))
    taken |= set(shapes)
    if has_substudies:
        letters["g"] = _free_letter("g", (), taken)
        taken.add(letters["g"])
    for letter, spares in (_SPARE | _SPARE_FOR_LOOKS).items():
        letters[letter] = _free_letter(letter, spares, taken)
        taken.add(letters[letter])
    return letters
