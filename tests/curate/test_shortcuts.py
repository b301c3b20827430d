import json
import random

import msgspec
import numpy as np
import pytest

import callwright
from callwright.curate.auc import auc, auc_interval
from callwright.curate.shortcuts import Sample, measure, sample
from callwright.record import Call, Message, Record, Tool


def text(seed, length=10):
    rng = random.Random(seed)
    return " ".join(f"w{rng.randrange(300)}" for _ in range(length))


def record(group, request, kind="source", tools=None, calls=True):
    reply = Message("assistant", None, (Call("t"),)) if calls else Message("assistant", "No.")
    tools = (Tool("t"),) * (1 + group % 7) if tools is None else tools
    return Record(
        group=str(group), kind=kind, tools=tools, messages=(Message("user", request), reply)
    )


def pairs(count=200, request=text, tools=lambda _: None, positive_tools=lambda _: None):
    for group in range(count):
        yield record(group, text(group), tools=positive_tools(group))
        yield record(group, request(group), "no_tool", tools(group), calls=False)


def verdicts(records):
    report = measure(map(sample, records))
    (comparison,) = report.comparisons
    return report, {s.signal: s.verdict for s in comparison.scores if s.verdict != "ok"}


def test_negatives_that_differ_in_nothing_shallow_pass():
    report, found = verdicts(pairs())
    assert not found
    assert not report.findings()
    assert report.comparisons[0].same_groups
    assert {score.auc for score in report.comparisons[0].scores} == {0.5}


def test_one_template_is_flagged_and_named():
    report, found = verdicts(pairs(request=lambda group: f"{text(group, 6)} but sort it yourself"))
    assert found == {"wording": "shortcut"}
    assert [phrase.text for phrase in report.comparisons[0].phrases] == ["but sort it yourself"]
    assert '"but sort it yourself" (100% of them, 0% of calling rows)' in report.findings()[0]
    assert json.loads(msgspec.json.encode(report))["comparisons"][0]["label"] == "no_tool"


def test_length_and_the_number_of_tools_are_noticed_and_overlap_with_the_tools_is_not():
    def fitting(group):
        return (Tool("t", text(group)),) * (1 + group % 7)

    assert verdicts(pairs(request=lambda group: text(group, 6)))[1] == {"length": "shortcut"}
    assert verdicts(pairs(positive_tools=fitting))[1] == {}
    assert verdicts(pairs(tools=lambda _: (Tool("t"),) * 4))[1] == {"tools": "shortcut"}


def test_a_set_without_kinds_or_groups_is_tested_by_decision():
    records = [record(i, text(i) + " maybe" * (i % 2), calls=not i % 2) for i in range(200)]
    report, found = verdicts(records)
    assert (report.comparisons[0].label, report.comparisons[0].same_groups) == ("no_call", False)
    assert found["wording"] == "shortcut"


def test_small_samples_are_not_overread():
    report = measure(map(sample, pairs(5, request=lambda _: "the same")))
    assert not report.comparisons
    assert "too few groups: 5" in report.skipped["no_tool"]
    few = pairs(12, tools=lambda group: (Tool("t"),) * (3 + group % 7))
    assert verdicts(few)[1] == {"tools": "unclear"}
    assert measure([None, sample(Record())]) == measure([])


def test_a_large_set_is_sampled_whatever_its_order():
    def rows(label):
        hashes = (group * 0x9E3779B97F4A7C15 % 2**64 for group in range(60_000))
        return [Sample(group, label, "a request", 0, 3) for group in hashes]

    report = measure(rows("call") + rows("no_tool"))
    (comparison,) = report.comparisons
    assert (comparison.rows, comparison.calling_rows, comparison.same_groups) == (1000, 1000, True)
    assert measure(rows("no_tool") + rows("call")) == report


@pytest.mark.parametrize("length", [3, 150, 2000])
def test_a_request_s_length_counts_the_words_that_its_sample_leaves_out(length):
    found = sample(record(1, text(0, length)))
    assert found.length == length
    assert len(found.request) <= 1001


def test_the_interval_covers_the_true_area():
    rng, labels = np.random.default_rng(0), np.arange(60) < 20
    draws = (auc(rng.normal(size=60) + labels, labels) for _ in range(400))
    intervals = [auc_interval(area, 20, 40) for area in draws]
    assert 0.92 < np.mean([low < 0.7602 < high for low, high in intervals]) < 0.99


def test_the_area_agrees_with_scikit_learn():
    metrics = pytest.importorskip("sklearn.metrics")
    labels = np.arange(400) % 3 == 0
    scores = (np.random.default_rng(0).normal(size=400) + labels).round(1)
    assert auc(scores, labels) == pytest.approx(metrics.roc_auc_score(labels, scores))


def test_requests_about_other_things_are_no_shortcut():
    assert not verdicts(pairs(request=lambda group: text(group).replace("w", "v")))[1]


@pytest.mark.parametrize(
    "template",
    [
        lambda g: f"Please {text(g, 9)}",
        lambda g: f"Could you {text(g % 5, 1)} the {text(g, 1)} business? Any tool will do",
        lambda g: text(1000 + g % 12),
        lambda g: f"{text(2000 + g % 15, 3)} {text(g, 7)}",
    ],
    ids=["a first word", "a frame with slots", "a dozen canned requests", "a pool of hedges"],
)
def test_the_kinds_of_template_that_builders_use_are_caught(template):
    assert verdicts(pairs(request=template))[1].get("wording") == "shortcut"


@pytest.mark.parametrize("name", ["sgd", "snips"])
def test_what_people_wrote_has_no_shortcut(shared, name):
    report = measure(map(sample, callwright.read(shared / f"data/catalogs/{name}/test.jsonl.gz")))
    assert {score.verdict for c in report.comparisons for score in c.scores} == {"ok"}


def test_another_source_s_style_is_no_shortcut():
    ours = [Sample(i, "call" if i % 2 else "no_call", text(i), 0, 3, "a") for i in range(200)]
    theirs = [Sample(i, "call", f"kindly {text(i)}", 0, 9, "b") for i in range(200, 1000)]
    report = measure(ours + theirs)
    assert report.comparisons[0].calling_rows == 100
    assert not report.findings()
