"""Finds where a request's history breaks the rules for calls and results, and repairs it."""

from collections.abc import Collection, Iterator, Mapping

from toolprobe.dialects.parts import PastCall, PastResult
from toolprobe.dialects.replay import new_ids
from toolprobe.dialects.request import Result
from toolprobe.dialects.view import View
from toolprobe.jsondata import Json, as_dict, dumps
from toolprobe.jsonedits import REMOVE, Place, edited, removal, value_at
from toolprobe.judge.causes import Cause, ClientFault
from toolprobe.text import clip

_NO_RESULT = "Error: this call was not run."


def label(call: PastCall) -> str:
    """Names a call by its tool and its id."""
    return clip(call.tool, 40) + (f" ({clip(call.id.text, 40)})" if call.id.text else "")


def fault_at(request: View, place: Place, cause: Cause, detail: str, rule: str) -> ClientFault:
    """Returns a fault of the entry of the history that holds this place."""
    dialect = request.dialect
    entry = f"{dialect.history_key}[{place[1]}]"
    source = dialect.reasoning_guide if cause == Cause.REASONING_DROPPED else dialect.guide
    return ClientFault(cause, f"In {entry}, {detail}", f"{rule}, as in {source}. See {entry}.")


def breaches(request: View) -> Iterator[ClientFault]:
    """Yields each place at which calls and results do not pair up."""

    def breach(place: Place, detail: str, rule: str) -> ClientFault:
        return fault_at(request, place, Cause.INVALID_HISTORY, detail, rule)

    for call in repeated_ids(request):
        detail = f"the call {label(call)} has another call's id. Give each call its own."
        yield breach(call.place, detail, "A result finds its call by the call's id")
    for result in _orphans(request):
        name = clip(dumps(result.id.value or result.name.value), 40)
        detail = f"no call awaits the result for {name}. Send the call first, and its result once."
        yield breach(result.place, detail, "Each result must answer one earlier call")
    for call in _arguments_as_text(request):
        detail = f"the call {label(call)} has its arguments as text. Send them as an object."
        yield breach(call.place, detail, "This API takes a call's arguments only as an object")
    if _opens_with_call(request):
        detail = "the conversation opens with a call. Keep the user's message that led to it."
        yield breach(request.calls[0].place, detail, "A call must follow a user's turn or a result")
    for _, call, between in _unanswered_in_turn(request):
        detail = (
            f"a message comes between the call {label(call)} and its result. Send the turn's"
            " results first, and together."
            if between
            else f"the call {label(call)} has no result. Send one, even if it is only an error."
        )
        yield breach(between or call.place, detail, "Results must directly follow their calls")


def repeated_ids(request: View) -> Iterator[PastCall]:
    """Yields each call that has the id of another in its turn. A later turn may reuse an id."""
    for span in request.model_spans:
        seen = set()
        for call in (call for turn in request.turns[span] for call in turn.calls):
            if call.id.value and dumps(call.id.value) in seen:
                yield call
            seen.add(dumps(call.id.value))


def _arguments_as_text(request: View) -> list[PastCall]:
    return [c for c in request.calls if request.dialect.object_arguments and c.arguments.text]


def _opens_with_call(request: View) -> bool:
    is_whole = request.dialect.strict_turns and not request.is_stored_on_server
    return is_whole and any(turn.calls for turn in request.turns[:1])


def _orphans(request: View) -> list[PastResult]:
    orphans = [result for call, result in request.pairs if result and not call]
    return [] if orphans and request.is_stored_on_server else orphans


def _unanswered_in_turn(request: View) -> Iterator[tuple[slice, PastCall, Place]]:
    """Yields each call that has no result, or else with the place of a message before that."""
    results = {call.place: result for call, result in request.pairs if call}
    for span in request.model_spans:
        direct, between = set(), Place()
        for number in range(span.stop, len(request.turns)):
            turn = request.turns[number]
            text = turn.texts[0].place if turn.text else None
            direct |= {each.place for each in turn.results if not text or each.place < text}
            if text or not turn.results or request.dialect.strict_turns:
                between = turn.place
                break
        for call in (call for turn in request.turns[span] for call in turn.calls):
            if not (result := results[call.place]) or result.place not in direct:
                yield span, call, between if result else ()


def repaired(request: View) -> View:
    """Returns the request with no breach. No result is lost, and a missing one becomes an error."""
    fresh, repeated = new_ids("nine-characters"), {call.place for call in repeated_ids(request)}
    renamed = (
        (pair, next(fresh)) for pair in request.pairs if pair[0] and pair[0].place in repeated
    )
    request = request.apply(
        {part.id.place: new for pair, new in renamed for part in pair if part},
        {call.arguments.place: as_dict(call.parsed) for call in _arguments_as_text(request)},
    )
    dialect, orphans = request.dialect, {each.place for each in _orphans(request)}
    as_text = {
        number: [
            dialect.say("user", f"Result: {r.text}") for r in turn.results if r.place in orphans
        ]
        for number, turn in enumerate(request.turns)
    }
    request = _spliced(request, orphans, as_text)
    results = {call.place: result for call, result in request.pairs if call and result}
    moved: set[Place] = set()
    answers = {}
    for span, _, _ in _unanswered_in_turn(request):
        calls = [call for turn in request.turns[span] for call in turn.calls]
        missing = [Result(c.id.value, [_NO_RESULT], error=True, name=c.tool) for c in calls]
        errors = dialect.view_of(dialect.results(missing))
        slots = zip(errors.results, calls, strict=True)
        real = {slot.place: results[c.place].place for slot, c in slots if c.place in results}
        edits = {slot: value_at(request.body, place) for slot, place in real.items()}
        answers[span.stop - 1] = errors.apply(edits).history
        moved.update(real.values())
    request = _spliced(request, moved, answers)
    opening = [dialect.say("user", "Continue.")] * _opens_with_call(request)
    return request.apply(request.set_history([*opening, *request.history]))


def _spliced(request: View, results: Collection[Place], added: Mapping[int, list[Json]]) -> View:
    """Removes these results, and adds entries after those with the given numbers."""
    history = []
    for number, (turn, entry) in enumerate(zip(request.turns, request.history, strict=True)):
        gone = [each.place[len(turn.place) :] for each in turn.results if each.place in results]
        kept = edited(entry, removal(gone))
        if kept is not REMOVE and (not gone or value_at(kept, gone[0][:-1])):
            history.append(kept)
        history += added.get(number, [])
    return request.apply(request.set_history(history))
