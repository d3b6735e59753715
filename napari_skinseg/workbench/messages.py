"""The panel's messages, with any advice about the command line put in the window's terms."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

# As in "Press Retrain, or run 'skinseg train'", where the window's way is given too.
_COMMAND_LINE_CLAUSE = re.compile(
    r",? or (?:run |with |pass )?(?:'skinseg [^']*'|--set \S+\b)"
    r"|'skinseg [^']*' or "
    r"| See 'skinseg [^']*'\."
    r"|(?<= )--(?:method|set) "
)
_BETWEEN_SENTENCES = re.compile(r"(?<=\.)(\s+)")
# A sentence that names the option is replaced by one that names the control.
_CONTROLS = {
    "--bands": "To use them alone, press “Train on the chosen bands” on the Camera page.",
    "--all": "Label another case, or tick “hold no patient out” under Train → Advanced.",
    "--restore": "To bring one back, list “Removed” under Cases and choose Tidy → Restore.",
    "add --masks": "To use it, choose Study → Add masks. Otherwise delete it.",
    "--lead": "The others' masks count only if you choose another lead under Study → Settings.",
}


@dataclass(frozen=True)
class Message:
    """`result` is a file or folder that the user may want to open."""

    text: str = ""
    is_problem: bool = False
    result: Path | None = None


def for_the_window(message: str, controls: Mapping[str, str] | None = None) -> str:
    """Reword a message that the command line shares. `controls` adds those of an open dialog."""
    sentences = {**_CONTROLS, **(controls or {})}

    def reworded(advice: str) -> str:
        for option, sentence in sentences.items():
            if re.search(rf"(?<![\w-]){option}(?![\w-])", advice):
                return sentence
        return advice

    facts, *advice = _BETWEEN_SENTENCES.split(_COMMAND_LINE_CLAUSE.sub("", message))
    return facts + "".join(map(reworded, advice))
