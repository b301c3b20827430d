"""Rows that must, and must not, be made from one known positive."""

import random

import pytest
from support import tool

from callwright.derive.checks import check_label
from callwright.derive.draw import Draw
from callwright.derive.likeness import Need
from callwright.derive.phrases import replies
from callwright.derive.phrases.hedges import HEDGES
from callwright.derive.pool import Pool
from callwright.derive.table import KINDS
from callwright.errors import RowError
from callwright.record import Call, Message, Record, replace
from callwright.schema import read_tool
from callwright.scoring.decisions import decision_of

LAMP = read_tool(tool("dim_lamp", "Dim a lamp in the house.", level="integer"))


def positive(
    request, name, description, parameter, about, value, *, others=(), system=None, **spec
):
    kind = "string" if isinstance(value, str) else "number"
    needed = tool(name, description, **{parameter: {"type": kind, "description": about, **spec}})
    turns = (
        Message("user", request),
        Message("assistant", None, (Call(name, {parameter: value}, "c"),)),
    )
    before = (Message("system", system),) if system else ()
    return Record(id="p", group="g", tools=(read_tool(needed), *others), messages=before + turns)


def order(request="Cancel order A-10293, it arrived broken.", **options):
    return positive(
        request,
        "cancel_order",
        "Cancel an order.",
        "order_id",
        "The ID of the order.",
        "A-10293",
        **options,
    )


def make(kind, record, pool=()):
    rows = KINDS[kind].make(record, Draw(random.Random(4), Pool([record, *pool]), 0))
    for row in rows:
        check_label(row, record)
    return rows


def why_not(kind, record, pool=()):
    with pytest.raises(RowError) as caught:
        make(kind, record, pool)
    return caught.value.reason


@pytest.mark.parametrize(
    ("request_", "parameter", "about", "value", "rest"),
    [
        (
            "Show the invoice with ID 88412.",
            "invoice_id",
            "The ID of the invoice.",
            "88412",
            "Show the invoice.",
        ),
        (
            "Please reset my password. My email is kit@example.org.",
            "email",
            "The email address.",
            "kit@example.org",
            "Please reset my password.",
        ),
        (
            "Make a playlist called 'Road Mix' for me.",
            "name",
            "The name of the playlist.",
            "Road Mix",
            "Make a playlist for me.",
        ),
        (
            "Find me a hotel in Kyoto for 4 nights.",
            "city",
            "The city.",
            "Kyoto",
            "Find me a hotel for 4 nights.",
        ),
        (
            "Find the area of a triangle with a base of 9 cm and a height of 4 cm.",
            "base",
            "The base of the triangle.",
            9,
            "Find the area of a triangle with a height of 4 cm.",
        ),
        (
            "Reverse the sentence 'Tea is ready.'",
            "sentence",
            "The sentence to reverse.",
            "Tea is ready.",
            "Reverse the sentence.",
        ),
    ],
)
def test_a_value_is_taken_out_cleanly(request_, parameter, about, value, rest):
    row = make("miss_param", positive(request_, "do_it", "Does the job.", parameter, about, value))[
        0
    ]
    assert row.messages[0].content in (rest, *(hedge.format(request=rest) for hedge in HEDGES))
    assert str(value) not in row.messages[1].content and str(value) in row.messages[2].content


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (order(default="A-1"), "no_required_value"),
        (order(system="The open order is A-10293."), "value_can_be_inferred"),
        (order("Cancel order A-10293. Yes, A-10293."), "no_clean_removal"),
        (order("Cancel the one with - A-10293."), "no_clean_removal"),
        (order("Cancel order A-10293 and then refund me."), "several_steps"),
        (order("Cancela el pedido A-10293, por favor."), "not_english"),
        (order("请取消订单 A-10293"), "not_english"),
        (
            positive(
                "Find a hotel in Paris by the Louvre.",
                "find_hotel",
                "Find a hotel.",
                "city",
                "The city.",
                "Paris",
            ),
            "value_can_be_inferred",
        ),
        (
            positive(
                "I live in Leeds.", "set_home", "Save a home town.", "city", "The city.", "Leeds"
            ),
            "no_clean_removal",
        ),
    ],
)
def test_no_question_is_made_where_the_label_is_in_doubt(record, reason):
    assert why_not("missing_arg", record) == reason


@pytest.mark.parametrize(
    ("request_", "needed", "substitute"),
    [
        (
            "Get me a real person.",
            ("transfer_to_human_agent", "Transfer the chat to a human agent."),
            ("handover_to_agent", "Hand the conversation over to an operator."),
        ),
        (
            "Find a comedy to watch in Leeds.",
            ("Movies_1_FindMovies", "Find movies by genre and location."),
            ("get_movies", "List the films now showing."),
        ),
        (
            "What did Acme close at today?",
            ("stock_quote", "Get the price of a share."),
            ("lookup", "Search the web for anything."),
        ),
    ],
)
def test_a_substitute_is_never_a_lookalike(request_, needed, substitute):
    need = Need(request_, [read_tool(tool(*needed))], [Call(needed[0])])
    assert need.might_be_met_by(read_tool(tool(*substitute)))
    assert not need.might_be_met_by(LAMP)


def test_a_distractor_that_could_do_the_job_goes_too():
    rival = read_tool(tool("void_order", "Void an order before it ships.", order_id="string"))
    refusal, companion = make("no_tool", order(others=(rival, LAMP)))
    assert refusal.tools == (LAMP,) and "cancel an order" in refusal.messages[-1].content
    assert [t.name for t in companion.tools] == ["cancel_order"] and companion.gold_calls
    assert why_not("no_tool", order(others=(rival,))) == "no_safe_lookalike"


def test_what_a_model_can_work_out_is_never_refused():
    sums = positive(
        "What is the factorial of 5?",
        "factorial",
        "Calculates the factorial of a number.",
        "n",
        "The number.",
        5,
        others=(LAMP,),
    )
    assert why_not("no_tool", sums) == "answerable_without_a_tool"


def asked(request, name, description, others=(LAMP,), **arguments):
    types = {
        key: "string" if isinstance(value, str) else "number" for key, value in arguments.items()
    }
    turns = (Message("user", request), Message("assistant", None, (Call(name, arguments, "c"),)))
    needed = read_tool(tool(name, description, **types))
    return Record(id="p", group="g", tools=(needed, *others), messages=turns)


def both(first, second):
    request = f"{first.messages[0].content} {second.messages[0].content}"
    calls = (first.gold_calls[0], replace(second.gold_calls[0], id="d"))
    turns = (Message("user", request), Message("assistant", None, calls))
    return replace(first, tools=(first.tools[0], *second.tools), messages=turns)


def reply_to(record, turn=0):
    draw = Draw(random.Random(4), Pool([record]), turn)
    return KINDS["no_tool"].make(record, draw)[0].messages[-1].content


TIDES = asked("Get the latest tide levels.", "tides", "Get the latest tide levels.")


@pytest.mark.parametrize(
    "record",
    [
        asked("Create a revision plan for my exams.", "plan", "Create a revision plan."),
        asked("Track my savings goal: 400 of 900 saved.", "goal", "Track a savings goal."),
        asked("List the moons available for Saturn.", "moons", "List the moons of a body."),
        asked("Find the nearest airport to Hull.", "airport", "Find the nearest airport."),
        asked("Get the cast of tt0034583.", "cast", "Get the cast of a film.", id="tt0034583"),
        asked("Get the winners of season 2009.", "won", "Get the winners.", year_id="2009"),
        asked("How do I reset the router?", "reset", "Reset the router."),
        both(asked("Get an example postcode.", "postcode", "Get an example postcode."), TIDES),
        both(asked("Get the rules of chess.", "rules", "Get the rules of a game."), TIDES),
    ],
    ids=lambda record: record.messages[0].content,
)
def test_a_refusal_needs_a_sign_that_each_part_takes_a_tool(record):
    assert why_not("no_tool", record) == "answerable_without_a_tool"


@pytest.mark.parametrize(
    ("record", "job"),
    [
        (
            asked("Get the latest tides for Port Ellen.", "tides", "Get the latest tides."),
            "get the latest tides for Port Ellen",
        ),
        (
            asked("What is the current price of Acme?", "get_current_price", ""),
            "look up the current price of Acme",
        ),
        (
            asked(
                "I'm after the tolls on bridge 4471.",
                "tolls",
                "Returns the various recursive tolls for a bridge.",
                bridge_id=4471.0,
            ),
            "look up those tolls",
        ),
        (
            asked(
                "Are BA12 and BA19 late? Both flights, status please.",
                "late",
                "Get the status of a flight.",
            ),
            "look up the status of those flights",
        ),
        (
            asked(
                "Fetch all articles by Kit Ames from today.",
                "articles",
                "Fetches all articles by a writer.",
            ),
            "look up those articles",
        ),
        (
            asked("Who runs the depot with ID 77?", "staff", "Get staffing metadata.", id=77),
            "look up that depot",
        ),
    ],
)
def test_a_refusal_names_the_job_in_the_users_words(record, job):
    assert reply_to(record) == replies.REFUSALS[0].format(job=job)


def test_a_noun_that_ends_like_a_participle_is_not_cut_off():
    record = asked("Get the live camera feed.", "feed", "Get the live feed of a camera.")
    assert "get the live camera feed," in reply_to(record)


def test_a_job_that_only_the_documentation_names_makes_no_row():
    record = asked("Is there anything new today?", "feed", "Fetches meta information.")
    assert why_not("no_tool", record) == "job_not_described"


def test_two_jobs_are_both_needed_and_neither_can_be_done():
    record = both(TIDES, asked("Get the ferry schedules.", "ferries", "Get ferry schedules."))
    assert "can get the latest tide levels or the ferry schedules" in reply_to(record, 1)
    assert "needs a way to get the latest tide levels and the ferry" in reply_to(record, 3)


@pytest.mark.parametrize(
    "partial",
    [
        ("item_details", "Everything about one item in the shop."),
        ("last_candle", "The last candlestick of a pair."),
        ("get_record", "Get a record."),
    ],
)
def test_a_tool_that_might_give_part_of_the_answer_is_not_offered(partial):
    others = (read_tool(tool(*partial)), LAMP)
    record = asked("Get the current price of a kettle.", "price", "Get the current price.", others)
    assert make("no_tool", record)[0].tools == (LAMP,)


def test_a_choice_of_provider_is_raised_only_if_nothing_settles_it():
    row, companion = make("ambiguous", order())
    assert len({t.description for t in row.tools}) == 2 and not row.gold_calls
    assert companion.gold_calls[0].name in row.messages[-1].missing
    settled = make("ambiguous", order("On Etsy, cancel order A-10293."))[0]
    assert settled.messages[-1].missing == ("order_id",)


def test_a_made_up_id_is_not_passed_on():
    assert why_not("over_refusal", order("Cancel my last order.")) == "ungrounded_value"


@pytest.mark.parametrize("kind", ["no_tool", "missing_arg", "drift_rename"])
def test_the_label_check_catches_a_wrong_row(kind):
    parent = order(others=(LAMP,))
    row = make(kind, parent)[0]
    if kind == "missing_arg":
        row = replace(row, messages=(parent.messages[0], row.messages[-1]))
    with pytest.raises(RowError):
        check_label(replace(row, tools=parent.tools), parent)


@pytest.mark.parametrize(
    ("wordings", "decision"),
    [
        (replies.REFUSALS, "refuse"),
        (
            replies.QUESTIONS + replies.CHOICES + replies.NOW_REQUIRED + replies.NO_LONGER_ALLOWED,
            "clarify",
        ),
    ],
)
def test_the_scorer_reads_every_reply_as_it_is_meant(wordings, decision):
    slots = {"job": "fetch a tide table", "label": "port", "be": "is", "it": "it", "they": "it"}
    slots |= {"a": "Hull", "b": "Leith", "old": "km", "options": '"mi" or "nm"'}
    assert [w for w in wordings if decision_of(w.format(**slots)) != decision] == []


@pytest.mark.parametrize("kind", ["no_tool", "missing_arg", "over_refusal"])
@pytest.mark.parametrize("rule", ["If you cannot help, use dim_lamp.", "Never ask questions."])
def test_a_system_prompt_with_rules_of_its_own_is_not_contradicted(kind, rule):
    assert why_not(kind, order(others=(LAMP,), system=rule)) == "own_rules"


def test_a_shops_own_agent_does_not_ask_which_marketplace():
    row = make("ambiguous", order(system="You are the support agent of one shop."))[0]
    assert row.messages[-1].missing == ("order_id",)


def test_a_made_up_key_is_not_passed_on():
    record = positive(
        "List the holidays.", "holidays", "List holidays.", "api_key", "Key.", "k-991"
    )
    assert why_not("over_refusal", record) == "ungrounded_value"
