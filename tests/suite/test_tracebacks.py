import pytest

from adaptbench.engine.task import Task
from adaptbench.settings import validate
from adaptbench.suite.tracebacks import user_traceback


def test_our_frames_are_left_out_of_every_link_of_the_chain():
    with pytest.raises(ExceptionGroup) as caught:
        try:
            validate({"seed": -1})
        except ValueError as error:
            raise ExceptionGroup("both", [error, KeyError("other")]) from error
    text = user_traceback(caught.value)
    assert 'validate({"seed": -1})' in text and "seed must be" in text and "KeyError" in text
    assert "settings.py" not in text


def test_the_generated_constructor_of_a_class_of_ours_is_left_out():
    with pytest.raises(ValueError) as caught:
        Task(3)
    assert user_traceback(caught.value).count("File ") == 1


def test_an_error_that_never_met_the_users_code_has_no_traceback():
    with pytest.raises(ValueError) as caught:
        validate({"seed": -1})
    assert user_traceback(caught.value.with_traceback(caught.tb.tb_next)) is None
