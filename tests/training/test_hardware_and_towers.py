"""Checkpoints with a vision tower, each precision, and several processes."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
from support import call, chat, tool, write_jsonl
from tiny_model import make_model

import callwright

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from safetensors.torch import load_file  # noqa: E402

from callwright.inference import loading  # noqa: E402
from callwright.inference.weights import Weights  # noqa: E402
from callwright.training import model as trained_model  # noqa: E402

TOOLS = [tool("tides", port="string")]
ROWS = [chat(f"Tide at {port}?", [call(port=port)], TOOLS) for port in ("Oslo", "Cork", "Hull")]
ROWS.append(chat("Sing to me.", "I cannot.", TOOLS))
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2}
TEXT = SIZES | {"vocab_size": 512, "num_key_value_heads": 1, "head_dim": 8}
TOWERS = {
    "mistral3": {
        "text_config": TEXT | {"model_type": "ministral3"},
        "vision_config": SIZES | {"model_type": "pixtral", "head_dim": 8, "image_size": 28},
    },
    "qwen3_5": {
        "text_config": TEXT | {"layer_types": ["full_attention"]},
        "vision_config": {"depth": 1, "hidden_size": 16, "intermediate_size": 32, "num_heads": 2}
        | {"out_hidden_size": 16, "num_position_embeddings": 16},
    },
    "gemma4": {
        "text_config": TEXT
        | {"layer_types": ["full_attention"], "global_head_dim": 8}
        | {"vocab_size_per_layer_input": 512, "hidden_size_per_layer_input": 4},
        "vision_config": SIZES
        | {"num_key_value_heads": 2, "head_dim": 8, "position_embedding_size": 16},
    },
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("base") / "base", [json.dumps(row) for row in ROWS])


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", ROWS)


def logits(model):
    with torch.no_grad():
        return model(input_ids=torch.tensor([[5, 6, 7, 8]])).logits.float()


@pytest.mark.parametrize("family", TOWERS)
def test_a_vision_tower_is_kept_untrained_and_the_adapter_fits_the_whole_model(
    monkeypatch, tmp_path, base, rows, family
):
    monkeypatch.setattr(loading, "find_hardware", lambda: loading.Hardware("cpu", False))
    whole = transformers.AutoModelForImageTextToText
    folder = shutil.copytree(base, tmp_path / "base")
    whole.from_config(transformers.AutoConfig.for_model(family, **TOWERS[family])).save_pretrained(
        folder
    )
    (folder / "processor_config.json").write_text('{"mine": 1}', "utf-8")
    tuned = tmp_path / "tuned"
    callwright.train(rows, tuned, model=folder, epochs=2, learning_rate=0.05, workers=1)

    adapter = load_file(tuned / "adapter/adapter_model.safetensors")
    assert all("language_model" in name for name in adapter)
    before, after = (whole.from_pretrained(each) for each in (folder, tuned))
    pairs = zip(before.named_parameters(), after.parameters(), strict=True)
    moved = [name for (name, old), new in pairs if not torch.equal(old, new)]
    assert moved and all("language_model" in name for name in moved)
    assert (tuned / "processor_config.json").read_text("utf-8") == '{"mine": 1}'
    adapted = loading.load_for_inference(Weights(folder, adapter=tuned / "adapter"))
    torch.testing.assert_close(logits(adapted), logits(after), rtol=1e-3, atol=1e-4)
    assert not torch.allclose(logits(before), logits(after), atol=1e-3)


def test_lora_on_a_gpu_without_bfloat16_holds_the_base_in_float16():
    assert trained_model.compute_precision(loading.Hardware("cuda", False), lora=True) is torch.half


def test_every_precision_follows_the_same_curve(monkeypatch, tmp_path, base, rows):
    """Float16 is what a GPU without bfloat16 uses, with a scaled loss."""
    curves = {}
    for precision in (torch.float32, torch.bfloat16, torch.float16):
        monkeypatch.setattr(trained_model, "compute_precision", lambda *_, p=precision, **__: p)
        settings = {"model": base, "epochs": 6, "learning_rate": 3e-2, "workers": 1}
        result = callwright.train(rows, tmp_path / str(precision), **settings)
        curves[precision] = [point.loss for point in result.curve]
    exact = curves.pop(torch.float32)
    assert exact[-1] < 0.97 * exact[0]
    for curve in curves.values():
        assert curve != exact and curve == pytest.approx(exact, rel=0.01)


def test_two_processes_follow_the_curve_of_one(tmp_path, base, rows):
    settings = {"epochs": 4, "learning_rate": 0.01, "batch_size": 4, "workers": 1}
    alone = callwright.train(rows, tmp_path / "one", model=base, **settings)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    command = [sys.executable, "-m", "callwright", "train", rows, "--model", base]
    command += [
        "-o",
        tmp_path / "two",
        *(f"--{k.replace('_', '-')}={v}" for k, v in settings.items()),
    ]
    world = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2"}
    processes = [
        subprocess.Popen(command, env=os.environ | world | {"RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    both = json.loads((tmp_path / "two/training.json").read_text("utf-8"))
    assert both["processes"] == 2
    losses = [point["loss"] for point in both["curve"]]
    assert losses == pytest.approx([point.loss for point in alone.curve], rel=0.005)
