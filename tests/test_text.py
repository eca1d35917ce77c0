from adaptbench.text import plain, plain_lines


def test_control_characters_become_visible_and_the_rest_stays():
    assert plain("a\x1b[31m\n\x9b\u202e\ud800 µ漢[b]\\") == "a\\x1b[31m\\n\\x9b\\u202e\\ud800 µ漢[b]\\"


def test_lines_keep_their_breaks():
    assert plain_lines("a\r\n\tb\x07\n") == ["a", "    b\\x07"]
