"""The label hierarchy, from labels as people spell them."""

import re
from collections.abc import Mapping

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.spelling import key, quoted

LEVELS = ("state", "fault", "location", "severity")
HEALTHY = frozenset(["healthy", "normal", "ok", "good", "sound", "baseline", "no_fault", "health", "nominal"])
# These say healthy whatever else a name holds, and those above only beside numbers and plain nouns.
PLAINLY_HEALTHY = re.compile(
    r"healthy|gesund|saine?|san[oa]|saudavel|gezond|intact|intakt|undamaged|faultless|fehlerfrei|正常|健康"
)
NO_FAULT = re.compile(r"(no|non|without)_?(fault|defect|damage)[sy]?|(fault|defect|damage)_?free")
PLAIN_NOUNS = re.compile(
    r"[a-z]|hp|rpm|hz|(motor|machine|bearing|pump|fan|gear|gearbox|rotor|state|condition|operation|run|data"
    r"|signal|sample|class|recording|test|train|load|speed)s?"
)
NAMES_A_FAULT = re.compile(
    r"inner|outer|ball|cage|race|balanc|align|loose|broken|bent|crack|worn|wear|short|eccentric|cavitat|chip"
    r"|spall|pitt|fault|defect|damage"
)
NEGATIONS = frozenset(["not", "no", "non", "nicht", "un", "semi", "less"])
# In a fault column, these say that there is none.
NO = frozenset(["no", "none", "false", "nein", "0", "0.0"])
FAULTY = frozenset(
    ["faulty", "fault", "bad", "damaged", "defective", "defect", "abnormal", "unhealthy", "nok", "failed"]
)
# What people put in a cell that has no value.
BLANKS = frozenset(["", "-", "--", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "?", "unknown"])
SYNONYMS = {
    "fault": {
        "imbalance": "unbalance",
        "unbalanced": "unbalance",
        "misaligned": "misalignment",
        "bearings": "bearing",
    },
    "location": {
        **dict.fromkeys(["inner_race", "inner_ring", "ir"], "inner"),
        **dict.fromkeys(["outer_race", "outer_ring", "or"], "outer"),
        **dict.fromkeys(["rolling_element", "roller"], "ball"),
    },
}
ZERO = re.compile(r"0+(\.0*)?[a-z%]*")


def labels_from(cells: Mapping[str, str]) -> dict[str, str]:
    """The levels that `cells` state or imply. An error starts with the column's name."""
    labels = {level: word for level in LEVELS if (word := _word(level, cells.get(level, ""))) not in BLANKS}
    state = labels.pop("state", None)
    if state is not None and state not in FAULTY and not means_healthy(state):
        raise InputError(
            f"column state: {quoted(cells['state'])} is neither healthy nor faulty. "
            "Write one of those, and put the kind of fault in a fault column."
        )
    says_healthy = means_healthy(labels.get("fault", "")) or (
        state not in FAULTY and _word("fault", cells.get("fault", "")) in NO
    )
    if says_healthy and state in FAULTY:
        raise InputError(
            f"column fault: {quoted(cells['fault'])} contradicts the state faulty. Correct one of them."
        )
    if says_healthy or means_healthy(state or ""):
        for level, word in labels.items():
            if not means_healthy(word) and word not in NO and not ZERO.fullmatch(word):
                raise InputError(
                    f"column {level}: a healthy recording cannot have the {level} {quoted(cells[level])}. "
                    "Empty the cell, or mark the recording faulty."
                )
        return {"state": "healthy"}
    return {"state": "faulty", **labels} if state or "fault" in labels else labels


def means_healthy(name: str) -> bool:
    """Whether a class's name, such as "Normal_0" or "healthy motor", says that nothing is wrong."""
    words = re.findall(r"[^\W\d_]+", NO_FAULT.sub("healthy", key(name).replace("-", "_")))
    others = [word for word in words if word not in HEALTHY and not PLAINLY_HEALTHY.fullmatch(word)]
    if len(others) == len(words) or any(w in NEGATIONS | FAULTY or NAMES_A_FAULT.search(w) for w in others):
        return False
    return any(map(PLAINLY_HEALTHY.fullmatch, words)) or all(map(PLAIN_NOUNS.fullmatch, others))


def labels_of_class(name: str) -> dict[str, str]:
    """The labels that the name of a class folder stands for."""
    word = _word("fault", name)
    if word in NO - {"none"}:  # beside "yes" or "1", it may be either
        return {"state": "faulty", "fault": word}
    return labels_from({"state" if word in FAULTY else "fault": word})


def _word(level: str, cell: str) -> str:
    word = key(cell).removesuffix(".")
    if level == "severity" and re.match(r"[-+−]?[\d.,]", word):
        return re.sub(r"(?<=\d)_(?=\D)", "", word.replace(",", ".").replace("−", "-"))
    word = re.sub(r"(?<=[a-z])-(?=[a-z])", "_", word)
    return SYNONYMS.get(level, {}).get(word, word)
