"""A tour of every command on small inputs. It leaves one of everything that a store can hold."""

from pathlib import Path

import numpy as np
import pandas as pd

import saved_engine
from tests import tiny
from tests.labs.logpool.conftest import save_tiny_model
from tests.release.interface import printed

QUICK = "--steps 20 --points 32 --device cpu"

# Name → command. {NAME} stands for the id of the run that the command of that name made.
COMMANDS = {
    "train": "train --arch mlp --data blobs.csv --epochs 5 --out mlp",
    "train-resnet": "train --arch resnet --data images.npz --epochs 1 --out resnet",
    "train-deit": "train --arch deit --data images.npz --epochs 1 --out deit",
    "train-aware": "train --aware --model mlp --data blobs.csv --steps 20 --out aware",
    "inspect": "inspect --model mlp --data blobs.csv",
    "mlp": f"decompose --model mlp --data blobs.csv {QUICK} --out run-folder",
    "resnet": f"decompose --model resnet --data images.npz {QUICK}",
    "deit": f"decompose --model deit --data images.npz {QUICK}",
    "bert": f"decompose --model bert --data topics.csv {QUICK}",
    "aware": f"decompose --model aware --data blobs.csv {QUICK}",
    "wanda": f"decompose --model mlp --data blobs.csv --method wanda {QUICK}",
    "obs": "decompose --model resnet --data images.npz --method obs --device cpu",
    "compensated": f"decompose --model bert --data topics.csv --compensate {QUICK}",
    "given": "decompose --model mlp --data blobs.csv --masks masks.npz --device cpu",
    "refined": "refine {mlp} --eta 0.7",
    "refined_example": "refine example:fashion-deit --eta 0.55 --steps 4",
    "repaired": "repair {mlp} --class c0 --steps 10",
    "diagnose": "diagnose {mlp} --restore hidden1 --try second-seed",
    "sweep": "sweep {mlp} --sizes 0.5,0.4",
    "check": "check {mlp}",
    "check-data": "check {mlp} --data fresh.csv",
    "predict": "predict {mlp} --data fresh.csv --out predicted.csv",
    "repeat": "repeat {refined}",
    "runs": "runs --rename {mlp} 'Blobs, première'",
    "export": "export {mlp} --classes c0 --out parts",
    "reuse": "reuse {mlp} --classes c0,c1 --out classifier",
    "compact": "compact {mlp} --classes c0,c1 --steps 20 --out compacted",
    "explain": "explain {mlp}",
    "card": "card {mlp} c0",
    "storage": "storage",
    "verify": "verify {mlp} --samples 2",
    "report": "report {mlp} --out report.html",
    "study": "study --only resnet --resnet resnet --cifar-test images.npz --seeds 1 --steps 5",
    "kernel-addition": "kernel addition --salience 0.4",
    "kernel-context": "kernel context --depth 2",
    "kernel-transitive": "kernel transitive --salience 0.4",
    "kernel-depth": "kernel depth 2",
    "kernel-task": "kernel task items.csv",
    "kernel-features": "kernel features features.csv",
    "kernel-layers": "kernel layers --model stored:{resnet_model}",
    "kernel-train": "kernel train --inputs 100 --epochs 1",
    "kernel-sweeps": "kernel sweeps",
    "logpool-score": "logpool score --model gpt2 --texts texts.txt --labels 0,1",
    "logpool-run": "logpool run --model gpt2 --texts texts.txt --preset quick --generations 1",
    "logpool-show": "logpool show example:distilgpt2",
    "logpool-list": "logpool list",
}
RUNS = ("mlp", "resnet", "deit", "bert", "aware", "wanda", "refined", "refined_example", "repaired")
RUNS += ("obs", "compensated", "given")


def write_inputs():
    """In the current folder."""
    for name, blobs in (("blobs", tiny.blobs(600)), ("fresh", tiny.blobs(100, seed=1))):
        table = pd.DataFrame(blobs.items).add_prefix("x").assign(label=blobs.rows["label"])
        table.to_csv(f"{name}.csv", index=False)
    images = tiny.images(side=12, channels=1)
    pixels = images.pixels(images.native_spec())[:, 0]
    np.savez("images.npz", images=pixels, labels=images.label_indices(images.classes))
    tiny.sentences(300).to_csv("topics.csv", index=False)
    for part in (tiny.encoder(), tiny.tokenizer()):
        part.save_pretrained("bert")
    save_tiny_model("gpt2", "gpt2")
    files = {
        "texts.txt": "a cat sat\nrain fell\nwe ran home\nso it goes\n",
        "items.csv": "size,mark,target,split\ns,x,2,train\ns,o,1,train\nl,x,5,train\nl,o,4,test\n",
        "features.csv": "colour,shape,z1,z2\nred,o,0,0\nred,x,0,1\nblue,o,1,0\nblue,x,1,1\n",
    }
    for name, text in files.items():
        Path(name).write_text(text)


def take_tour():
    """Name → the JSON that its command printed."""
    write_inputs()
    results, ids = {}, {}
    for name, command in COMMANDS.items():
        if name == "given":
            np.savez("masks.npz", **saved_engine.open_run(ids["mlp"]).masks_by_layer())
        results[name] = printed(command.format(**ids))
        if name in RUNS:
            ids[name] = results[name]["run"]
            ids[f"{name}_model"] = saved_engine.open_run(ids[name]).record.model
    return results
