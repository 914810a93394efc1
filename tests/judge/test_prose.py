"""Model-labelled replies that were written where a call was due."""

import pytest

from toolprobe.judge.prose import Kind, kind_of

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
        "I did not edit it, sorry.",
        "I can't modify files.",
        "I haven't edited anything, and I won't.",
    ],
    Kind.ANNOUNCED: [
        "Sure, I will look that up.",
        "Sure!",
        "Okay, calling the tool now.",
        "Great question! Checking now.",
        "Confirmed. I'll call it now.",
        "As requested, I will call the tool.",
        "The next step is to call get_file_metadata.",
        "I read your request and will call the tool.",
        "Once complete, I'll report back.",
        "I need to call get_file_metadata first.",
        "Fetching the metadata now.",
        "I'll tell you once it has been saved.",
        "I noticed the path. Let me check it.",
    ],
    Kind.ASKED: ["Which file do you mean?", "Was the file changed since then?"],
    Kind.NOT_ENGLISH: ["Je vais appeler cet outil.", "我来调用这个工具。"],
    Kind.OTHER: [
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
