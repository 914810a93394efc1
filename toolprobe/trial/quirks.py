"""What a route needs its requests to look like: from its catalogue, then from its refusals."""

import re
from dataclasses import dataclass, replace
from typing import Self

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.base import Choice
from toolprobe.dialects.reply import Failure
from toolprobe.jsondata import Json
from toolprobe.judge.causes import Cause
from toolprobe.judge.refusals import Refusal, is_about_cap, is_too_long, words_of
from toolprobe.services.route import Route
from toolprobe.store.mode import Mode

LATER_CAP = 256
REASONING_ROOM = 2048
LARGEST_CAP = 8192

_EFFORT_KEYS = ("reasoning", "reasoning_effort", "thinking", "output_config")
_EXTRAS = ("temperature", "stream_options")
_OPTIONAL = (*_EXTRAS, "store")
_AUTO = ("auto", {"type": "auto"})
_CAP_NAMES = ("max_tokens", "max_completion_tokens")
"""As a catalogue lists them, whatever the dialect."""


@dataclass(frozen=True)
class Quirks:
    choices: tuple[Choice, ...]
    """The values of `tool_choice` that have not been refused, strongest first."""
    effort: str | None
    cap_name: str = "max_tokens"
    """Used by the dialects that know this spelling."""
    capped: bool = True
    omitted: frozenset[str] = frozenset()
    least_cap: int = 0
    notes: tuple[str, ...] = ()
    has_called: bool = False

    @classmethod
    def of(cls, route: Route, mode: Mode) -> Self:
        notes = []
        choices: tuple[Choice, ...] = ("named", "required", "auto")
        choices = tuple(c for c in choices if c not in route.refused_choices)
        if not route.takes("tool_choice"):
            choices = ()
            notes.append("Sent no tool_choice, which the endpoint does not list.")
        elif choices[:1] != ("named",):
            notes.append("Did not force by name, which the endpoint lists as unsupported.")
        if not route.takes("temperature"):
            notes.append("Sent no temperature, which the endpoint does not list.")
        cap_names = [name for name in _CAP_NAMES if route.takes(name)]
        cap_name = next(iter(cap_names), "max_tokens")
        if not cap_names:
            notes.append("Sent no token cap, since the endpoint lists none.")
        elif cap_name in DIALECTS[mode.dialect].cap_keys[1:]:
            notes.append("Sent the token cap as max_completion_tokens, as the endpoint lists it.")
        if route.ambiguous:
            notes.append("Several endpoints share this tag, and any of them may have answered.")
        effort = _effort(route, mode)
        if effort is None and mode.reasoning not in ("least", "default"):
            notes.append("Set no reasoning effort, which the endpoint does not list.")
        reasons = route.must_reason or effort not in (None, "none")
        return cls(
            choices=choices,
            effort=effort,
            cap_name=cap_name,
            capped=bool(cap_names),
            omitted=frozenset([] if route.takes("temperature") else ["temperature"]),
            least_cap=REASONING_ROOM if reasons else 0,
            notes=tuple(notes),
        )

    def applied(self, body: Json, dialect: str) -> Json:
        usual, *others = DIALECTS[dialect].cap_keys
        respelled = {usual: self.cap_name} if self.cap_name in others else {}
        return {respelled.get(k, k): v for k, v in body.items() if k not in self.omitted}

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def without_named_parameter(self, error: Failure, body: Json, mode: Mode) -> Self | None:
        """Leaves out or respells a parameter that an error complains of."""
        words = words_of(error)
        if re.search(r"tool[ _-]?choice|messages[.\[]\d|reasoning_content|signature", words):
            return None
        for name in _OPTIONAL:
            if name in body and re.search(rf"\b{name}\b", words):
                changed = replace(self, omitted=self.omitted | {name})
                return changed.noting(f"Sent no {name}, which the route refuses.")
        too_small = re.search(r"greater than|at least|minimum|too (?:small|low)|>=", words)
        if is_about_cap(error) and too_small and self.capped and self.least_cap < REASONING_ROOM:
            changed = replace(self, least_cap=REASONING_ROOM)
            return changed.noting(
                f"Allowed {REASONING_ROOM} tokens; the route refuses a small cap."
            )
        refused = re.search(r"unsupported|not supported|unknown|unrecognized|deprecated", words)
        can_respell = "max_completion_tokens" in DIALECTS[mode.dialect].cap_keys
        if can_respell and "max_tokens" in body and "max_tokens" in words:
            if (refused or "max_completion_tokens" in words) and not is_too_long(error):
                changed = replace(self, cap_name="max_completion_tokens")
                return changed.noting("Sent max_completion_tokens; the route refuses max_tokens.")
            return None
        if not re.search(r"reasoning|thinking|effort", words) or "budget_tokens" in words:
            return None
        if body.keys() & set(_EFFORT_KEYS) and self.effort and "effort" not in self.omitted:
            least_cap = REASONING_ROOM if self.effort == "none" else self.least_cap
            changed = replace(self, effort=None, omitted=self.omitted | {"effort"})
            changed = replace(changed, least_cap=least_cap)
            return changed.noting(f"Set no reasoning effort; the route refuses {self.effort}.")
        if "tools" in words and mode.reasoning == "least" and "effort" not in self.omitted:
            changed = replace(self, effort="none")
            return changed.noting("Turned reasoning off; the route refuses it beside tools.")
        return None

    def with_weaker_choice(self, sent: Choice | None, refusal: Refusal) -> Self | None:
        """Steps down from a `tool_choice` that was refused, even if the error does not say so."""
        if sent not in self.choices or (sent == "auto" and refusal.cause != Cause.CHOICE_REJECTED):
            return None
        weaker = self.choices[self.choices.index(sent) + 1 :]
        notes = tuple(note for note in self.notes if not note.startswith("Stepped down"))
        changed = replace(self, choices=weaker, notes=notes)
        used = f"tool_choice {weaker[0]}" if weaker else "no tool_choice"
        return changed.noting(f"Stepped down to {used}; the route refuses {sent}.")

    def unforced(self, why: str) -> Self:
        choices = tuple(choice for choice in self.choices if choice == "auto")
        return replace(self, choices=choices).noting(f"Stopped forcing the call, after {why}.")

    def without_extras(self, body: Json, route: Route) -> Self | None:
        """The last resort after an error that names nothing: send only what is needed."""
        extras = [name for name in _EXTRAS if name in body and route.parameters is None]
        if self.effort == "none":
            extras.append("effort")
        if not extras and self.choices == ("auto",) and body.get("tool_choice") in _AUTO:
            changed = replace(self, choices=())
            return changed.noting("Sent no tool_choice, after an unexplained refusal.")
        if not extras:
            return None
        effort = None if "effort" in extras else self.effort
        changed = replace(self, effort=effort, omitted=self.omitted | set(extras))
        return changed.noting(f"Sent no {' or '.join(extras)}, after an unexplained refusal.")


def _effort(route: Route, mode: Mode) -> str | None:
    if mode.reasoning == "default" or not route.takes("reasoning"):
        return None
    if mode.reasoning != "least":
        return mode.reasoning
    if route.parameters is None:
        return None  # nothing says whether this server knows the parameter
    if not route.must_reason:
        return "none"
    return next((effort for effort in reversed(route.efforts) if effort != "none"), None)
