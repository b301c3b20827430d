"""Sharing a prefix changes what is computed, and not what comes out."""

import random
import threading

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from callwright.inference import attention, loading  # noqa: E402
from callwright.inference.decoding import Decoder  # noqa: E402
from callwright.inference.prompting import Prompt, Sampling  # noqa: E402
from callwright.inference.weights import Weights  # noqa: E402
from callwright.render.samples import DecisionToken  # noqa: E402
from callwright.training import forward  # noqa: E402
from callwright.training.examples import Example, Tokens  # noqa: E402
from callwright.training.objectives import Dpo, Sft  # noqa: E402
from callwright.training.settings import choose_settings, fitted_to  # noqa: E402

DECISIONS = {3: "call", 4: "refuse", 5: "clarify"}
SHARING = {
    "llama": {},
    "qwen2": {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1},
    "mistral": {"sliding_window": 5},
    "gemma3_text": {
        "head_dim": 8,
        "sliding_window": 6,
        "layer_types": ["sliding_attention", "full_attention"],
    },
    "granitemoehybrid": {
        "layer_types": ["attention", "attention"],
        "num_local_experts": 0,
        "position_embedding_type": "rope",
        "mamba_n_heads": 4,
    },
}
PLAIN = {
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "gemma2": {"head_dim": 8, "attn_logit_softcapping": 2.0},
}
FAMILIES = SHARING | PLAIN
PREFIX = list(range(9, 29))


def tiny(family):
    sizes = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.5}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **sizes, **FAMILIES[family])
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def examples(sides):
    """Rows that branch at every depth, a repeated row, and one with other tools."""
    draw, made = random.Random(1), []
    for number in range(7):
        prompt = (PREFIX if number else PREFIX[::-1]) + draw.choices(range(2), k=draw.randint(1, 6))
        tokens = []
        for _ in range(sides):
            reply = draw.choices(range(3, 6), k=draw.randint(3, 7))
            trained = [False] * len(prompt) + [at != 1 for at in range(len(reply))]
            tokens.append(Tokens(np.array(prompt + reply, np.int32), np.array(trained)))
        decision = DecisionToken(len(prompt), 3, DECISIONS[tokens[0].ids[len(prompt)]])
        made.append(Example(str(number), "g", None, tuple(tokens), (decision,), int(number > 0)))
    return [*made, made[-1]]


def loss_and_gradients(family, sharing, method):
    model, step = tiny(family), examples(1 if method == "sft" else 2)
    runner = forward.Forward(model, sharing, [step])
    if method == "sft":
        settings = fitted_to(
            choose_settings(), None, fixed=True, new_syntax=False, call_rate_given=False
        )
        objective = Sft(runner, settings, step)
    else:
        objective = Dpo(runner, 0.5, 0.3, step)
        with torch.no_grad():  # away from the reference, where the loss is always log 2
            model.model.norm.weight.add_(0.2)
    loss = sum(objective.loss(group, step) for group in runner.passes(step))
    loss.backward()
    gradients = {name: w.grad for name, w in model.named_parameters() if w.grad is not None}
    return runner, loss.item(), gradients


@pytest.mark.parametrize("method", ["sft", "dpo"])
@pytest.mark.parametrize("family", SHARING)
def test_the_exact_form_has_the_plain_loss_and_gradients(family, method):
    _, plain_loss, plain = loss_and_gradients(family, "off", method)
    runner, loss, gradients = loss_and_gradients(family, "exact", method)
    assert (runner.sharing, runner.obstacle) == ("exact", None)
    assert loss == pytest.approx(plain_loss, rel=1e-5)
    torch.testing.assert_close(gradients, plain, rtol=1e-3, atol=1e-4)


def test_that_holds_over_several_passes(monkeypatch):
    _, plain_loss, plain = loss_and_gradients("qwen2", "off", "sft")
    monkeypatch.setitem(forward._TOKENS_A_PASS, "cpu", 20)
    runner, loss, gradients = loss_and_gradients("qwen2", "exact", "sft")
    assert 2 < len(list(runner.passes(examples(1)))) < 8
    assert loss == pytest.approx(plain_loss, rel=1e-5)
    torch.testing.assert_close(gradients, plain, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("method", ["sft", "dpo"])
@pytest.mark.parametrize("unfused", [512, 0])
def test_the_cached_form_has_the_plain_loss_and_no_gradient_through_the_prefix(
    monkeypatch, method, unfused
):
    monkeypatch.setattr(attention, "_MOST_UNFUSED_TOKENS", unfused)
    _, plain_loss, plain = loss_and_gradients("qwen2", "off", method)
    runner, loss, gradients = loss_and_gradients("qwen2", "cached", method)
    assert runner.prefix_tokens() == len(PREFIX)
    assert loss == pytest.approx(plain_loss, rel=1e-5)
    last, first = "model.layers.1.mlp.up_proj.weight", "model.layers.0.self_attn.k_proj.weight"
    torch.testing.assert_close(gradients[last], plain[last], rtol=1e-3, atol=1e-4)
    assert not torch.allclose(gradients[first], plain[first], rtol=1e-2, atol=1e-3)


def test_both_ways_to_attend_to_a_cached_prefix_give_the_same_gradients(monkeypatch):
    _, _, apart = loss_and_gradients("llama", "cached", "sft")
    monkeypatch.setattr(attention, "_MOST_UNFUSED_TOKENS", 0)
    _, _, together = loss_and_gradients("llama", "cached", "sft")
    torch.testing.assert_close(apart, together, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("family", PLAIN)
def test_a_model_that_cannot_share_says_why_and_is_trained_plainly(family):
    runner, loss, _ = loss_and_gradients(family, "exact", "sft")
    assert (runner.sharing, bool(runner.obstacle)) == ("off", True)
    assert loss == loss_and_gradients(family, "off", "sft")[1]


@pytest.mark.parametrize("seed", range(4))
def test_a_model_whose_logits_bfloat16_moves_far_still_shares(seed):
    sizes = {"vocab_size": 64, "hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 16}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=2, initializer_range=0.5)
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    assert attention.enable_sharing(model) is None


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_model_that_sharing_would_change_does_not_share(dtype):
    model = tiny("llama").to(dtype)
    model.register_forward_pre_hook(  # it counts positions by itself
        lambda _, args, named: (args, named | {"position_ids": None}), with_kwargs=True
    )
    assert attention.enable_sharing(model)


def test_the_form_is_chosen_by_what_the_rows_share():
    def chosen(prefix, rows):
        step = []
        for number in range(rows):
            ids = np.array([*prefix, number, *range(30)], np.int32)
            step.append(
                Example("r", "g", None, (Tokens(ids, np.arange(len(ids)) > len(prefix)),), ())
            )
        return forward.Forward(tiny("llama"), "auto", [step]).sharing

    long = PREFIX * 15
    assert [chosen([1], 40), chosen(PREFIX, 40), chosen(long, 8)] == ["off", "exact", "exact"]
    assert chosen(long, 40) == "cached"


@pytest.mark.parametrize("share", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
def test_replies_are_those_of_the_plain_model(monkeypatch, tmp_path, family, share):
    """The second batch shortens the cached prefix, the third extends it, and the last has none."""
    model = tiny(family)
    model.save_pretrained(tmp_path)
    monkeypatch.setattr(loading, "find_hardware", lambda: loading.Hardware("cpu", False))
    decoder = Decoder(Weights(tmp_path), share=share)
    assert decoder.shares() == (share and family in SHARING)
    tails = (([1, 2, 3], 4), ([1, 2, 4, 5, 6, 7, 8], 80), ([2], 1), ([1, 2], 9), ([1, 2, 3], 70))
    batches = [
        [Prompt(start + tail, room, 0) for tail, room in tails] for start in (PREFIX, [9, 7])
    ]
    batches += [[Prompt([9, 7, 5, 5], 3, 0)], [Prompt([1], 3, 0), Prompt([2, 3], 3, 0)]]
    for prompts in batches:
        written = decoder.write(prompts, Sampling(), lambda _: False, threading.Event())
        for (ids, room, _), reply in zip(prompts, written, strict=True):
            logits = model(torch.tensor([ids + reply])).logits[0, len(ids) - 1 : -1]
            assert (len(reply), logits.argmax(-1).tolist()) == (room, reply)
