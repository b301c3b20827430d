import json
import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read_jsonl, tool

from callwright import Tool, parse_calls

TIDES = tool("tides", "Tide times.", ["port"], port="string", days="integer")
HULL = [("tides", {"port": "Hull", "days": 2})]
ARGS = '{"port": "Hull", "days": 2}'
CALL = f'{{"name": "tides", "arguments": {ARGS}}}'

SYNTAXES = {
    "hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "hermes, quoted": f"<tool_call>\\n{CALL.replace(chr(34), chr(39))}\\n</tool_call>",
    "hermes around a fence": f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
    "nemotron": f"<TOOLCALL>[{CALL}]</TOOLCALL>",
    "nemotron python": '<TOOLCALL>[tides(port="Hull", days=2)]</TOOLCALL>',
    "button": f"<call>[{CALL}]</call>",
    "glaive": f"""<functioncall> {{"name": "tides", "arguments": '{ARGS}'}} <|endoftext|>""",
    "qwen coder": "<tool_call>\n<function=tides>\n<parameter=port>\nHull\n</parameter>\n"
    "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
    "openhands": "<function=tides>\n<parameter=port>Hull</parameter>\n"
    "<parameter=days>2</parameter>\n</function>",
    "llama function": f"<function=tides>{ARGS}</function>",
    "llama built-in": '<|python_tag|>tides.call(port="Hull", days=2)<|eom_id|>',
    "glm": "<tool_call>tides\n<arg_key>port</arg_key>\n<arg_value>Hull</arg_value>\n"
    "<arg_key>days</arg_key>\n<arg_value>2</arg_value>\n</tool_call>",
    "gemma": '<|tool_call>call:tides{port:<|"|>Hull<|"|>,days:2}<tool_call|>',
    "lfm": '<|tool_call_start|>[tides(port="Hull", days=2)]<|tool_call_end|>',
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.tides:0"
    f"<|tool_call_argument_begin|>{ARGS}<|tool_call_end|><|tool_calls_section_end|>",
    "minimax": '<minimax:tool_call>\n<invoke name="tides">\n<parameter name="port">Hull</parameter>'
    '\n<parameter name="days">2</parameter>\n</invoke>\n</minimax:tool_call>',
    "dsml": '<｜DSML｜ calls>\n<｜DSML｜ invoke name="tides">\n'
    '<｜DSML｜ parameter name="port" string="true">Hull</｜DSML｜ parameter>\n'
    '<｜DSML｜ parameter name="days" string="false">2</｜DSML｜ parameter>\n'
    "</｜DSML｜ invoke>\n</｜DSML｜ calls>",
    "muse": ' to=tides<|message|><atem:function_calls>\n<atem:invoke name="tides">\n'
    '<atem:parameter name="port">Hull</atem:parameter>\n<atem:parameter name="days">2'
    "</atem:parameter>\n</atem:invoke>\n</atem:function_calls><|eot|>",
    "inkling": '<|message_model|>tides<|content_invoke_tool_json|>{"name":"tides","args":'
    f"{ARGS}}}<|end_message|><|content_model_end_sampling|>",
    "mistral": f"[TOOL_CALLS]tides[CALL_ID]a1b2c3d4e[ARGS]{ARGS}</s>",
    "deepseek": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>tides<｜tool▁sep｜>{ARGS}"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "harmony on analysis": f"<|channel|>analysis to=functions.tides<|message|>{ARGS}<|call|>",
    "react": f"Action: tides\nAction Input: {ARGS}",
    "envelope": f'{{"action": "call", "calls": [{CALL}]}}',
    "bare json": CALL,
    "fenced json": f"```json\n[{CALL}]\n```",
    "openai": json.dumps({"tool_calls": [{"function": {"name": "tides", "arguments": ARGS}}]}),
    "python": "[tides(port='Hull', days=2)]",
    "python alone": "tides(port='Hull', days=2)",
    "fenced python": "```python\n[tides(port='Hull', days=2)]\n```",
    "tool_code": "```tool_code\nprint(tides(port='Hull', days=2))\n```",
}


def pairs(parsed):
    return [(call.name, call.arguments) for call in parsed.calls]


def test_known_traps_give_their_stated_calls(shared):
    for row in read_jsonl(shared / "cases" / "raw_outputs.jsonl"):
        parsed = parse_calls(row["text"], row.get("tools"))
        got = [{"name": call.name, "arguments": call.arguments} for call in parsed.calls]
        assert json.dumps(got) == json.dumps(row["expected_calls"]), row["id"]
        assert bool(parsed.errors) == row.get("malformed", False), row["id"]


@pytest.mark.parametrize("tools", [None, [TIDES]])
@pytest.mark.parametrize("syntax", SYNTAXES)
def test_each_syntax_is_found_and_leaves_no_text(syntax, tools):
    parsed = parse_calls(SYNTAXES[syntax], tools)
    assert (pairs(parsed), parsed.errors, parsed.text) == (HULL, [], "")


@pytest.mark.parametrize("opening", ["<think>", ""])
@pytest.mark.parametrize("syntax", SYNTAXES)
def test_reasoning_and_prose_come_apart_from_the_call(syntax, opening):
    draft = '<tool_call>{"name": "draft", "arguments": {}}</tool_call> or <tool_call> no'
    parsed = parse_calls(f"{opening}{draft}</think>Looking.\n{SYNTAXES[syntax]}", [TIDES])
    assert (pairs(parsed), parsed.errors) == (HULL, [])
    assert (parsed.text, parsed.reasoning) == ("Looking.", draft)


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_a_call_cut_inside_its_arguments_is_an_error(syntax):
    text = SYNTAXES[syntax]
    for cut in range(text.index("port"), text.rindex("2", 0, text.index("days") + 40) + 1):
        parsed = parse_calls(text[:cut], [TIDES])
        assert parsed.errors, text[:cut]
        assert not parsed.calls, text[:cut]


@pytest.mark.parametrize(
    "text",
    [
        "Sorry (unsupported)",
        "[see table (n=3)] has it",
        "[sin(x)] is periodic, and [the docs](https://example.com) say why.",
        "Use the `<tool_call>` tag.",
        "tides() needs a port, so which one?",
        'Try `tides(port="Hull")` yourself.',
        "Action: none is needed today.",
        "[]",
        "[1, 2, 3]",
        '{"name": "Hull", "population": 267014}',
        '```json\n{"name": "Hull", "note": "<tool_call>"}\n```',
        '```python\nimport math\nprint(math.sqrt(2), end="")\n```',
        json.dumps(TIDES),
        "It is <s>5</s> 6.",
    ],
)
def test_prose_is_neither_a_call_nor_an_error(text):
    parsed = parse_calls(text, [TIDES])
    assert (parsed.calls, parsed.errors, parsed.text) == ([], [], text)


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>",
        "<tool_call></tool_call>",
        "<function= ></function>",
        "[TOOL_CALLS]\u2003[ARGS]{}",
        "<|tool_call>call: {}<tool_call|>",
        "<|channel|>commentary to=functions.<|message|>{}<|call|>",
        '<tool_call>{"arguments": {}}</tool_call>',
        '<tool_call>{"name": "tides", "port": "Hull"}</tool_call>',
        '<tool_call>{"name": "tides", "arguments": [1]}</tool_call>',
        '<tool_call>{"name": "tides", "arguments": {"days": 1,}}</tool_call>',
        '<tool_call>{"name": "tides", "arguments": {"days": NaN}}</tool_call>',
        '<tool_call>{"name": "tides", "arguments": {"port": "\\ud800"}}</tool_call>',
        '<tool_call>{"name": "tides", "arguments": {}}}</tool_call>',
        '{"name": "tides", "parameters": {"port": "Hu',
        "[TOOL_CALLS]tides[ARGS]{}{}",
        "<｜tool▁calls▁begin｜>",
        "[tides('Hull')]",
        "[tides(days=1 + 1)]",
        "[tides(days=1, days=2)]",
        "[tides(port=__import__('os').getcwd())]",
        f"[tides(days={'9' * 5000})]",
        f"[tides(days={'[' * 5000}{']' * 5000})]",
        f'<tool_call>{{"name": "tides", "arguments": {{"a": {"[" * 200}{"]" * 200}}}}}',
    ],
    ids=lambda text: text[:60],
)
def test_a_broken_call_is_one_error(text):
    parsed = parse_calls(text)
    assert (parsed.calls, len(parsed.errors)) == ([], 1)


def test_a_broken_call_does_not_hide_its_neighbours():
    parsed = parse_calls(f'<tool_call>{{"name": </tool_call><tool_call>{CALL}</tool_call>Done.')
    assert (pairs(parsed), len(parsed.errors), parsed.text) == (HULL, 1, "Done.")


@pytest.mark.parametrize(
    "text",
    [
        " to=self<|message|>Hmm.<|eom|><|start|>assistant to=commentary<|message|>Looking.<|eom|>"
        f"<|start|>assistant{SYNTAXES['muse']}<|start|>assistant to=user<|message|>Invented.",
        "<|content_thinking|>Hmm.<|end_message|><|message_model|><|content_text|>Looking."
        f"<|end_message|>{SYNTAXES['inkling']}Invented.",
    ],
    ids=["muse", "inkling"],
)
def test_headers_tell_reasoning_and_prose_from_calls(text):
    parsed = parse_calls(text, [TIDES])
    assert (pairs(parsed), parsed.errors) == (HULL, [])
    assert (parsed.reasoning, parsed.text) == ("Hmm.", "Looking.")


def test_muse_answers_the_user_and_escapes_its_names():
    parsed = parse_calls(" to=user<|message|>At six.<|eot|>")
    assert (parsed.calls, parsed.errors, parsed.text) == ([], [], "At six.")
    text = SYNTAXES["muse"].replace("=tides", "=Ebb & Flow").replace("tides", "Ebb &amp; Flow")
    parsed = parse_calls(text)
    assert (pairs(parsed), parsed.text) == ([("Ebb & Flow", HULL[0][1])], "")
    assert parse_calls(SYNTAXES["muse"].replace("tides", "user")).calls[0].name == "user"


def test_inkling_opens_on_the_name_when_the_prompt_holds_the_header():
    parsed = parse_calls(SYNTAXES["inkling"].removeprefix("<|message_model|>"))
    assert (pairs(parsed), parsed.text) == (HULL, "")


@pytest.mark.parametrize("tools", [None, [TIDES]])
def test_deepseek_says_which_values_are_text_whatever_the_schema_wants(tools):
    text = SYNTAXES["dsml"].replace('"true">Hull', '"false">7').replace('"false">2', '"true">2')
    assert pairs(parse_calls(text, tools)) == [("tides", {"port": 7, "days": "2"})]


def test_envelopes_state_their_decision():
    parsed = parse_calls('{"action": "clarify", "message": "Name the port."}')
    assert (parsed.decision, parsed.text, parsed.calls) == ("clarify", "Name the port.", [])


def test_react_stops_at_an_invented_observation():
    action = f"Action: tides\nAction Input: {ARGS}\n"
    parsed = parse_calls(f"Thought: Look it up.\n{action}Observation: 06:10\n{action}")
    assert (pairs(parsed), parsed.reasoning, parsed.text) == (HULL, "Look it up.", "")


def test_offered_names_may_be_anything_and_labels_are_kept():
    odd = Tool("Tide Table (UK)")
    parsed = parse_calls('[Tide Table (UK)(from="Monday", all=true)]', [odd])
    assert pairs(parsed) == [(odd.name, {"from": "Monday", "all": True})]
    assert parse_calls('[{"name": "f", "arguments": {}, "label": "$v1"}]').calls[0].label == "v1"


def test_a_small_models_real_outputs(shared):
    for name in ("base", "finetuned"):
        path = shared / "data" / "predictions" / f"xlam_gemma_{name}.json"
        for row in json.loads(path.read_text("utf-8")):
            gold = [call["function"] for call in json.loads(row["tools_json"])]
            expected = [(call["name"], json.loads(call["arguments"])) for call in gold]
            assert pairs(parse_calls(row["expected_response"])) == expected
            parsed = parse_calls(text := row["actual_response"])
            assert "<end_of_turn>" not in parsed.text
            if text.startswith(row["expected_response"] + "<end_of_turn>"):
                assert (pairs(parsed), parsed.errors) == (expected, [])
            elif re.match(r'```json\s*\[\s*\{\s*"id": "\w+",\s*"type": "function"', text):
                assert parsed.calls or parsed.errors


PIECES = [
    *("<tool_call>", "</tool_call>", "<think>", "</think>", "```", "json", "\n", " ", '"', "'"),
    *("{", "}", "[", "]", "(", ")", "\\", ",", ":", "=", "tides", '"name"', "<function=", ">"),
    *("<|channel|>", "<|message|>", "to=", "Action: a\nAction Input:", "[TOOL_CALLS]", CALL, "1"),
]
strings = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | strings,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(["a", "from", "b_2"]), values))
def test_any_arguments_come_back_exactly(arguments):
    call = json.dumps({"name": "f", "arguments": arguments})
    python = f"[f({', '.join(f'{key}={value!r}' for key, value in arguments.items())})]"
    mistral = f"[TOOL_CALLS]f[ARGS]{json.dumps(arguments)}"
    for text in (f"<tool_call>{call}</tool_call>", call, f"```json\n{call}\n```", python, mistral):
        parsed = parse_calls(text)
        assert (repr(pairs(parsed)), parsed.errors) == (repr([("f", arguments)]), [])


@given(st.lists(strings, max_size=4).map("".join))
def test_any_text_parses_to_something_that_can_be_stored(text):
    parsed = parse_calls(text, [TIDES])
    assert all(isinstance(call.arguments, dict) for call in parsed.calls)
    assert msgspec.json.decode(msgspec.json.encode(parsed))["errors"] == parsed.errors
