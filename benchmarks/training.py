"""How much sharing the list of tools saves, in training and in evaluation.

    python benchmarks/training.py EXAMPLES --model ibm-granite/granite-4.0-350m

Every contender runs in this process, on rows of one default build, with the same precision and
LoRA. Loading the weights is not timed. The slow contenders get fewer rows, since their cost a row
does not depend on how many there are. It prints CPU seconds a row, as Markdown.
"""

import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset
from measure import options, table_head, table_row, timed
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

import callwright
from callwright.heap import reuse_tensors
from callwright.inference.decoding import Decoder
from callwright.inference.loading import find_hardware
from callwright.inference.prompting import Prompt, Sampling
from callwright.inference.weights import find_weights
from callwright.render.setup import prepare
from callwright.training.job import make_job
from callwright.training.model import compute_precision
from callwright.training.settings import LORA_RANK, choose_settings
from callwright.training.trainer import Trainer
from callwright.tuning.workload import load_workload

RATE = 2e-4


def stock_trl(model, rows, folder):
    """TRL's defaults, bar activation checkpointing, which would slow it by a third."""
    precision = compute_precision(find_hardware(), lora=True)
    data = [{"input_ids": row.ids, "completion_mask": row.trained.astype(int)} for row in rows]
    settings = SFTConfig(
        str(folder),
        max_length=None,
        completion_only_loss=True,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=len(rows),
        num_train_epochs=1,
        learning_rate=RATE,
        gradient_checkpointing=False,
        bf16=precision == torch.bfloat16,
        use_cpu=find_hardware().device == "cpu",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = SFTTrainer(
        AutoModelForCausalLM.from_pretrained(model, dtype=precision),
        settings,
        train_dataset=Dataset.from_list(data),
        processing_class=AutoTokenizer.from_pretrained(model),
        peft_config=LoraConfig(r=LORA_RANK, lora_alpha=2 * LORA_RANK, target_modules="all-linear"),
    )
    return timed(trainer.train)[1].cpu / len(rows)


def shared_training(model, workload, form):
    """A cached prefix is timed with all the steps that use it."""
    settings = choose_settings(shared_prefix=form)
    job = make_job(model, workload.setup, settings, workload.train, workload.val)
    trainer, chosen = Trainer(job), job.steps[: job.refresh_every if form == "cached" else 1]
    with trainer.computing():
        objective, started = trainer.objective(), time.process_time()
        for examples in chosen:
            trainer.step(objective, examples, RATE)
    return (time.process_time() - started) / sum(map(len, chosen))


def decoding(model, rows, share):
    """Each reply is as long as its gold, so that both paths write as many tokens a row."""
    decoder = Decoder(find_weights(model), share=share)
    decoder.shares()
    prompts = []
    for row in rows:
        start = int(np.flatnonzero(np.diff(row.trained, prepend=False) & row.trained)[-1])
        prompts.append(Prompt(row.ids[:start].tolist(), int(row.trained[start:].sum()), 0))
    _, cost = timed(lambda: decoder.write(prompts, Sampling(), lambda _: False, threading.Event()))
    return cost.cpu / len(rows)


def main():
    parser = options(__doc__)
    parser.add_argument("examples", help="rows that share one list of tools")
    parser.add_argument("--model", default="ibm-granite/granite-4.0-350m")
    parser.add_argument("--slow-rows", type=int, default=4, help="rows for the plain paths")
    args = parser.parse_args()
    reuse_tensors()  # for the plain paths too
    with tempfile.TemporaryDirectory() as work:
        callwright.build(args.examples, out := Path(work, "out"))
        files = [out / f"{split}.jsonl" for split in ("train", "val", "test")]
        workload = load_workload(files, replace(prepare(args.model), decision_tokens=True), 1)
        rows = list(workload.train.sides())
        rows = rows[:: max(1, len(rows) // 64)][:64]
        trl = stock_trl(args.model, rows[: args.slow_rows], Path(work, "trl"))
    exact = shared_training(args.model, workload, "exact")
    cached = shared_training(args.model, workload, "cached")
    plain = decoding(args.model, rows[: args.slow_rows], share=False)
    shared = decoding(args.model, rows, share=True)
    print(table_head("Job", "CPU seconds a row", "Times as fast", numbers=(1, 2)))
    for name, seconds, baseline in (
        ("Training, stock TRL", trl, trl),
        ("Training, `exact`", exact, trl),
        ("Training, `cached`", cached, trl),
        ("Evaluation, each row whole", plain, plain),
        ("Evaluation, shared prefix", shared, plain),
    ):
        print(table_row(name, f"{seconds:.2f}", f"{baseline / seconds:.1f}"))


if __name__ == "__main__":
    main()
