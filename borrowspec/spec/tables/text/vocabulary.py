"""What a header or a label looks like, judged by its words and not by a list of whole spellings.

The words are English, German and French, and are written here without their accents.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from borrowspec.spec.tables.text.cells import header_key, words


class ColumnKind(Enum):
    """What a column seems to hold."""

    ERROR = auto()
    """An estimate's error, and nothing else: `sei`, `std.err`, `seTE`."""
    SPREAD = auto()
    """The error or the spread of something: `sd_change`, `age (SD)`."""
    LEVEL = auto()
    INCLUSION = auto()
    EXCLUSION = auto()
    ARM = auto()
    VISIT = auto()
    FREQUENCY = auto()
    PATIENT = auto()


_SPREAD = (
    r"s[ed][im]?|vi|var|variance|sigma|std|s(td?)?(dev|err(or)?)|err(or)?|deviation|"
    r"stand(ard)?(err(or)?|dev(iation)?|fehler|abweichung)|stabw|varianz|ecarttype|erreur(type|standard)?"
)
_OF_ESTIMATE = r"of|the|standard|(log|ln)?(hr|or|rr|irr)|log|ln|te|es|yi?|md|smd|rd|mean|est(imate)?|effect|beta|coef"
_ERROR = re.compile(rf"({_OF_ESTIMATE})*({_SPREAD}){{1,2}}({_OF_ESTIMATE})*|v")
_BOUND = re.compile(r"ci|[lu]c[il]|[lu][bl]|lo|hi|lower|upper")
_LEVEL = re.compile(
    r"(conf(idence)?|ci|level|coverage|alpha|konfidenz|niveau|(de)?confiance)+"
    r"(int(ervall?)?|level|lvl|percent|pct|%)*|intervallevel"
)
_FILLER = r"in|for|from|the|to|is|study|patient|row|meta|ma|analysis|flag|fl|yn|y/n|reasons?|why|because|status|\?"
_TO_INCLUDE = r"incl\w{0,5}|keep|used?|selected|eligible|einschluss|eingeschlossen|retenue?"
_TO_EXCLUDE = r"excl\w{0,5}|omit(ted)?|drop|ignored?|removed?|ausschluss(grund)?|ausgeschlossen|motifd.?exclusion"
_INCLUSION = re.compile(rf"({_FILLER})*({_TO_INCLUDE})({_FILLER})*|inanalysis")
_EXCLUSION = re.compile(rf"({_FILLER})*({_TO_EXCLUDE})({_FILLER})*")
_ARM = re.compile(
    r"(study|trial|planned|actual)?(arm|group|treatment|treat|trt(\d\d)?[pa]?)(arm|group|name)?|"
    r"(studien|behandlungs)?(arm|gruppe)|behandlung|bras|groupe|traitement"
)
_VISIT = re.compile(r"a?visite?(n|no|nr|num|number|id|name)?|timepoint|paramcd|besuch|(mess)?zeitpunkt")
_FREQUENCY = re.compile(r"freq(uency)?|count|n|patients|anzahl|haufigkeit|effectif")
_NUMBERED = r"id|identifier|no|nr|num|number|nummer|numero|code|#|°"
_PERSON = r"subj(ect)?|patient(en)?|participant|person|individual|proband(en)?|teilnehmer|sujet"
_PATIENT_IDS = (
    re.compile(rf"usubjid|unique(subject|patient)({_NUMBERED})"),
    re.compile(rf"(id|n°|numero)?({_PERSON})({_NUMBERED})?|(pat|pt|sub|p|case|record)({_NUMBERED})"),
    re.compile(rf"id|mrn|rand({_NUMBERED})"),
)
"""From the surest. A bare `id` may only number the rows, and a `SUBJID` may start afresh at each site."""
_CONTROL = re.compile(
    r"\b(pla[cz]ebo|pbo|contr[oô]le?|kontrolle|témoin|vehicle|sham|untreated|usual care|standard (of )?care)\b"
)
_LONGEST_HEADER = 60


def _unaccented(text: str) -> str:
    return "".join(sign for sign in unicodedata.normalize("NFD", text) if not unicodedata.combining(sign))


def kind_of(header: str) -> ColumnKind | None:
    """What a column with this header seems to hold, if it is anything that may bear on the result."""
    header = _unaccented(header)
    title = header_key(header)
    if len(title) > _LONGEST_HEADER:
        return None
    patterns = {
        ColumnKind.ERROR: _ERROR,
        ColumnKind.LEVEL: _LEVEL,
        ColumnKind.INCLUSION: _INCLUSION,
        ColumnKind.EXCLUSION: _EXCLUSION,
        ColumnKind.ARM: _ARM,
        ColumnKind.VISIT: _VISIT,
        ColumnKind.FREQUENCY: _FREQUENCY,
    }
    for kind, pattern in patterns.items():
        if pattern.fullmatch(title):
            return kind
    if patient_id_rank(header) is not None:
        return ColumnKind.PATIENT
    for word in words(header):
        if re.fullmatch(_SPREAD, word) or _BOUND.fullmatch(word):
            return ColumnKind.SPREAD
        if re.fullmatch(r"includ(e|ed)", word):
            return ColumnKind.INCLUSION
        if re.fullmatch(r"exclud(e|ed)", word):
            return ColumnKind.EXCLUSION
    return None


def patient_id_rank(header: str) -> int | None:
    """0 for the header that most surely identifies a patient; None for one that does not."""
    title = header_key(_unaccented(header))
    return next((rank for rank, pattern in enumerate(_PATIENT_IDS) if pattern.fullmatch(title)), None)


def control_word(label: str) -> re.Match[str] | None:
    """Where the label, in lower case, names a control arm."""
    return _CONTROL.search(label.casefold().replace("_", " "))


_SUMMARY_HEAD = (
    r"(sub|grand|sous|zwischen)?(totals?|sum|overall|pooled|combined|all|average|mean|median|summary|"
    r"summe|(ins)?gesamt|gepoolt(e[rs]?)?|alle|mittelwert|totale|somme|ensembledes|toutes|tous|moyenne|mediane)"
)
_SUMMARY_TAIL = (
    r"of|all|\d+%ci|\d*(studies|trials|patients|subjects)|effects?|estimate|result|events|"
    r"studien|effekt|schatzer|schatzung|ergebnis|summe|les|etudes|essais|general"
)
_SUMMARY = re.compile(rf"(weighted)?{_SUMMARY_HEAD}({_SUMMARY_TAIL})*|predictioninterval|metaanalysis")
_POOLING = re.compile(
    r"\b(pooled|^overall|overall(?! survival| response)|sub-?total|(random|fixed|common|equal|mixed)[- ]effects?|"
    r"[rfce]e model|(zufallig|fest)en? effekten?|effets? (aleatoire|fixe)s?)\b"
)
"""After a study's name, "overall survival" is its endpoint. At the start it heads the studies of that endpoint."""
_YEAR = re.compile(r"(?<![\d=.,])(19|20)\d\d(?!\d)")
_LONGEST_SUMMARY = 200


def is_summary(label: str) -> bool:
    """Whether a row's name says that it pools others. A name with a year is a study's."""
    text = re.sub(r"\s*=\s*", "=", _unaccented(label.casefold()[:_LONGEST_SUMMARY]))
    if _YEAR.search(text):
        return False
    without_remarks = re.split(r"[(\[:]", text)[0]
    return bool(_SUMMARY.fullmatch(header_key(without_remarks)) or _POOLING.search(text))


class Naming(Enum):
    """What a row's name suggests, beside the names of the other rows."""

    LIKE_A_STUDY = auto()
    """It has a year, is an acronym, or is counted as most rows are: `Alder 1998`, `ALDER-2`, `Study B`."""
    UNLIKE_THE_STUDIES = auto()
    """It is not named so, although most rows are."""
    PLAIN = auto()


def _stem(label: str) -> str:
    """Without the numbers or the last letter that count the rows."""
    return re.sub(r"\d+|\b[A-Z]$", "#", label)


def namings(labels: Sequence[str]) -> list[Naming]:
    """How each row's name compares with those of the others."""
    stems = Counter(map(_stem, labels))
    is_study = [
        bool(_YEAR.search(label)) or label.isupper() or 2 * stems[_stem(label)] > len(labels) for label in labels
    ]
    otherwise = Naming.UNLIKE_THE_STUDIES if 2 * sum(is_study) >= len(labels) else Naming.PLAIN
    return [Naming.LIKE_A_STUDY if like else otherwise for like in is_study]
