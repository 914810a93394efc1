"""Lists the help that a passing trial had from toolprobe, which the user's agent might not give."""

from toolprobe.judge.attribution import Role
from toolprobe.trial.conversation import Conversation


def help_given(conversation: Conversation) -> list[str]:
    """Returns codes such as `forcing`, `reasoning-off`, `without-temperature` and `retry`."""
    quirks, probe = conversation.quirks, conversation.probe
    opening = conversation.evidence.last(Role.OPENING, Role.UNFORCED, Role.RETRY)
    forced = opening is not None and opening.request.choice in ("named", "required")
    lowered = conversation.session.mode.lowers_reasoning and quirks.effort is not None
    dropped = sorted(quirks.omitted - {"effort"} | (set() if quirks.choices else {"tool_choice"}))
    given = {
        "forcing": forced and probe.tool_choice == "strongest",
        f"reasoning-{'off' if quirks.effort == 'none' else quirks.effort}": lowered,
        **{f"without-{parameter}": True for parameter in dropped},
        "further-turn": conversation.further_turn,
        "retry": conversation.retried,
    }
    return [code for code, applies in given.items() if applies]
