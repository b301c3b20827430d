"""Replays a teacher's replies to `synth`, and measures the runs.

    python benchmarks/synthesis.py replay DIR --sgd TOOLS.json --mcp SERVERS.json [--tokenizer NAME]
    python benchmarks/synthesis.py sample DIR > unanswered.jsonl
    python benchmarks/synthesis.py score DIR benchmarks/teacher_replies/reader.jsonl
    python benchmarks/synthesis.py store DIR

`replay` needs no teacher. `--sgd` names the 12 search tools of Schema-Guided Dialogue, and leaves
rows in DIR/short and DIR/dialogues. `--mcp` names the tools file of LiveMCPBench, of which the
first 35 are used, and leaves rows in DIR/mcp.

The replies in benchmarks/teacher_replies/ are model-written, and are matched by a hash of each
request's text. The prompts that they answer are stored with them, so the package's own may change.
A change to the briefs needs a new teacher: answer the batch files of the same runs, and `store`.

`sample` prints 100 random turns without their golds, for a reader who answers each with a line
{"id": ..., "decision": ..., "calls": [{"tool": ..., "arguments": {...}}]}. `score` grades those.
"""

import argparse
import gzip
import hashlib
import json
import random
from collections import Counter
from pathlib import Path

import callwright
from callwright import Call, Message
from callwright.models.wire import estimate_tokens
from callwright.scoring.turns import grade_turn
from callwright.synthesis.prompting import Prompts, turn_json

REPLIES = Path(__file__).with_name("teacher_replies")
SYSTEM = "Today is Friday, 2019-03-01."
RUNS = {
    "short": {"rows": 1200, "short": 1, "system": SYSTEM},
    "dialogues": {"rows": 20, "short": 0, "system": SYSTEM},
    "mcp": {"rows": 60, "short": 1, "languages": ("en", "es")},
}
PROMPTS = (
    *("write_examples", "write_dialogues", "decide", "review_dialogues", "conventions"),
    *("answer_each", "manners", "topics", "turns_of_events", "system"),
)
MCP_TOOLS = 35
SAMPLED = {"short": 80, "dialogues": 20}


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def prompt_of(request):
    return "\n\n".join(message["content"] for message in request["body"]["messages"])


def key_of(request):
    return hashlib.sha256(prompt_of(request).encode()).hexdigest()


def store(folder):
    """Keep the replies in the batch folder of each run, with the package's prompts."""
    prompts = {name: Prompts().texts[name] for name in PROMPTS}
    for batch in folder.glob("*/batch"):
        found = [line for path in sorted(batch.glob("*.jsonl")) for line in lines(path)]
        keys = {line["custom_id"]: key_of(line) for line in found if "body" in line}
        replies = {
            keys[line["custom_id"]]: line["response"]["body"]["choices"][0]["message"]["content"]
            for line in found
            if "response" in line
        }
        data = json.dumps({"prompts": prompts, "replies": replies}, indent=1, sort_keys=True)
        path = REPLIES / f"{batch.parent.name}.json.gz"
        path.write_bytes(gzip.compress(data.encode(), mtime=0))


def replay(tools, folder, name, count=estimate_tokens):
    """Answer round after round from the stored replies.

    Gives the result, what was spent, and what a dry run expects to spend.
    """
    stored = json.loads(gzip.decompress((REPLIES / f"{name}.json.gz").read_bytes()))
    (prompts := folder / f"{name}-prompts").mkdir(parents=True)
    for prompt, text in stored["prompts"].items():
        (prompts / f"{prompt}.txt").write_text(text, "utf-8")
    settings = {"model": "teacher", "batch": True, "prompts": prompts, "workers": 1} | RUNS[name]
    spent = Counter()
    while (made := callwright.synth(tools, folder / name, **settings)).ending == "waiting":
        spent["rounds"] += 1
        for path in made.awaited:
            with path.with_name(path.name.replace("requests", "replies")).open("w") as out:
                for request in lines(path):
                    if (reply := stored["replies"].get(key_of(request))) is None:
                        raise SystemExit(f"{path} has a request that the teacher never saw.")
                    response = {"body": {"choices": [{"message": {"content": reply}}]}}
                    line = {"custom_id": request["custom_id"], "response": response}
                    print(json.dumps(line), file=out)
                    asked = count(prompt_of(request))
                    spent.update(requests=1, prompt_tokens=asked, completion_tokens=count(reply))
    return made, spent, callwright.synth(tools, folder / name, dry_run=True, **settings)


def first_mcp_tools(servers, folder):
    folder.mkdir(parents=True, exist_ok=True)
    callwright.tools(servers, path := folder / "mcp-tools.json", workers=1)
    named = {tool["function"]["name"]: tool for tool in json.loads(path.read_bytes())}
    path.write_text(json.dumps(list(named.values())[:MCP_TOOLS]), "utf-8")
    return path


def sampled(folder):
    """One random trained turn from each of 100 random rows, by a number that tells nothing."""
    draw, turns = random.Random(0), []
    for name, size in SAMPLED.items():
        for row in draw.sample(list(callwright.read(folder / name / "records.jsonl")), size):
            turns.append((row, draw.choice([at for at, _ in row.trained_turns()])))
    return dict(enumerate(draw.sample(turns, len(turns)), 1))


def disagreements(folder, answers):
    """Why each answer differs from its gold, in the decision or in the calls."""
    given = {answer["id"]: answer for answer in answers}
    for id, (row, at) in sampled(folder).items():
        answer, gold = given[id], row.messages[at]
        calls = tuple(Call(call["tool"], call["arguments"]) for call in answer.get("calls") or ())
        verdict = grade_turn(row, at, Message("assistant", None, calls))
        if answer["decision"] != gold.decision:
            yield f"{id} ({row.id}): the reader would {answer['decision']}, not {gold.decision}"
        elif gold.tool_calls and not verdict.correct:
            yield f"{id} ({row.id}): {verdict.reason}"


def token_counter(name):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(name)
    return lambda text: len(tokenizer.encode(text))


def report(folder, sgd, mcp, tokenizer):
    count = token_counter(tokenizer) if tokenizer else estimate_tokens
    given = {"short": sgd, "dialogues": sgd, "mcp": mcp and first_mcp_tools(mcp, folder)}
    for name in filter(given.get, RUNS):
        made, spent, estimate = replay(given[name], folder, name, count)
        print(f"{name}: kept {made.kept} of {made.tried} in {spent.pop('rounds')} rounds")
        print(f"  {made.spare} spare; rejected {made.rejected}; turns masked {made.turns}")
        for what, total in spent.items():
            each, error = total / made.kept, getattr(estimate, what) / total - 1
            print(f"  {what}: {total:,}, or {each:,.2f} a row; the dry run is off by {error:+.0%}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=("replay", "sample", "score", "store"))
    parser.add_argument("folder", type=Path, help="of the runs; a new one for replay")
    parser.add_argument("answers", nargs="?", type=Path, help="the reader's, for score")
    parser.add_argument("--sgd", type=Path)
    parser.add_argument("--mcp", type=Path)
    parser.add_argument("--tokenizer", help="a hub model that counts tokens (default: bytes / 4)")
    args = parser.parse_args()
    if args.job == "replay":
        if not (args.sgd or args.mcp) or args.folder.exists():
            parser.error("replay needs --sgd or --mcp, and a folder that does not exist yet")
        report(args.folder, args.sgd, args.mcp, args.tokenizer)
    elif args.job == "store":
        store(args.folder)
    elif args.job == "sample":
        for id, (row, at) in sampled(args.folder).items():
            print(json.dumps({"id": id, "turns": [turn_json(m) for m in row.messages[:at]]}))
    elif args.answers is None:
        parser.error("score needs the reader's answers")
    else:
        wrong = list(disagreements(args.folder, lines(args.answers)))
        print(*wrong, f"{100 - len(wrong)} of 100 agree", sep="\n")


if __name__ == "__main__":
    main()
