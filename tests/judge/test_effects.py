import pytest

from toolprobe.judge.effects import Effect, effect_of


@pytest.mark.parametrize(
    ("name", "arguments", "effect"),
    [
        ("list", None, Effect.READ),
        ("listFiles", None, Effect.READ),
        ("get_list", None, Effect.READ),
        ("update_plan", None, Effect.READ),
        ("fetch", '{"method": "GET"}', Effect.READ),
        ("str_replace_based_edit_tool", {"command": "view"}, Effect.READ),
        ("write_file", "{", Effect.READ | Effect.CHANGE),
        ("shell", {"command": ["bash", "-lc", "cat a | head"]}, Effect.READ | Effect.RUN),
        ("shell", {"command": "cat a > b"}, Effect.ANY),
        ("fetch", '{"method": "post"}', Effect.ANY),
        ("clear_list", None, Effect.ANY),
        ("book_show", None, Effect.ANY),
    ],
)
def test_a_call_is_harmless_only_when_its_name_and_arguments_say_so(name, arguments, effect):
    assert effect_of(name, arguments) == effect
