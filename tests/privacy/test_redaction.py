"""Credentials and personal data are replaced alike throughout a row, and only once."""

import json
import random
import re
import string

import pytest

from callwright import privacy
from callwright.record import Call, Message, Mistake, Origin, Record, Tool, encode, replace


def token(prefix, length, alphabet=string.ascii_letters + string.digits, seed=0):
    return prefix + "".join(random.Random(f"{prefix}{seed}").choices(alphabet, k=length))


KEY = token("sk-proj-", 48)
BY_SHAPE = {
    KEY: "credential",
    token("ghp_", 36): "credential",
    token("AKIA", 16, string.ascii_uppercase + "234567"): "credential",
    f"{token('eyJ', 20)}.{token('eyJ', 40, seed=1)}.{token('', 43)}": "credential",
    "4539 1488 0343 6467": "card_number",
    "6011000990139424": "card_number",
    "3782-822463-10005": "card_number",
    "3056 930902 5904": "card_number",
    "5555\u20135555\u20135555\u20134444": "card_number",
    "GB82 WEST 1234 5698 7654 32": "bank_account",
    "gb82 west 1234 5698 7654 32": "bank_account",
    "de89370400440532013000": "bank_account",
    "536-90-4399": "national_id",
    "11010519491231002X": "national_id",
    "AB 12 34 56 C": "national_id",
    "529.982.247-25": "national_id",
}


def shape(text):
    return re.sub("[A-Z]", "A", re.sub("[a-z]", "a", re.sub(r"\d", "0", text)))


def dialogue(said, arguments, **fields):
    turns = Message("user", said), Message("assistant", None, (Call("f", arguments, "c1"),))
    return Record(id="r", messages=turns, **fields)


@pytest.mark.parametrize("value", BY_SHAPE, ids=[value[:4] for value in BY_SHAPE])
def test_a_value_is_replaced_alike_in_every_field(value):
    nested = json.dumps({"note": f"é\n{value}"})
    call = Call("f", {"v": value}, "c1", accepts={"v": [value]})
    record = Record(
        id="r",
        tools=(Tool("f", f"Use {value}.", extras={"header": value}),),
        messages=(
            Message("user", f"Mine is\n{value}"),
            Message("assistant", None, (call,), reasoning_content=f"It is {value}."),
            Message("tool", nested, tool_call_id="c1"),
        ),
        meta={value: [value]},
        final_answer=value,
        mistake=Mistake(1, (Message("assistant", value),)),
    )
    counts = privacy.Counts()
    clean = privacy.redact(record, counts)
    made = clean.final_answer
    assert made != value
    assert shape(made) == shape(value)
    assert encode(clean) == encode(record).replace(value.encode(), made.encode())
    assert counts == privacy.Counts({BY_SHAPE[value]: 1}, {})
    assert privacy.redact(clean) is clean
    assert not privacy.find(encode(clean))


@pytest.mark.parametrize(
    "record",
    [
        Record(meta={"note": KEY}),
        Record(tools=(Tool("f", extras={"auth": KEY}),)),
        Record(tools=(Tool("f", "", {"properties": {"api_key": {"default": KEY[8:]}}}),)),
    ],
    ids=["meta", "extras", "default"],
)
def test_a_secret_outside_the_messages_is_found(record):
    assert KEY[8:].encode() not in encode(privacy.redact(record))


@pytest.mark.parametrize(
    ("said", "arguments"),
    [
        ("Log in with Tr0ub4dor&3 please", {"password": "Tr0ub4dor&3"}),
        ("Mine is 536904399.", {"ssn": 536904399}),
        ("Charge 4539 1488 0343 6467.", {"number": 4539148803436467}),
        ("Use 9f86d081884c7d659a2feaa0c55ad015", {"apiKey": "9f86d081884c7d659a2feaa0c55ad015"}),
        ("The usual one, 4539 1488 0343 6467", {"card_id": "4539148803436467"}),
        ("Passport no. K4820193, thanks", {"document": "K4820193"}),
    ],
)
def test_a_call_stays_grounded_in_the_request(said, arguments):
    clean = privacy.redact(dialogue(said, arguments))
    ((old,), (new,)) = arguments.values(), clean.gold_calls[0].arguments.values()
    assert new != old
    assert type(new) is type(old)
    assert str(new) in clean.request.replace(" ", "")


def test_contacts_are_replaced_in_logs_and_counted_elsewhere():
    said = "Write to Ada.Byron@mailhost.org or ring (415) 867-5309."
    record = dialogue(said, {"to": "ada.byron@mailhost.org", "ring": "+14158675309"})
    counts = privacy.Counts()
    assert privacy.redact(record, counts) is record
    assert counts.sentences() == ["Found and not replaced: 1 e-mail address, 1 phone number."]
    clean = privacy.redact(replace(record, origin=Origin(steps=(privacy.LOG_STEP,))))
    arguments = clean.gold_calls[0].arguments
    assert not re.search("(?i)byron|mailhost|867", encode(clean).decode())
    assert arguments["to"] in clean.request
    assert arguments["ring"][2:] in re.sub(r"\D", "", clean.request)
    assert privacy.redact(clean) is clean


def test_an_id_that_passes_for_a_card_stays():
    id = "4539148803436467"
    record = Record(id=id, group=id, origin=Origin(parents=(id,)))
    assert privacy.redact(record) is record


def test_keep_secrets_only_counts():
    record, counts = dialogue(KEY, {}), privacy.Counts()
    assert privacy.redact(record, counts, keep_secrets=True) is record
    assert counts == privacy.Counts({}, {"credential": 1})


@pytest.mark.parametrize(
    "text",
    [
        'api_key="YOUR_API_KEY" password: ${DB_PASSWORD} secret = os.environ["SECRET_1"]',
        '{"password": {"type": "string", "description": "The password to sign in with."}}',
        "postgres://<user>:<password>@localhost:5432/db with the token bert-base-uncased-v2",
        "Your password is incorrect. Reset your password to continue.",
        '{"order_id": 4539148803436467, "ratio": 0.4539148803436467}',
        '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}',
        "Use sk-learn-compatible-estimator-classes on 2031-04-05, from git@github.com:a/b.",
    ],
)
def test_what_is_no_secret_stays(text):
    assert privacy.redact_text(text, contacts=True) == text


@pytest.mark.parametrize("after", ["。请保存。", "&user=ada", ";Database=shop", "</password>"])
def test_a_password_ends_where_other_text_begins(after):
    new = privacy.redact_text(f"password=aB3#fG7!kL9@{after}")
    assert new.endswith(f"@{after}") and "aB3#" not in new and not privacy.find(new)


@pytest.mark.parametrize(
    "around",
    [
        *("SK{}", "curl -u admin:{} localhost", "The key is {}.", "Cookie: sessionid={}"),
        *("api_key   = {}", "'api_key' => '{}'", "<api_key>{}</api_key>", "--token {}"),
        *("Use API key {} here", "api_key:\n\t{}", "| secret | {} |", "STRIPE_KEY={}"),
        *('environ["API_KEY"] = "{}"', 'api_key: str = "{}"', '"api_keys": ["{}"]'),
        *("SECRET_KEY_BASE={}", "mysql -u root -p{}", "Cookie: a=1; session={}"),
    ],
)
def test_a_credential_is_known_by_what_stands_before_it(around):
    value = "".join(random.Random(0).choices("0123456789abcdef", k=32))
    redacted = privacy.redact_text(around.format(value))
    assert value not in redacted and not privacy.find(redacted)
    assert value not in privacy.redact_json(around.format(value))


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("<password>Tr0ub4dor</password>", "Tr0ub"),
        ("login --password Tr0ub4dor", "Tr0ub"),
        ("DB_PASS=Tr0ub4dor", "Tr0ub"),
        ("4539\u00a01488\u00a00343\u00a06467", "1488"),
        ("4539.1488.0343.6467", "1488"),
        ("3782 8224 6310 005", "8224"),
        ("6212345678901234569", "345678"),
        ("Ring 415 867 2309", "867"),
        ("Ring (415)8672309", "867"),
        ("tel: 4158672309", "867"),
        ("Émile.García@mailhost.org", "mile"),
        ("https://shop.test/find?to=ada%40mailhost.org", "mailhost"),
    ],
)
def test_other_spellings_are_replaced(text, gone):
    new = privacy.redact_json(text, contacts=True)
    assert gone not in new and not privacy.find(new)


@pytest.mark.parametrize("name", ["password", "api_key", "ssn", "phone"])
@pytest.mark.parametrize("value", [None, True, False, 839201745263, -73920174, 1.8273645519e25, 7])
def test_values_that_are_no_strings_stay_valid_json(name, value):
    given = {"a": [{"b": {name: value}}, {"c": {name: {"type": "x", "default": value}}}, [[value]]]}
    redacted = privacy.redact_json({"d": {"e": given}}, contacts=True)["d"]["e"]
    assert type(redacted["a"][0]["b"][name]) is type(value)
    assert (redacted == given) == (value != 839201745263) or name in ("ssn", "phone")


def test_a_private_key_keeps_its_frame():
    body = "\n".join(token("", 64, seed=line) for line in range(3))
    text = f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----"
    new = privacy.redact_json({"key": text})["key"]
    assert shape(new) == shape(text)
    assert set(new.split("\n")) & set(text.split("\n")) == {text[:27], text[-25:]}
    assert not privacy.find(new)


def test_values_stay_distinct_and_any_text_settles():
    draw = random.Random(0)
    addresses = [f"person{n}@mailhost.org" for n in range(200)]
    assert len(set(privacy.redact_json(addresses, contacts=True))) == 200
    names = ["password: ", "token=", "ssn ", "phone: ", "Bearer ", "https://u:", "+4", "sk-", ""]
    alphabets = [string.digits, string.digits + " -", string.hexdigits, string.printable + "é密"]
    for _ in range(1500):
        text = draw.choice(" \n,@").join(
            draw.choice(names)
            + "".join(draw.choices(draw.choice(alphabets), k=draw.randint(4, 30)))
            for _ in range(3)
        )
        value = privacy.redact_json([text, json.dumps(text)], contacts=True)
        assert not privacy.find(json.dumps(value, ensure_ascii=False)), text
