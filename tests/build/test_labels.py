"""What each kind makes of one row, and the rows from which it must make nothing."""

import json
import random
from collections import Counter

import pytest
from airline_tools import TOOLS as AIRLINE
from support import call, chat, tool, write_jsonl

import callwright
from callwright.derive.bank import language_of, phrases, requests
from callwright.derive.decision_point import label_questions
from callwright.derive.kinds import Draw
from callwright.derive.pool import Pool
from callwright.derive.registry import KINDS
from callwright.derive.rewriter import Editor
from callwright.derive.verify import check_row
from callwright.errors import RowError
from callwright.record import Message, replace

FROM_ROWS = [name for name, kind in KINDS.items() if kind.make]
LAMP = tool("dim_lamp", "Dim a lamp in the house.", level="integer")


def text(description, **more):
    return {"type": "string", "description": description, **more}


def said(role, content):
    return {"role": role, "content": content}


@pytest.fixture
def read(tmp_path):
    def records(*rows):
        rows = [{"id": f"r{n}", **row} for n, row in enumerate(rows)]
        return list(map(label_questions, callwright.read(write_jsonl(tmp_path / "in.jsonl", rows))))

    return records


def outcomes(kind, records, seeds=12):
    """For each seed, the row that the first record gives, or the reason why it gives none."""
    kind, pool = KINDS[kind], Pool(records)
    for seed in range(seeds):
        draw = Draw(random.Random(seed), pool, Editor(seed))
        try:
            point = kind.points(records[0])[-1]
            row = kind.make(point, draw)
            kind.check(row, point, draw)
            check_row(row)
            yield row
        except RowError as error:
            yield error.reason


def made(kind, records, seeds=12):
    return [row for row in outcomes(kind, records, seeds) if not isinstance(row, str)]


def order(request="Please cancel the order with ID A-10293.", system=None, others=(), **spec):
    cancel = tool("cancel_order", "Cancel an order.", order_id=text("The ID of the order.", **spec))
    row = chat(request, [call("cancel_order", order_id="A-10293")], [cancel, *others])
    return row | {"messages": [said("system", system)] * bool(system) + row["messages"]}


def one_value(request, parameter, about, value):
    job = tool("do_job", "Does the job.", **{parameter: text(about)})
    return chat(request, [call("do_job", **{parameter: value})], [job])


def light():
    return chat("Dim the lamp to 40.", [call("dim_lamp", level=40)], [LAMP])


@pytest.mark.parametrize(
    ("request_", "parameter", "about", "value", "rest"),
    [
        ("Book a flight to Tokyo.", "city", "The city.", "Tokyo", "Book a flight."),
        ("Set an alarm for 7:30.", "time", "The alarm time.", "7:30", "Set an alarm."),
        ("Make a playlist called Rain.", "title", "The title.", "Rain", "Make a playlist."),
        (
            "Look into the problem called 'Disk is full.'?",
            "title",
            "The title.",
            "Disk is full",
            "Look into the problem?",
        ),
        (
            "Reset my password. My email is a@b.co.",
            "email",
            "The email.",
            "a@b.co",
            "Reset my password.",
        ),
        (
            "Get the bill for room number 412.",
            "room",
            "The room.",
            "412",
            "Get the bill for the room.",
        ),
        (
            "请帮我查询一下订单状态，订单号是88231。",
            "n",
            "订单号",
            "88231",
            "请帮我查询一下订单状态。",
        ),
        (
            "Quiero cancelar mi pedido de ayer, el número es 88231.",
            "n",
            "Número del pedido",
            "88231",
            "Quiero cancelar mi pedido de ayer.",
        ),
    ],
)
def test_a_value_is_taken_out_cleanly(read, request_, parameter, about, value, rest):
    row, *_ = made("miss_param", read(one_value(request_, parameter, about, value)))
    asked, question, given, answer = row.messages
    assert asked.content == rest and question.missing == (parameter,) and value in given.content
    assert language_of(question.content) == language_of(request_)
    assert answer.tool_calls[0].arguments == {parameter: value}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (order(default="A-1"), "no_required_value"),
        (order(system="The open order is A-10293."), "no_required_value"),
        (order(system="You are a clerk. Never ask the user a question."), "own_rules"),
        (order("Cancel order A-10293. Yes, A-10293."), "no_clean_removal"),
        (order("Cancel the one with - A-10293."), "no_clean_removal"),
        (order("Cancel the order with ID A-10293 and then refund me."), "several_steps"),
        (order(others=[tool("list_orders", "List the user's orders.")]), "another_tool_fits"),
        (one_value("I live in Leeds.", "city", "The city.", "Leeds"), "no_clean_removal"),
        (
            one_value("Find the Louvre's hotels in Paris.", "city", "The city.", "Paris"),
            "value_can_be_inferred",
        ),
    ],
)
def test_no_question_is_made_where_the_label_is_in_doubt(read, row, reason):
    assert set(outcomes("miss_param", read(row))) == {reason}


SHOP = "You are the assistant of a boat yard. Today is Monday 2027-03-01."


def berth(request, system=SHOP, about="Book a berth.", **values):
    book = tool("book_berth", about, **dict.fromkeys(values, "string"))
    row = chat(request, [call("book_berth", **values)], [book])
    return row | {"messages": [said("system", system), *row["messages"]]}


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("for March 5", "2027-03-05"),
        ("on the 5th of March", "2027-03-05"),
        ("on Friday, Mar. 5th, 2027", "2027-03-05"),
        ("for next Friday", "2027-03-05"),
        ("on the 22nd", "2027-03-22"),
        ("for tomorrow", "2027-03-02"),
        ("at 3 pm", "15:00"),
        ("at 9:30am", "09:30:00"),
    ],
)
def test_a_date_or_time_in_the_users_words_is_taken_out_and_asked_for_by_name(read, words, value):
    row, *_ = made("miss_param", read(berth(f"Book a berth {words}.", arrival=value)))
    assert row.messages[1].content == "Book a berth."
    assert "arrival" in row.messages[2].content and value in row.messages[3].content


@pytest.mark.parametrize(
    "row",
    [
        berth("Book a berth for March 15.", arrival="2027-03-05"),
        berth("Book a berth for the 5th of April.", arrival="2027-03-05"),
        berth("Book a berth at 3 am.", arrival="15:00"),
        berth("Book a berth for March 5.", arrival="2027-02-31"),
        berth("Book a berth for March 5.", dt="2027-03-05"),
        berth("I sail on Friday, so book a berth for March 5.", arrival="2027-03-05"),
        berth("I sail next week, so book a berth for March 9.", arrival="2027-03-09"),
        berth("Book a week's berth on Friday.", arrival="2027-03-05", leaving="2027-03-12"),
    ],
)
def test_a_date_stays_if_the_words_may_not_be_its_own_or_the_only_ones(read, row):
    assert not made("miss_param", read(row))


@pytest.mark.parametrize(
    ("system", "about", "is_made"),
    [
        (SHOP, "Book a berth.", True),
        (f"{SHOP} Verify each caller's membership.", "Book a berth.", False),
        (SHOP, "Sell a berth.", False),
    ],
)
def test_a_bare_request_needs_no_earlier_step_and_the_customers_verb(read, system, about, is_made):
    rows = made("missing_arg", read(berth("Kestrel needs it", system, about, boat="Kestrel")), 40)
    assert bool(rows) == is_made
    assert not any(marks in row.request for row in rows for marks in (".?", "..", ". please"))


def test_a_bare_request_is_asked_for_every_required_value(read):
    bus = tool(
        "book_bus",
        "Book a bus between two cities.",
        origin=text("The departure city."),
        day=text("The travel day."),
    )
    row = chat(
        "Leeds is my start; Monday suits.", [call("book_bus", origin="Leeds", day="Monday")], [bus]
    )
    rows = made("missing_arg", read(row), seeds=30)
    assert rows and all("book a bus" in each.request.lower() for each in rows)
    assert {each.messages[-1].missing for each in rows} == {("origin", "day")}


def test_a_question_in_a_dialogue_is_labelled_and_can_be_evaded_or_called_off(read):
    row = order("It is A-10293.")
    talk = [said("user", "I want to cancel an order."), said("assistant", "Which order ID is it?")]
    records = read(row | {"messages": talk + row["messages"]})
    assert (records[0].messages[1].decision, records[0].messages[1].missing) == (
        "clarify",
        ("order_id",),
    )
    evaded, *_ = made("missing_arg", records, seeds=30)
    assert [m.weight for m in evaded.messages if m.role == "assistant"] == [0, 1]
    assert evaded.messages[-1].content == "Which order ID is it?"
    assert "A-10293" not in evaded.request and evaded.messages[-1].decision == "clarify"
    assert any(len(each.messages) == 4 for each in made("direct_answer", records, seeds=30))


def test_a_refusal_is_made_at_a_later_turn_and_keeps_the_tools_already_used(read):
    first, second = light(), order(others=[LAMP])
    done = [{"role": "tool", "tool_call_id": "c1", "content": "ok"}, said("assistant", "Dimmed.")]
    other = chat("Tides at Hull?", [call(port="Hull")], [tool(port="string")])
    records = read(second | {"messages": first["messages"] + done + second["messages"]}, other)
    row, *_ = made("no_tool", records)
    assert [t.name for t in row.tools] == ["tides", "dim_lamp"]
    assert [(at, turn.decision) for at, turn in row.trained_turns()] == [(5, "refuse")]


@pytest.mark.parametrize(
    "substitute",
    [
        tool("void_purchase", "Cancel a purchase that has not shipped."),
        tool("lookup", "Search the web for anything."),
        tool("ToolSearcher", "Searches for relevant tools in a library."),
    ],
)
def test_a_tool_that_might_serve_is_never_left_beside_a_refusal(read, substitute):
    records = read(order(others=[substitute]), light())
    rows = made("no_tool", records)
    assert rows and all({t.name for t in row.tools} <= {"dim_lamp"} for row in rows)


def test_what_a_model_can_work_out_is_never_refused(read):
    factorial = tool("factorial", "Calculates the factorial of a number.", n="integer")
    records = read(chat("What is 5 factorial?", [call("factorial", n=5)], [factorial]), light())
    assert set(outcomes("miss_func", records)) == {"answerable_without_a_tool"}
    golds = [row.messages[-1] for row in made("no_tool", records)]
    offers = phrases("en").options("decline_and_offer")
    assert golds and all(gold.decision == "no_call" and gold.content in offers for gold in golds)


def test_the_label_check_catches_what_a_maker_lets_through(read):
    (record,) = records = read(order())
    draw, (point,) = (
        Draw(random.Random(0), Pool(records), Editor(0)),
        KINDS["no_tool"].points(record),
    )
    replies = {
        "no_tool": Message("assistant", "No.", no_call="refuse"),
        "missing_arg": Message("assistant", "Which?", no_call="clarify", missing=("order_id",)),
    }
    for kind, reply in replies.items():
        with pytest.raises(RowError):
            KINDS[kind].check(replace(record, messages=(record.messages[0], reply)), point, draw)


def test_a_rule_for_declining_is_followed_or_no_row_is_made(read):
    policy = "You are a shop's agent. Transfer the user to a colleague for anything else."
    human = tool("transfer_to_human", "Hand over to a human.", summary="string")
    for row in (order(system=policy), order(others=[human])):
        assert set(outcomes("out_of_scope", read(row))) == {"own_rules"}
    reject = tool("reject_request", "Use this if the request is not possible.")
    declined = chat("Bake me a cake.", [call("reject_request")], [reject])
    rows = made("out_of_scope", read(order(others=[reject]), declined))
    assert rows and {c.name for row in rows for c in row.gold_calls} == {"reject_request"}


def test_a_number_out_of_range_is_asked_about(read):
    guests = {"type": "integer", "description": "Number of guests.", "minimum": 1, "maximum": 6}
    table = tool("book_table", "Book a table.", guests=guests)
    rows = made(
        "invalid_value", read(chat("A table for 4.", [call("book_table", guests=4)], [table]))
    )
    assert len(rows) == 12
    for row in rows:
        assert int(row.request.strip("A tablefor.")) > 6 and "6" in row.messages[-1].content


def test_values_are_swapped_in_the_text_and_the_gold_together(read):
    trip = tool("trip", "Plan a trip.", start="string", end="string")
    places = [("Leeds", "York"), ("Bath", "Hull"), ("Derby", "Ely")]
    records = read(
        *(chat(f"From {a} to {b}.", [call("trip", start=a, end=b)], [trip]) for a, b in places)
    )
    rows = made("rewrite", records)
    assert len({row.request for row in rows}) > 2
    for row in rows:
        start, end = row.gold_calls[0].arguments.values()
        assert row.request == f"From {start} to {end}."
        assert start in ("Leeds", "Bath", "Derby") and end in ("York", "Hull", "Ely")


def test_an_option_is_not_swapped_where_other_words_point_to_it(read):
    events = tool("events", "Find events.", type=text("The type.", enum=["Music", "Theater"]))

    def swaps(request):
        return made("rewrite", read(chat(request, [call("events", type="Music")], [events])))

    assert swaps("Find me Music events.")
    assert not swaps("I love live songs, so find me Music events.")


def test_a_near_miss_keeps_the_users_words_and_changes_the_subject(read):
    def near_misses(request, *others, **more):
        bus = tool("find_bus", "Find a bus.", ["city"], city="string", fare=text("Saver or flexi."))
        row = chat(request, [call("find_bus", city="Leeds", **more)], [bus, *others])
        rows = made("out_of_scope", read(row), seeds=30)
        return {each.request for each in rows if each.origin.steps[-1] == "swap_subject"}

    request, trains = "I need a bus to Leeds.", tool("rail_times", "Look up railway times.")
    assert near_misses(request, trains) == {f"I need a {x} to Leeds." for x in ("ferry", "flight")}
    assert not near_misses(request, tool("plan_journey", "Plan a way between two places."))
    assert not near_misses("I need a saver bus to Leeds.", fare="saver")


def test_a_gold_that_drops_a_given_value_is_not_passed_on(read):
    news = tool("news", "Get the news.", ["topic"], topic="string", limit="integer")
    row = chat("Show me 20 stories on rugby.", [call("news", topic="rugby")], [news])
    assert set(outcomes("over_refusal", read(row))) == {"omitted_value"}


def _last(row):
    return row.messages[-1]


MUST_NOT = {
    "refusal_beside_tool_finder": lambda r: (
        any(m.decision == "refuse" and "ToolSearcher" in [t.name for t in r.tools_at(at)]
            for at, m in r.trained_turns())
    ),
    "second_value_also_missing": lambda r: any(m.missing == ("house_manual",) for m in r.messages),
    "invented_value_inherited": lambda r: "/home/user" in str(r.messages),
    "question_does_not_say_which": lambda r: any("IATA" in (m.content or "") for m in r.messages),
    "broken_removal": lambda r: "hotel code?" in r.request,
    "railway_on_tidal": lambda r: "Tidal" in str(r),
    "enum_offers_to_change_a_fact": lambda r: "studio" in (_last(r).content or ""),
    "billing_field_for_the_date": lambda r: r.kind == "drift_add_required",
}  # fmt: skip


@pytest.mark.parametrize("case", MUST_NOT)
def test_the_known_wrong_rows_are_never_made(shared, case):
    records = list(callwright.read(shared / "cases/labels" / f"{case}.jsonl"))
    rows = [row for kind in FROM_ROWS for row in made(kind, records)]
    assert rows and not list(filter(MUST_NOT[case], rows))


@pytest.mark.parametrize(
    ("request_", "language"),
    [
        ("Weather in Los Angeles?", "en"),
        ("Dim attic lights", "en"),
        ("Lock shed door", "en"),
        ("Zeig mir bitte Hotels in Berlin", "de"),
        ("Quel temps fait-il à Lyon ?", "fr"),
        ("¿Cuál es el estado de mi pedido?", "es"),
        ("Você pode cancelar o meu pedido?", "pt"),
        ("帮我查一下 Tesla 的股价", "zh"),
        ("明日の天気を教えて", "ja"),
        ("कल का मौसम बताओ", "hi"),
        ('Translate "你好世界，早上好" for me', "en"),
        ("Per favore, prenota un tavolo con la mia famiglia", None),
        ("Какая завтра погода?", None),
    ],
)
def test_a_requests_language_is_told(request_, language):
    assert language_of(request_) == language


def test_no_request_of_the_bank_is_in_two_splits():
    texts = [
        r.text for split in ("train", "val", "test", "test_novel") for r in requests("en", split)
    ]
    assert len(texts) == len(set(texts)) >= 1500


def test_no_garbled_request_stops_a_maker(read):
    rng = random.Random(0)
    pieces = [*"-'\"“{}:,.?#İß\n", "A-10293", " with ", " the ", " for ", " order ", " ID ", " is "]
    garbled = ("".join(rng.choices(pieces, k=rng.randint(1, 9))) + " A-10293" for _ in range(150))
    records = read(*(order(request + rng.choice(pieces)) for request in garbled))
    rows = [row for r in records for kind in FROM_ROWS for row in made(kind, [r], seeds=1)]
    assert len(rows) > 100


def test_a_source_that_reasons_gives_rows_that_reason(build, shared, tmp_path):
    built = build(shared / "data/sharegpt/reason_tool_use_demo.jsonl", tmp_path / "out")
    rows = [row for row in built.rows if row["kind"] != "source"]
    turns = [
        m for r in rows for m in r["messages"] if m["role"] == "assistant" and m.get("weight", 1)
    ]
    assert {bool(turn.get("tool_calls")) for turn in turns} == {True, False}
    assert all(turn.get("reasoning_content") for turn in turns)


@pytest.mark.parametrize(
    ("source", "least", "language"),
    [
        ("catalogs/snips/examples.jsonl.gz", 0.12, "en"),
        ("catalogs/sgd/examples.jsonl.gz", 0.12, "en"),
        ("openai/zava_retail_sft.jsonl", 0.12, "en"),
        ("tau_bench", 0.12, "en"),
        ("sharegpt/glaive_toolcall_zh_demo.json", 0.08, "zh"),
    ],
)
def test_any_source_gets_rows_that_hold_back(build, shared, tmp_path, source, least, language):
    (tmp_path / "tools.json").write_text(json.dumps(AIRLINE))
    tools = tmp_path / "tools.json" if source == "tau_bench" else None
    built = build(shared / "data" / source, tmp_path / "out", tools=tools)
    train = built.splits["train"]
    replies = [r["messages"][-1] for r in train if r["kind"] in KINDS and KINDS[r["kind"]].abstains]
    replies = [reply["content"] for reply in replies if not reply.get("tool_calls")]
    in_language = [r for r in replies if r.isascii() == (language == "en")]
    assert len(in_language) >= least * len(train)
    if built.stats["catalogue"]:
        settings = Counter(
            json.dumps([row["tools"], [m for m in row["messages"] if m["role"] == "system"]])
            for row in built.rows
        )
        assert len(settings) == 1
        assert not any(row["kind"] == "rewrite" for row in built.splits["val"])
