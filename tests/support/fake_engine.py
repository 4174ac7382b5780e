"""What the scripts that stand in for ablate-engine can use. Their working folder is the test's."""

import json
import os
import signal
import sys
import time
from pathlib import Path

spec = json.loads(Path(sys.argv[2]).read_text())
steps = spec["run"]["recipe"]["steps"]
run_dir = Path(spec["run_dir"])
slot = int(Path(sys.argv[2]).stem.removeprefix("slot-"))


def emit(event, **fields):
    """Unlike `print`, it may be called by a signal's handler while it runs."""
    os.write(1, (json.dumps({"event": event, **fields}) + "\n").encode())


def begin(device="cpu", **more):
    """Adds a line to the file `starts`, once the script has set up its signal handling."""
    if spec["execution"]["ranks"] > 1 and spec["rank"] == 0:
        emit("rendezvous", port=1)  # Nobody dials it.
        for rank in range(1, spec["execution"]["ranks"]):
            await_file(f"joined-{run_dir.name}-{spec['attempt']}-{rank}")
    more = {"version": "", "libtorch": "", "replay": False, "fallback": "", "packages": {}} | more
    emit("started", step=0, kernels="portable", device=device, threads=1, micro_batch=1, **more)
    with open("starts", "a") as starts:
        record = {"pid": os.getpid(), "spec": spec, "arguments": sys.argv[3:]}
        record["checkpoints"] = sorted(file.name for file in run_dir.glob("checkpoints/*"))
        names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "CUDA_VISIBLE_DEVICES")
        print(json.dumps(record | {name: os.environ.get(name) for name in names}), file=starts)
    if spec["rank"] != 0:
        Path(f"joined-{run_dir.name}-{spec['attempt']}-{spec['rank']}").touch()


def train(first, last):
    for step in range(first, last + 1) if spec["rank"] == 0 else ():
        emit("progress", step=step, metrics={"train_loss": 1 / step})


def beat(sign, seconds):
    for _ in range(5 * seconds):
        os.write(int(os.environ["ABLATE_HEARTBEAT_FD"]), sign.encode())
        time.sleep(0.2)


def write(name, content):
    (run_dir / name).parent.mkdir(parents=True, exist_ok=True)
    (run_dir / name).write_bytes(content)


def save(step, size=100):
    write(f"checkpoints/attempt-{spec['attempt']}-step-{step}.ckpt", bytes(size))
    emit("checkpointed", step=step)


def conclude():
    """Finishes with a record and a model, whose files hold their own names."""
    model = f"model-{spec['attempt']}"
    for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        write(f"{model}/{name}", name.encode())
    write("record.jsonl", b"{}\n")
    finish(model=model)


def finish(outcome="succeeded", model="", message="", **more):
    metrics = {"val_loss": 1.0, **more} if outcome == "succeeded" else {}
    emit("finished", outcome=outcome, step=steps, metrics=metrics, model_dir=model, message=message)
    sys.exit()


def await_file(name):
    while not Path(name).exists():
        time.sleep(0.005)


def on_term(action):
    signal.signal(signal.SIGTERM, lambda *_: action())
