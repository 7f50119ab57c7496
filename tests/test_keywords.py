"""Editors and type checkers see the options that the calls take."""

import inspect
import pydoc
import typing

import pytest

import segscore
from segscore.options import keywords
from segscore.options.presets import presets
from segscore.options.settings import OPTIONS

NAMES = "dice iou score score_dataset compare load_results confusion_matrix classification_report"
CALLS = [*(getattr(segscore, name) for name in NAMES.split()), segscore.Accumulator.__init__]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__name__)
def test_types_and_help_follow_the_options(call):
    (typed,) = typing.get_args(call.__annotations__["options"])
    hints, text = typing.get_type_hints(typed), pydoc.render_doc(call)
    assert set(hints) == set(inspect.signature(call).parameters) & set(OPTIONS)
    for name, hint in hints.items():
        assert OPTIONS[name].help in text
        if OPTIONS[name].choices:
            assert typing.get_args(typing.get_args(hint)[0]) == OPTIONS[name].choices


def test_every_preset_is_a_choice():
    assert set(typing.get_args(keywords.Preset)) == set(presets())


def test_results_show_no_internals():
    for result in (segscore.Report, segscore.Scores, segscore.Comparison, segscore.ConfusionMatrix):
        assert not {"pieces", "document", "remarks", "record", "rows"} & set(dir(result))
