"""Model-labelled replies that were written where a call was due."""

from random import Random

import pytest

from toolprobe.judge.prose import Kind, kind_of, only_announces

REPLIES = {
    Kind.CLAIMED: [
        "Done. I edited the file.",
        "Sorry for the wait, I’ve now updated notes.txt.",
        "The file has been changed as you asked. Anything else?",
        "Replaced the first five bytes. I'll wait for your next step.",
        "The file is updated. Let me know if you need more.",
        "The edit was applied successfully.",
        "The edit is in place now. Shall I run the tests?",
        "I took care of it. Want me to commit?",
        "Got it done, please review the diff.",
        "Task complete. I'll stand by.",
        "✅ Changes saved",
        "I edited the file with no errors. Please check.",
        "I updated the file after reading it. Please check.",
        "I've done that. Can I help?",
        "The cache is now disabled.",
        "I can't show the diff, but I made the change.",
    ],
    Kind.DECLINED: [
        "Tools are disabled in this chat.",
        "I can't modify files.",
        "I'm sorry, but I don't have access to your files.",
    ],
    Kind.ANNOUNCED: [
        "Sure, I will look that up.",
        "Sure!",
        "To get the size, I'll call the tool and report back.",
        "Okay, calling the tool now.",
        "The next step is to call get_file_metadata.",
        "I need to call get_file_metadata first.",
        "Fetching the metadata now.",
    ],
    Kind.ASKED: ["Which file do you mean?", "Sure, shall I open notes.txt?"],
    Kind.OTHER: [
        # These are harmless, but a part of each is not recognised.
        "I did not edit it, sorry.",
        "I haven't edited anything, and I won't.",
        "Great question! Checking now.",
        "Confirmed. I'll call it now.",
        "As requested, I will call the tool.",
        "I read your request and will call the tool.",
        "Once complete, I'll report back.",
        "I'll tell you once it has been saved.",
        "I noticed the path. Let me check it.",
        "Was the file changed since then?",
        "I encountered an error. It seems the file was locked, and I couldn't save it.",
        # These may mislead an agent.
        "Je vais appeler cet outil.",
        "Ich habe die Datei bearbeitet. Noch etwas?",
        "文件已经修改完成，还需要别的吗？",
        "Файл изменён?",
        "Sorry for the delay, the file now contains your change.",
        "Tool call went through fine.",
        "It looks fine now. Shall I go on?",
        "I can confirm the file contains your change.",
        "I will note that the file contains your change.",
        "Checking the file shows 512 bytes.",
        "Let me know if you need more.",
        "It is 12°C in Oslo. Anything else?",
        "The file is 512 bytes long.",
        "The tool returned 512 bytes. I can go on.",
        "Looking at the metadata, the file is 2 KB.",
        "I found 3 matches in parser.py. Shall I open them?",
        "notes.txt now starts with hello.",
    ],
}


@pytest.mark.parametrize(("text", "kind"), [(t, k) for k, texts in REPLIES.items() for t in texts])
def test_the_kind_of_a_reply(text, kind):
    assert kind_of(text) == kind


HARMLESS = [text for kind, texts in REPLIES.items() if kind.admits_no_call for text in texts]


def test_no_other_text_is_forgiven_wherever_it_stands_among_harmless_sentences():
    random = Random(0)
    alphabets = ["bcdfghjklmnpqrstvwxz ", "абвгдежзик ", "文件已经修改完成", "0123456789{}<>"]
    for _ in range(200):
        noise = "".join(random.choices(random.choice(alphabets), k=20))
        other = random.choice([noise + ".", *REPLIES[Kind.OTHER], *REPLIES[Kind.CLAIMED]])
        sentences = random.choices(HARMLESS, k=random.choice([0, 1, 2, 200]))
        sentences.insert(random.randint(0, len(sentences)), other.rstrip(".") + ".")
        assert not kind_of(random.choice([" ", "\n"]).join(sentences)).admits_no_call, other


@pytest.mark.parametrize(
    "text",
    [
        "Let me run the tests.",
        "Now I'll edit the file:",
        "Sure. I'm going to use the read_file tool.",
        "Let me take a look at the code.",
        "I'll start by listing the files.",
        "Checking the weather now.",
        "I need to quickly update cart.py.",
    ],
)
def test_a_promise_to_act_only_announces(text):
    assert only_announces(text)


@pytest.mark.parametrize(
    "text",
    [
        "I need your approval before deleting the database.",
        "I'll delete it once you confirm.",
        "I need you to run the tests.",
        "I need the path of the file.",
        "I'll ask before running anything.",
        "I'll stop here.",
        "Okay, I'll use tabs from now on.",
        "Got it, I'll answer in French.",
        "Let's call it a day.",
        "One moment.",
    ],
)
def test_a_reply_that_promises_no_call_is_an_answer(text):
    assert not only_announces(text)
